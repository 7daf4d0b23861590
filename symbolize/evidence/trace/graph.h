/*
 * The control-flow graph of the code that a trace runs through, built as decoders reach it.
 * Code in a file is described by file offset, so it is decoded once for all processes.
 *
 * The graph owns everything in it, and nothing in it moves or, but for links, changes. Its
 * functions take a lock, which also guards the modules, and may be called from any thread.
 */
#pragma once

#include "core/analysis/roles.h"
#include "symbolize/code/instruction.h"
#include "symbolize/code/module_code.h"
#include "symbolize/evidence/trace/history.h"

struct code_function {
    struct module *module;
    uint64_t file_offset; /* of its start, or else of some code in it */
    uint64_t reach;       /* so many bytes from there are sure to be its own */
    const char *symbol;   /* or NULL */
    const void *family;   /* equal for a function, its clones and its cold parts */
    uint32_t id;
    bool is_known : 1; /* else it stands for all that has no known bounds in its module */
    bool is_fragment : 1;
    bool is_stub : 1;
    bool is_entry_point : 1;
    bool is_outlined : 1;
    bool is_dispatcher : 1;
    bool switches_stacks : 1;
    uint8_t go_role; /* enum go_role */
};

/* Instructions that run together: up to a branch, or as far as an interrupted run got. */
struct code_block {
    const struct code_function *function;
    /* Add a process's bias for the runtime address. That is zero unless the block is linked. */
    uint64_t address;
    uint64_t file_offset;
    uint64_t place; /* tells its start from all other code of its process */
    struct code_span span;
    int64_t distance; /* from its start to the target of a direct branch */
    uint32_t id;
    uint16_t key; /* a hash of its place */
    uint16_t size;
    uint16_t instruction_count;
    uint8_t last_size;
    uint8_t set;        /* enum instruction_set */
    uint8_t flow;       /* enum flow_kind of its last instruction, as a decoder must follow it */
    uint8_t role;       /* the same, as the program meant it: retpolines differ */
    bool is_linked : 1; /* its neighbours are the same in every process, at every time */
    bool starts_function : 1;
    bool starts_thunk : 1;
    bool calls_linkage : 1; /* through the GOT; only known within dispatchers */
};

enum step_kind {
    STEP_PLAIN,
    STEP_CALL,
    STEP_RETURN,
    STEP_JUMP, /* indirect, within a function */
    STEP_TAIL_CALL,
    STEP_FROM_STUB, /* a PLT stub's tail call of its function */
    STEP_ESCAPE, /* indirect, into the middle of another function; or to another of Go's stacks */
    STEP_RESUME, /* from nowhere that the decoder saw */
    /* Marks, which are no code; see steps.h. */
    STEP_TIME,
    STEP_STOP,
    STEP_GAP,
    STEP_BIAS,
};

/* How many outcomes of conditional branches one lookup consumes. */
enum {
    PATH_BITS = 5,
    ALL_OUTCOMES = (1 << PATH_BITS) - 1,
};

/*
 * An arrival's paths by the next outcomes, first in bit 0. It is only as large as the paths so far
 * need, and lies next to the last of them, as decoding waits mostly for memory. A table that has
 * been outgrown stays right, but lacks the newer paths.
 */
struct path_table {
    const struct arrival *arrival;
    const struct code_path *paths[];
};

/* A table's address, with the mask for its index in the low bits. code_graph_path() renews it. */
struct path_link {
    uintptr_t word; /* or zero, for none */
};

/* One way of getting to a block. */
struct arrival {
    struct path_link link;
    const struct code_path *single; /* just the block */
    const struct code_block *from;  /* NULL if that makes no difference */
    const struct code_block *to;
    enum step_kind kind;
    /* Copies, which keep a call within one cache line: */
    bool is_indirect;
    bool may_dispatch;   /* it is indirect or a dispatcher's, and does not enter linkage */
    bool enters_linkage; /* a PLT stub or a retpoline */
    uint64_t return_place;
    uint64_t site_bit; /* of that */
    const struct code_function *function;
};

