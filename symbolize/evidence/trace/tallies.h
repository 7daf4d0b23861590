/*
 * What a builder has counted, sorted by context, and in a form that can be read without going back
 * to the graph for each count. The lists are owned, and the rest borrowed.
 */
#pragma once

#include "symbolize/evidence/trace/stacks/builder.h"

struct tally {
    uint64_t amount; /* the path's time where that is weighed; else how often it ran */
    uint32_t path;   /* an index into the tallies' paths */
} __attribute__((packed));

struct context_tallies {
    uint64_t calls;
    uint32_t first; /* they end where the next context's begin */
};

struct tallies {
    struct builder *builder;
    struct pool_task sorting;
    VEC(const struct code_path *) paths; /* those that were counted, the earliest first */
    struct context_tallies *contexts;    /* with one more, for the end */
    struct tally *all;
    uint32_t count;
    uint64_t instructions;
};

/* Starts the sorting, after which the builder has no costs. The tallies must not move. */
void tallies_start(struct tallies *tallies, struct builder *builder, struct thread_pool *threads);

/* Only then can they be read. */
void tallies_finish(struct tallies *tallies);
void tallies_free(struct tallies *tallies);
