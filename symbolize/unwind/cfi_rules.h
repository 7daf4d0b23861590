/* Call frame information as tables of rules. cfi.h makes and reads them. */
#pragma once

#include "core/base/cursor.h"
#include "core/base/vec.h"

/* DWARF register numbers from here up are vector and system registers, which no unwinding needs. */
enum {
    CFI_REGISTER_COUNT = 32
};

enum cfi_rule_kind {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_SAVED_AT_OFFSET, /* from the CFA */
    CFI_IS_OFFSET,
    CFI_FROM_REGISTER, /* `source` plus `offset` */
    CFI_SAVED_AT_EXPRESSION,
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    uint8_t kind; /* enum cfi_rule_kind */
    uint8_t target;
    uint8_t source;
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression;
    };
};

/* How to get from a frame to its caller, over a range of addresses. */
struct cfi_row {
    uint64_t link_address; /* the range reaches to the next row */
    struct cfi_rule cfa;   /* the canonical frame address: the stack pointer before the call */
    const struct cfi_rule *rules; /* one for each register that is not unchanged */
    uint8_t rule_count;
    uint8_t return_register;
    bool is_signal_frame; /* its caller was interrupted, and has made no call */
};

struct cfi_function {
    uint64_t link_address;
    uint64_t link_end;
    size_t entry_position;
    struct cfi_row *rows; /* NULL until compiled; the rules follow in the same allocation */
    size_t row_count;
};

struct cfi_table {
    struct bytes section;
    uint64_t section_link_address;
    bool is_debug_frame;
    bool has_32_bits;
    bool has_signal_frames;
    VEC(struct cfi_function) functions; /* by address */
};
