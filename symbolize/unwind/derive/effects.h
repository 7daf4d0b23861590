/* What one instruction does to the registers and to the stack, as far as finding a frame needs. */
#pragma once

#include "symbolize/code/instruction.h"

enum move_kind {
    MOVE_COPY,     /* subject = base + number */
    MOVE_LOAD,     /* subject = the word at base + number */
    MOVE_STORE,    /* the word at base + number = subject */
    MOVE_CONSTANT, /* subject = number */
    MOVE_ADD,      /* subject = base + the register `number` */
    MOVE_SUBTRACT,
};

/* As the subject of a store: something that is in no general register. */
enum {
    NO_REGISTER = 0xff
};

/* Registers have their DWARF numbers. */
struct move {
    uint8_t kind; /* enum move_kind */
    uint8_t subject;
    uint8_t base;
    int32_t number;
};

/* A call counts as having returned, and a return as not yet having begun. */
struct stack_effect {
    uint8_t size;
    uint8_t flow;            /* enum flow_kind */
    uint8_t branch_register; /* through which it branches, or NO_REGISTER */
    bool traps;
    uint8_t move_count;
    struct move moves[3];
    uint32_t clobbered; /* a bit for each register that is unknown after the moves */
    int32_t distance;   /* from its start to the target of a direct branch */
};

/* False if `code` does not start with a whole, valid instruction. */
bool stack_effect_x86(enum instruction_set set, struct bytes code, struct stack_effect *effect);
bool stack_effect_arm64(struct bytes code, struct stack_effect *effect);

static inline void effect_add_move(struct stack_effect *effect, enum move_kind kind,
                                   unsigned subject, unsigned base, int64_t number)
{
    effect->moves[effect->move_count++] =
        (struct move){(uint8_t)kind, (uint8_t)subject, (uint8_t)base, (int32_t)number};
}

static inline struct stack_effect effect_of_flow(const struct instruction *instruction)
{
    return (struct stack_effect){.size = instruction->size,
                                 .flow = (uint8_t)instruction->flow,
                                 .branch_register = NO_REGISTER,
                                 .distance = (int32_t)instruction->distance};
}
