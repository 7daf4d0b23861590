/*
 * The control flow of one function with its cold parts, and its jump tables: those of switches,
 * and those of labels, whether it jumps through them or only hands them out. The graph owns its
 * lists. All addresses are link addresses.
 */
#pragma once

#include "symbolize/code/code_reader.h"

struct jump_table {
    uint64_t link_address;
    uint8_t entry_size;
    int64_t first_index;           /* a switch's lower bound */
    uint64_t default_link_address; /* where an index beyond it goes; zero if none is checked for */
    u64_vec targets;               /* zero for an empty entry */
};

struct flow_node {
    uint64_t link_address;
    uint64_t branch_link_address; /* of a direct jump within the function, or zero */
    uint32_t table;               /* through which it jumps, or NO_ID */
    uint8_t size;
    bool goes_on; /* to the next instruction */
    bool jumps_indirectly;
};

enum byte_mark {
    BYTE_STARTS_NOTHING,
    BYTE_STARTS_INSTRUCTION,
    BYTE_STARTS_FIRST_NODE, /* and so on for the others */
};

struct flow_graph {
    VEC(struct code_piece) pieces;
    VEC(struct flow_node) nodes; /* the instructions that can be reached */
    u32_vec byte_marks;          /* for each byte of the pieces: enum byte_mark */
    VEC(struct jump_table) tables;
};

/* False if the function has no table, or is too large. The graph is to be freed either way. */
bool flow_graph_build(struct flow_graph *graph, struct code_reader *reader,
                      struct code_piece function);
void flow_graph_free(struct flow_graph *graph);

/* NO_ID if none starts there. */
uint32_t flow_graph_node_at(const struct flow_graph *graph, uint64_t link_address);
