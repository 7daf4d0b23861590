/* Small recordings of tests/programs/subject.c, and ways to store a recording differently. */
#pragma once

#include "core/base/arch.h"
#include "core/base/buffer.h"
#include "tests/support/shell.h"

/* Builds ./subject-MACHINE, and returns that name. Each test gets the same build. */
const char *build_subject(enum arch arch, const char *flags);
/* These write tracer.data. */
void sample_subject(const char *options);
void trace_subject(enum arch arch);

enum storage {
    STORED_PLAIN,      /* a file without compression */
    STORED_COMPRESSED, /* in many small pieces */
    STORED_PIPE,
};

/* Writes the records of one recording as another, without its vdso. */
void store_again(const char *from, enum storage storage, const char *to);

/* The contents live until the test ends. */
struct bytes read_scratch_file(const char *path);
void write_scratch_file(const char *path, struct bytes contents);

/* The bytes of a recording's first chunk of branch trace. */
struct bytes first_trace_in(struct bytes recording);

/* Runs `tracer ARGUMENTS` with 1 GiB of memory and a few seconds of CPU. It must succeed. */
struct outcome run_capped(const char *arguments);

/* Leaves files for the fuzzers, if `make fuzz` runs the test. `files` are words for the shell. */
void keep_seeds(const char *folder, const char *files);
