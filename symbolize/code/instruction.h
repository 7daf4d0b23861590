/* What one machine instruction does to the flow of control. */
#pragma once

#include "core/base/arch.h"
#include "core/base/base.h"

enum instruction_set {
    SET_X86_64,
    SET_X86_32,
    SET_X86_16,
    SET_ARM64,
};

enum flow_kind {
    FLOW_NEXT,
    FLOW_CONDITIONAL,
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_INDIRECT_JUMP,
    FLOW_INDIRECT_CALL,
    FLOW_RETURN,
    FLOW_FAR, /* a system call, or another change of privilege */
};

struct instruction {
    uint8_t size;
    enum flow_kind flow;
    int64_t distance; /* from its start to the target of a direct branch */
    bool ends_block;  /* though it is no branch, a trace may mark it as one */
};

static inline enum instruction_set instruction_set_of(enum arch arch)
{
    return arch == ARCH_ARM64 ? SET_ARM64 : arch == ARCH_X86_32 ? SET_X86_32 : SET_X86_64;
}

/* The instructions that CoreSight gives an atom, apart from branches within a program. */
enum arm64_waypoint {
    WAYPOINT_NONE,
    WAYPOINT_ALWAYS, /* isb, eret */
    WAYPOINT_WAIT,   /* wfi, wfe: on some CPUs */
};

enum arm64_waypoint arm64_waypoint_of(uint32_t word);

/* False if `code` does not start with a whole, valid instruction. */
bool instruction_decode(enum instruction_set set, struct bytes code,
                        struct instruction *instruction);

/* The quick part of that. False for any other instruction, and near the end of the code. */
bool x86_decode_usual(struct bytes code, struct instruction *instruction);

/*
 * A retpoline makes an indirect branch by calling a tail that changes the return address:
 *
 *     call 1f;  0: pause; lfence; jmp 0b;  1: mov %REG, (%rsp); ret
 *
 * A return thunk has `lea 8(%rsp), %rsp` there instead.
 */
enum thunk_tail {
    THUNK_NONE,
    THUNK_JUMPS,
    THUNK_RETURNS,
};

enum thunk_tail thunk_tail_at(enum instruction_set set, struct bytes code);

/* The tail that the instruction at the start of `code` calls, if it is such a call. */
enum thunk_tail thunk_called_at(enum instruction_set set, struct bytes code);
