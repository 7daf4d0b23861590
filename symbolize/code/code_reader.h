/*
 * What following a module's control flow needs beyond its instructions, by link address. The reader
 * keeps what it has worked out. Start with the first field; the module must have an image.
 */
#pragma once

#include "symbolize/code/instruction.h"
#include "symbolize/machine/module.h"

/* The part of `decoded_count` that went to finding out whether a function returns. */
struct callee_work {
    uint64_t link_address;
    uint64_t decoded_count;
};

struct code_reader {
    struct module *module;
    struct id_map returns_by_callee;
    VEC(struct callee_work) callees;
    uint64_t decoded_count; /* of instructions; it measures the work done */
};

/* A function, or a cold part of one. */
struct code_piece {
    uint64_t link_address;
    uint64_t link_end; /* zero if no function is known there */
    bool is_fragment;
};

void code_reader_free(struct code_reader *reader);

struct code_piece code_piece_at(struct code_reader *reader, uint64_t link_address);

bool code_decode(struct code_reader *reader, uint64_t link_address,
                 struct instruction *instruction);

/* The pointer as it is once the module is loaded. False if the file has nothing there. */
bool code_read_pointer(struct code_reader *reader, uint64_t link_address, uint64_t *pointer);

/* False if a call of this address is seen never to come back. */
bool code_may_return(struct code_reader *reader, uint64_t link_address);

static inline bool code_piece_holds(struct code_piece piece, uint64_t link_address)
{
    return link_address >= piece.link_address && link_address < piece.link_end;
}
