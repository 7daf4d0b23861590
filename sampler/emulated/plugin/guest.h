/* The emulated process, which is also the process that the plugin runs in. */
#pragma once

#include "sampler/emulated/executable.h"

struct guest {
    struct session *session;
    enum arch arch;
    uintptr_t host_offset; /* from the guest's address of a byte to the host's */
    char *program_path;

    /* Guards the blocks, mappings and signal handlers. QEMU's own locks come before it. */
    pthread_mutex_t lock;
};

extern struct guest guest;

/* Only for memory that is known to be mapped. */
static inline const uint8_t *guest_pointer(uint64_t runtime_address)
{
    return (const uint8_t *)(runtime_address + guest.host_offset);
}

/* These return false for memory that cannot be read. */
bool guest_read(uint64_t runtime_address, void *destination, size_t size);
bool guest_read_u64(uint64_t runtime_address, uint64_t *value);

/* The caller frees the result; NULL if it cannot be read. */
char *guest_read_string(uint64_t runtime_address);

/* Appends a list such as argv, with its NULL. Address zero is an empty list. */
bool guest_read_words(uint64_t runtime_address, word_list *words);