enum path_end {
    END_LINKED,
    END_CALL,
    END_RETURN,
    END_INDIRECT_JUMP,
    END_INDIRECT_CALL,
    END_UNUSUAL, /* to be taken block by block */
};

/* An arrival and the blocks that follow it within one frame. It is the unit of a decoded trace. */
struct code_path {
    uint8_t kind; /* enum step_kind: the arrival's */
    uint8_t end;  /* enum path_end */
    uint8_t bit_count;
    uint8_t block_count;
    uint16_t instruction_count;
    uint16_t last_key;
    struct path_link next;       /* for END_LINKED and END_CALL */
    struct path_link after_call; /* for calls */
    const struct code_block *last;
    struct footprint footprint; /* of the branches that led to its blocks */
    uint64_t place;             /* of its first block */
    const struct arrival *arrival;
    uint32_t id;
    const struct code_block *blocks[];
};

/* Where to decode a block from. */
struct code_origin {
    struct module *module;
    uint64_t file_offset;
    uint64_t runtime_address;
    struct bytes generated; /* or empty, for the module's own code */
    bool is_linked;
    enum instruction_set set;
};

struct code_graph;

/* The patterns are borrowed for as long as code is added. */
struct graph_roles {
    struct function_roles patterns;
    bool finds_dispatchers;
    bool raw_names;
};

struct code_graph *code_graph_create(struct graph_roles roles);
void code_graph_destroy(struct code_graph *graph);

/* Ids are below these. Only once no thread adds to the graph. */
struct graph_counts {
    uint32_t functions;
    uint32_t blocks;
    uint32_t paths;
};

struct graph_counts code_graph_counts(const struct code_graph *graph);

/* The module's code there. If it has none, the module is noted as missing. */
struct code_span code_graph_span(struct code_graph *graph, struct module *module,
                                 uint64_t file_offset);
bool code_graph_missed(const struct code_graph *graph, const struct module *module);

/* NULL if there is no valid instruction there. */
const struct code_block *code_graph_block(struct code_graph *graph,
                                          const struct code_origin *origin);

/* Without `from`, the arrival is a STEP_RESUME. */
const struct arrival *code_graph_arrival(struct code_graph *graph, const struct code_block *from,
                                         const struct code_block *to);

/* For when path_link_follow() finds none. */
const struct code_path *code_graph_path(struct code_graph *graph, const struct path_link *link,
                                        uint64_t outcomes);
const struct code_path *code_graph_single(struct code_graph *graph, const struct arrival *arrival);

/* The arrival, and the instructions in the first `size` bytes of its block. */
const struct code_path *code_graph_partial(struct code_graph *graph, const struct arrival *arrival,
                                           size_t size);

static inline struct path_link path_link_read(const struct path_link *link)
{
    return (struct path_link){__atomic_load_n(&link->word, __ATOMIC_ACQUIRE)};
}

static inline const struct path_table *path_link_table(struct path_link link)
{
    return (const struct path_table *)(link.word & ~(uintptr_t)ALL_OUTCOMES);
}

/* NULL if that table lacks the path. */
static inline const struct code_path *path_link_follow(struct path_link link, uint64_t outcomes)
{
    return __atomic_load_n(&path_link_table(link)->paths[outcomes & link.word & ALL_OUTCOMES],
                           __ATOMIC_ACQUIRE);
}

static inline uint64_t site_bit(uint64_t return_place)
{
    return UINT64_C(1) << (return_place * UINT64_C(0x9e3779b97f4a7c15) >> 58);
}

static inline bool code_function_holds(const struct code_function *function, uint64_t file_offset)
{
    return file_offset - function->file_offset < function->reach;
}

static inline uint64_t code_block_end_place(const struct code_block *block)
{
    return block->place + block->size;
}

static inline bool code_block_is_linkage(const struct code_block *block)
{
    return block->function->is_stub || block->starts_thunk;
}

static inline struct bytes code_block_bytes(const struct code_block *block)
{
    return code_span_from(block->span, block->file_offset);
}
