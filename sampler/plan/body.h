/* The instructions of a function, with what matters for placing a probe on each. */
#pragma once

#include "formats/probes/operand.h"
#include "sampler/plan/binaries.h"
#include "symbolize/code/instruction.h"

/* An x86 instruction is quiet if it takes a few cycles at most, and cannot raise a signal. */
enum quietness {
    NOT_QUIET,
    QUIET_IN_A_FRAME, /* if its base register is the frame pointer, and not used for other things */
    QUIET,
};

struct step {
    uint64_t link_address;
    uint64_t target_link_address; /* of a direct branch */
    struct operand target;        /* of an indirect one, which a call of a retpoline is too */
    enum flow_kind flow;
    enum quietness quietness;
    uint32_t written_registers; /* a bit for each, as operands number them */
    uint32_t stack_growth;      /* if it changes no other register */
    uint8_t condition;          /* of an x86 conditional jump; else CONDITION_ALWAYS */
    bool is_emulated;           /* by the kernel, which has to single-step any other */
    /* By the kernel, which then sets no probe and says nothing. A nop counts as refused: it may be
       a USDT site, and all probes at one place must agree on its semaphore. */
    bool is_refused;
    bool touches_memory;
    bool is_addition;
    bool is_nop;
    bool is_jumped_to; /* from within the function */
};

/* It owns its steps. */
struct body {
    struct function_place place;
    VEC(struct step) steps;
    /* Everything decodes, and every branch within lands on an instruction. Otherwise there may be
       data among the code, which a probe would damage. */
    bool is_sound;
};

struct body body_read(struct function_place place);
void body_free(struct body *body);

/* NULL if none of its instructions starts there. */
const struct step *body_step_at(const struct body *body, uint64_t link_address);

static inline bool body_holds(const struct body *body, uint64_t link_address)
{
    return link_address >= body->place.link_address && link_address < body->place.link_end;
}

/* From the stack pointer to the CFA, before a function has a frame or once it has none. */
static inline uint32_t empty_frame_size(enum arch arch)
{
    return arch == ARCH_X86_64 ? 8 : 0;
}

/* If so, a jump there is no tail call. Without unwind rules there is no telling, and it is false.
 */
bool has_frame_at(struct module *module, uint64_t link_address);

struct entry_point {
    const struct step *step; /* NULL if the kernel takes no probe there */
    uint32_t frame_size;
};

/*
 * The cheapest instruction that runs exactly once in each call, before anything can go wrong and
 * before any of `needed_registers` changes.
 */
struct entry_point body_entry_point(const struct body *body, uint32_t needed_registers);
