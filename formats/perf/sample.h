/* The fields of sample records, and those that end all other records. Results borrow the record. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "formats/perf/layout.h"

/* Fields that the record lacks are -1 for ids and zero otherwise. */
struct perf_sample_id {
    int32_t pid;
    int32_t tid;
    int32_t cpu;
    uint64_t time;
    uint64_t event_id;
};

struct perf_sample {
    struct perf_sample_id id;
    uint16_t cpu_mode; /* PERF_RECORD_MISC_USER, _KERNEL, ... */
    bool is_precise;   /* the address is the event's own, and the stack is from a little later */
    uint64_t runtime_address;
    uint64_t period;
    struct bytes counter_values; /* PERF_SAMPLE_READ; see perf_sample_counter() */
    struct bytes call_chain;     /* 64-bit addresses and PERF_CONTEXT_* marks, leaf first */
    struct bytes raw;
    struct bytes branch_stack;   /* newest first; see perf_branch_next() */
    uint64_t user_register_abi;  /* PERF_SAMPLE_REGS_ABI_* */
    struct bytes user_registers; /* one word for each bit of attr.sample_regs_user */
    struct bytes user_stack;     /* the valid part of the dump, from the stack pointer up */
    struct bytes stack_field;    /* all of PERF_SAMPLE_STACK_USER, with both sizes */
    struct bytes frame_chain;    /* what follows TRACER_FRAME_CHAIN_MARK, leaf first */
};

/* `record` includes the header. False if it is too short for its attribute. */
bool perf_sample_parse(const struct perf_event_attr *attr, struct bytes record,
                       struct perf_sample *sample);

/* For any record of the kernel's, sample or not. */
bool perf_sample_id_parse(const struct perf_event_attr *attr, struct bytes record,
                          struct perf_sample_id *id);

/* The ID that tells which event wrote a record, or zero. Any event of the file serves as `attr`. */
uint64_t perf_record_event_id(const struct perf_event_attr *attr, struct bytes record);

/* Appends the fields that end a record which is not a sample. */
void perf_sample_id_append(const struct perf_event_attr *attr, const struct perf_sample_id *id,
                           byte_buffer *out);

/* One counter of a sample that read its group. False past the last, or if there are no IDs. */
bool perf_sample_counter(const struct perf_event_attr *attr, const struct perf_sample *sample,
                         size_t index, uint64_t *event_id, uint64_t *value);

/*
 * The next older entry of a branch stack, or false. AMD's LbrExtV2 also records branches that the
 * CPU took on a wrong guess and then undid. Those are skipped, and the rest is the real path.
 */
bool perf_branch_next(struct cursor *branch_stack, struct perf_branch_entry *entry);

/* Whether the event's samples may leave their user stack to a later record. */
bool perf_attr_defers_user_stack(const struct perf_event_attr *attr);

/*
 * Appends a sample as tracer stores it. If it has a stack dump, that shrinks to its valid part,
 * and the user part of the call chain moves behind TRACER_FRAME_CHAIN_MARK. The result is never
 * larger than `record`, from which `sample` was parsed. The caller may have shortened the dump and
 * the user part of the chain in `sample`.
 */
void perf_sample_append_compact(const struct perf_event_attr *attr, struct bytes record,
                                const struct perf_sample *sample, byte_buffer *out);
