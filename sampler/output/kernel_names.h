/*
 * Finds the kernel symbols that a recording's samples need. They are handed out as soon as they are
 * needed, so that a recording has them even if it is never finished. Zero is empty; it owns all.
 */
#pragma once

#include "formats/kallsyms.h"
#include "formats/perf/sample.h"
#include "sampler/kernel.h"

struct kernel_names {
    struct id_map seen_addresses;
    u64_vec runtime_addresses;
    size_t named_count; /* of those */
    struct kallsyms table;
    struct id_map given_symbols; /* by their place in the table */
    bool has_movable_code;       /* of modules or BPF, which may be newer than the table */
};

void kernel_names_free(struct kernel_names *names);

void kernel_names_note_sample(struct kernel_names *names, const struct perf_sample *sample);

/* Reads /proc/kallsyms now, and not when the first sample needs it. */
void kernel_names_read_table(struct kernel_names *names, struct kernel *kernel);

/* Appends the lines of /proc/kallsyms that the samples since the last call add. */
void kernel_names_append_new(struct kernel_names *names, struct kernel *kernel, byte_buffer *out);

/* Appends the lines for all samples. */
void kernel_names_append_all(struct kernel_names *names, struct kernel *kernel, byte_buffer *out);
