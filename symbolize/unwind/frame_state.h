/* The registers of one frame and the sampled stack, and how CFI takes them to the caller's. */
#pragma once

#include "core/base/arch.h"
#include "symbolize/unwind/cfi.h"

/* DWARF register numbers. */
struct arch_registers {
    uint8_t stack_pointer;
    uint8_t frame_pointer;
    uint8_t return_address;
    uint8_t word_size;
    uint8_t pushed_by_call; /* bytes */
    uint32_t preserved;     /* a bit for each that a callee must leave as it was */
};

static inline struct arch_registers arch_registers(enum arch arch)
{
    return arch == ARCH_ARM64    ? (struct arch_registers){31, 29, 30, 8, 0, 0x3ff80000}
           : arch == ARCH_X86_32 ? (struct arch_registers){4, 5, 8, 4, 4, 0xe8}
                                 : (struct arch_registers){7, 6, 16, 8, 8, 0xf048};
}

/* Borrows its bytes. */
struct stack_dump {
    uint64_t runtime_address;
    struct bytes bytes;
    bool has_32_bits;
};

struct frame_state {
    uint64_t pc;
    uint32_t known; /* a bit for each register */
    uint64_t registers[CFI_REGISTER_COUNT];
};

static inline bool stack_dump_read(const struct stack_dump *stack, uint64_t runtime_address,
                                   uint64_t *value)
{
    struct cursor cursor = cursor_at(stack->bytes, runtime_address - stack->runtime_address);
    *value = stack->has_32_bits ? cursor_u32(&cursor) : cursor_u64(&cursor);
    return !cursor.failed;
}

static inline bool frame_state_get(const struct frame_state *state, uint64_t number,
                                   uint64_t *value)
{
    *value = state->registers[number % CFI_REGISTER_COUNT];
    return number < CFI_REGISTER_COUNT && (state->known >> number & 1);
}

static inline void frame_state_set(struct frame_state *state, uint8_t number, uint64_t value)
{
    state->registers[number] = value;
    state->known |= UINT32_C(1) << number;
}

/* From the user registers of a sample, whose layout `mask` gives. False without pc and sp. */
bool frame_state_from_sample(struct frame_state *state, enum arch arch, uint64_t mask,
                             struct bytes registers);

enum step_result {
    STEP_TAKEN,
    STEP_AT_ROOT, /* the frame has no caller */
    STEP_FAILED,  /* what it needs is not in the dump; the state is unchanged */
};

enum step_result frame_state_step(struct frame_state *state, enum arch arch,
                                  const struct cfi_row *row, const struct stack_dump *stack);

/* Whether the frame pointer, at this row, points at the saved frame pointer and return address. */
bool cfi_row_has_frame_record(const struct cfi_row *row, enum arch arch);

bool cfi_row_is_root(const struct cfi_row *row);

/* Whether all is as the call has left it. */
bool cfi_row_is_bare(const struct cfi_row *row, enum arch arch);

/* The stack pointer as it was before the call of this frame. */
bool frame_state_cfa(const struct frame_state *state, enum arch arch, const struct cfi_row *row,
                     const struct stack_dump *stack, uint64_t *cfa);

/* Evaluates a DWARF expression. `initial`, unless NULL, is on its stack from the start. */
bool cfi_evaluate(const struct cfi_rule *rule, const struct frame_state *state, enum arch arch,
                  const struct stack_dump *stack, const uint64_t *initial, uint64_t *result);
