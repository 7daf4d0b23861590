/*
 * A process whose memory is made up as it is read. It takes the place of sampler/runtimes/memory.c,
 * module.c and layouts.c, and of sampler/scripts/remote_walk.c.
 *
 * The first read of an address takes its contents from the input, and later ones get the same. A
 * byte of input gives a small number, a new pointer or an earlier one, so that a short input makes
 * a graph of objects, with cycles. Every symbol exists, and every field has an offset of its own.
 */
#pragma once

#include "sampler/runtimes/module.h"

enum made_up_flag {
    MADE_UP_ENDS_IN_ZEROS = 1, /* once the input is used up; else reads fail */
    MADE_UP_CHANGES = 2,       /* dropping a cache forgets what was read */
};

void made_up_begin(struct bytes input, unsigned flags, const char *module_path);
void made_up_end(void);

/* The next word of the input, as memory would get it. */
uint64_t made_up_word(void);

/* These fix what memory holds, for tables that chance would never get right. */
void made_up_put(uint64_t runtime_address, uint64_t word);
uint64_t made_up_put_text(const char *text);

/* Each call gives another, a multiple of eight. */
uint32_t made_up_offset(void);
uint64_t made_up_pointer(void);

uint64_t made_up_symbol(const char *name);
