/*
 * What the libFuzzer targets share. Each runs in the folder of fixtures that
 * tests/robustness/seeds.c leaves. Where a target has variants, the last byte of the input chooses
 * one.
 */
#pragma once

#include "cli/command.h"
#include "core/base/cursor.h"
#include "formats/perf/jit_piece.h"
#include "symbolize/analyzer.h"

/* Each target defines this. */
void fuzz(struct bytes input);

/* A broken promise is a finding, like a crash. */
#define FUZZ_CHECK(condition) ((condition) ? (void)0 : abort())

/* Takes the last byte off the input; zero if there is none. */
uint8_t fuzz_take_variant(struct bytes *input);
/* The input up to its first zero, as a string to be freed. */
char *fuzz_text(struct bytes input);
/* Appends a fixture, and exits if it is missing. */
void fuzz_read_fixture(const char *name, byte_buffer *contents);
/* Loads a recording, checks that its costs add up, and exports it. */
void fuzz_load(struct bytes recording, const struct query *query);

/* Decodes the input as the only trace of a fixture, whose code it is then taken to be of. */
void fuzz_trace(const char *fixture, struct bytes input, uint8_t variant);
enum {
    FUZZ_IS_READ_CODE = 4 /* a variant of a jitdump: the recorder has written it */
};

/* Reads the input as a jitdump or a perf map, and asks all that can be asked of its code. */
void fuzz_generated_code(enum jit_format format, struct bytes input);

/* Passes on the input as a module with an image, if it is an ELF file. */
void fuzz_binary(struct bytes input, void (*examine)(struct module *module));

/* Changes fields of a recording in place, since inserting a byte spoils all that follows it. */
size_t fuzz_mutate_recording(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
