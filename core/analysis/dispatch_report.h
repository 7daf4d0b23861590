/*
 * The sites of a profile that dispatch dynamically, their targets and their cost, from the best
 * evidence in it. The report owns its lists and names; frames are the profile's.
 */
#pragma once

#include "core/analysis/dispatch_model.h"
#include "core/analysis/query.h"
#include "core/profile/profile.h"

struct dispatch_options {
    const struct function_roles *roles;
    enum frame_choice frames; /* a runtime's own sites come last, or not at all, or as any other */
    bool shows_linkage;
    bool keeps_instructions_apart; /* else the sites on one line count as one */
    bool ignores_pauses; /* for collecting and compiling, which fall on any site, and at once */
};

struct argument_types {
    const char *types; /* each followed by LABEL_ITEM_END; NULL if they are not known */
    uint64_t weight;
};

struct dispatch_target {
    const char *name; /* a function's; within the site's own, a label's or a line's */
    uint32_t frame;
    uint64_t weight;
    uint64_t cost; /* beneath it, apart from the same site's inner dispatches */
    uint64_t mispredicted;
    uint64_t history_misses;
    uint64_t entry_cost;    /* sampled in its first instructions, which run once a call */
    const char *stands_for; /* as in struct dispatch_role */
    VEC(struct argument_types)
    argument_types; /* the heaviest first; only from a runtime's probes */
};

typedef VEC(struct dispatch_target) dispatch_targets;

/* One of the functions that a site's code is in, as the compiler may inline it into several. */
struct site_copy {
    uint32_t outer_function;
    uint32_t frame;
    uint32_t outer_line; /* of the call that was inlined; zero if there are several */
    uint64_t weight;
};

/* One call or jump in the source, with all its copies. Without lines, one instruction. */
struct dispatch_site {
    uint32_t frame;          /* these two are its heaviest copy's */
    uint32_t outer_function; /* into which that frame is inlined, or its own */
    VEC(struct site_copy) copies;
    uint32_t branch_frame; /* with `inside`, where the branch is */
    bool is_internal;      /* in a language's runtime or compiler */
    bool is_jump;
    bool is_linkage;
    bool is_constant;
    bool stays_in_frame;
    bool cost_is_approximate; /* as the trace's stacks had to be shortened */
    uint32_t interpreter;     /* the `function` of the one that it is part of, if it is */
    bool is_of_interpreter;
    const char *through; /* the dispatcher that it calls, or NULL */
    const char *inside;  /* the library's function that it calls, which has the branch; or NULL */
    uint64_t weight;     /* these four are its targets' sums */
    uint64_t cost;
    uint64_t mispredicted;
    uint64_t entry_cost;
    uint64_t changes; /* times that the target differed from the one before */
    uint64_t history_misses;
    uint64_t overhead; /* the cost within the dispatcher */
    uint64_t lookup;   /* of that, what finds the target */
    uint64_t
        compile; /* these two: of cost and overhead, apart from what is under other dispatchers */
    uint64_t gc;
    uint64_t own_cost; /* cost and overhead, apart from what is under other dispatches */
    double burden; /* what dispatching costs here, apart from the targets: see dispatch_model.h */
    dispatch_targets targets; /* the heaviest first */
};

struct handler_pair {
    const char *first;
    const char *second;
    uint64_t count;
};

enum {
    MIN_HANDLERS = 4 /* for an `interpreter` to be worth that name */
};

/* A function's indirect jumps within itself, taken together; or all chains of tail calls. */
struct interpreter {
    uint32_t function; /* NO_ID for the tail calls */
    uint32_t site_count;
    bool is_internal;
    uint64_t weight;
    uint64_t changes;
    uint64_t history_misses;
    uint64_t mispredicted;
    double burden;
    dispatch_targets handlers;
    VEC(struct handler_pair) pairs;
};

struct dispatch_report {
    enum dispatch_evidence evidence;
    struct dispatch_model model;
    VEC(struct dispatch_site) sites; /* the greatest burden first, but internal ones last */
    VEC(struct interpreter) interpreters;
    size_t hidden_linkage_count;
    double unread_share; /* of samples whose function was called by generated code without bytes */
    struct string_pool names;
};

void dispatch_site_free(struct dispatch_site *site);
void interpreter_free(struct interpreter *interpreter);
void dispatch_report_free(struct dispatch_report *report);

/* Whether one of its targets may be several. */
bool dispatch_site_has_shared_target(const struct dispatch_site *site);

/*
 * "monomorphic" for one target, "polymorphic" for up to four, else "megamorphic". It is "unknown"
 * for none, and where a shared target leaves it open.
 */
const char *dispatch_site_shape(const struct dispatch_site *site);

/* As in the JSON. */
const char *dispatch_evidence_name(enum dispatch_evidence evidence);

/* Measured, or else what a CPU of today is likely to have; zero if that is not known. */
static inline uint64_t likely_misses(uint64_t mispredicted, uint64_t changes,
                                     uint64_t history_misses)
{
    return mispredicted + miss_range_of(changes, history_misses).low;
}
