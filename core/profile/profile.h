/*
 * The one model that every source of evidence ends in, and all that views and exports know:
 * weights on stacks of frames, by thread and event. Ids index the profile's vectors.
 *
 * An analyzer builds a profile, and never changes it afterwards. A filter derives another, which
 * shares with its base all that it leaves as it is. Strings are the analyzer's, and are interned,
 * so equal text is equal pointers.
 */
#pragma once

#include "core/base/stack_table.h"
#include "core/base/string_pool.h"
#include "core/base/thread_pool.h"
#include "core/profile/compilations.h"
#include "core/profile/extent.h"
#include "core/profile/flow.h"
#include "core/profile/handlers.h"
#include "core/profile/labels.h"
#include "core/profile/listing.h"
#include "core/profile/pauses.h"
#include "core/profile/probes.h"
#include "core/profile/scripts.h"
#include "core/profile/work.h"

/* The root of every stack whose outer frames are not known. */
#define TRUNCATED_NAME "[truncated]"
/* The same after a gap in a branch trace. */
#define GAP_NAME "[gap]"
#define UNKNOWN_NAME "[unknown]"

#define ALIAS_END '\n'

/* Two functions are one if they have the same identity, module and file, whatever their names. */
struct profile_function {
    const char *identity;   /* never shown */
    const char *name;       /* what a user types */
    const char *shown_name; /* what views print; see shown_names.h */
    const char *signature;  /* the name with what it leaves out, such as types; or NULL */
    const char *origin;     /* an object's source or an address, to tell namesakes apart; or NULL */
    const char *aliases;    /* functions folded into it, each followed by ALIAS_END; or NULL */
    const char *module;     /* base name; "" for a marker such as TRUNCATED_NAME */
    const char *language;   /* as its runtime's descriptor has it; NULL for native code */
    const char *runtime;    /* or system library, whose own code it is; NULL for the user's */
    const char *file;       /* of its definition, or NULL */
    uint32_t line;
    struct work_role role;
};

/* A vector of functions in which each is once. Zero is empty. */
struct function_table {
    struct profile_function *items;
    size_t count;
    size_t capacity;
    struct hash_index index;
};

/* A file, or another body of code, that frames are in. */
struct profile_binary {
    const char *path;     /* as recorded; NULL if no frame is in it */
    const char *build_id; /* in hexadecimal, or NULL */
};

enum {
    NO_BINARY = 0 /* of a marker's frame */
};

/* The branch at a frame's instruction, where the frame is a call site. */
enum site_kind {
    SITE_UNKNOWN, /* it is no site, or nobody has looked */
    SITE_OTHER,
    SITE_DIRECT_CALL,
    SITE_DIRECT_JUMP,
    SITE_CALL, /* indirect; also a direct one into the PLT or a retpoline */
    SITE_JUMP,
};

enum frame_kind {
    FRAME_NATIVE,  /* the machine has it, for compiled or generated code; or it is a marker */
    FRAME_INLINED, /* into the frame below it */
    FRAME_SCRIPT,  /* the interpreter below it is running this, so it has a line but no address */
};

/*
 * A place in a function, whose language it has. One machine instruction gives a frame for each
 * level of inlining.
 */
struct profile_frame {
    uint32_t function;
    uint32_t line;
    const char *file; /* or NULL */
    uint64_t link_address;
    uint64_t file_offset;
    uint32_t binary;
    uint32_t symbol_offset; /* NO_ID if it is not known, or was not asked for */
    uint8_t kind;           /* enum frame_kind */
    bool is_at_entry; /* sampled in the first instructions of a call; only with DETAIL_SITES */
    uint16_t column;  /* zero if it is not known */
    bool is_wrapper;  /* a runtime's way into the function, which may call the function proper */

    /* Only on the innermost frame of an instruction, and only for a dispatch report: */
    uint8_t site;       /* enum site_kind */
    bool is_linkage;    /* it goes through the PLT or the GOT */
    bool is_constant;   /* its register seems to hold a fixed address */
    const char *callee; /* of a direct branch, or NULL */
    const char *label;  /* at a jump's target, or NULL */

    /* Only on the outermost, and for that report: one more than its handler's index, or zero. */
    uint32_t handler_number;
};

/* A thread that execs becomes a new one, since it then runs another program. */
struct profile_thread {
    int32_t pid;
    int32_t tid;
    const char *name;
};

typedef VEC(struct profile_thread) profile_threads;

enum weight_unit {
    UNIT_COUNT,
    UNIT_NANOSECONDS,
    UNIT_BYTES,
};

/* Formats agree on these names, but for that of a plain count. */
static inline const char *weight_unit_name(enum weight_unit unit, const char *count_name)
{
    return unit == UNIT_NANOSECONDS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : count_name;
}

enum stack_evidence {
    STACKS_NONE,
    STACKS_FRAME_POINTERS,
    STACKS_UNWOUND,
    STACKS_BRANCH_RECORDS,
    STACKS_TRACED,
};

/* Anything but TIME_ON_CPU comes from a recording made with --off-cpu. */
enum time_kind {
    TIME_ON_CPU,
    TIME_BLOCKED,
    TIME_PREEMPTED,
    TIME_WALL, /* the three together */
};

struct profile_event {
    const char *name;
    enum weight_unit unit;
    enum time_kind time;
    enum stack_evidence stacks;
    uint64_t frequency; /* samples a second, or zero */
    uint64_t period;    /* events a sample, if there is no frequency */
    bool is_user_only;
    bool is_probe;  /* each of its samples is a hit */
    bool is_hidden; /* left out by a filter, or never meant to be sampled */
};

/* All that one thread spent of one event with exactly this stack and these labels. */
struct profile_cost {
    uint32_t stack;
    uint32_t thread;
    uint32_t event;
    uint32_t labels;
    uint64_t samples;
    uint64_t weight;
    uint64_t calls; /* of the stack's last function; branch traces only */
};

/* How often an indirect branch went to one target. */
struct profile_branch {
    uint32_t site;            /* the stack that ends with the branch */
    uint32_t target;          /* a stack of just the target instruction's frames */
    uint32_t previous_target; /* in a pair: the same for the frame's jump before */
    uint32_t thread;
    uint32_t event;
    uint32_t labels;
    bool stays_in_frame;
    uint64_t count;
    uint64_t changes;        /* times that the site's last target was another */
    uint64_t history_misses; /* of a predictor that knows the branches before; traces only */
    uint64_t mispredicted;
    uint64_t weight; /* under the target, where the costs' stacks do not show it */

    /* With a trace's `measures_targets`: all that ran under a target that has no `weight`, apart
       from what ran under the same instruction's inner dispatches. */
    uint64_t target_cost;
    bool is_recursive; /* there were such dispatches */
    bool is_cut_short; /* some of the cost was missed, in a coroutine with a very deep stack */
};

typedef VEC(struct profile_branch) profile_branches;

/* Of all kinds, in the samples' branch stacks. */
struct sampled_branches {
    uint32_t event;         /* whose samples took the first stack */
    bool favours_slow_code; /* that event is not a count of branches, or its period varies */
    uint64_t stacks;
    uint64_t count;
    uint64_t mispredicted;
    uint64_t unknown; /* of unknown kind */
    bool has_predictions;
};

/* The names of a format of branch trace. */
struct trace_kind {
    const char *name;  /* for programs, such as "pt" */
    const char *title; /* for people */
};

struct trace_gaps {
    uint64_t overflows;
    uint64_t losses;
    uint64_t missing_code;
    uint64_t damage;
};

struct profile_trace {
    const struct trace_kind *kind; /* static; NULL if there is no trace */
    const char *emulator;          /* or NULL */
    uint32_t event; /* its slices in the timeline follow each other without a break */
    bool has_time;
    bool is_snapshot;
    bool has_folded_recursion;
    bool
        measures_targets; /* the stacks are too short to tell their cost, so the branches have it */
    uint64_t instructions;
    struct trace_gaps gaps;
    uint64_t merged_below; /* the weight within which the timeline's order is lost; or zero */
};

/* One step of a thread's history. */
struct profile_slice {
    uint32_t stack;
    uint32_t thread;
    uint32_t event;
    uint32_t cpu_number; /* counted from one; zero if it is not known */
    uint64_t weight;
    uint64_t time; /* at its end, on the recording's clock; zero if it is not known */
};

/* What the runtimes know of a function's part in dispatching. */
struct dispatch_role {
    const char *stands_for;          /* for code that many methods share, which ones; else NULL */
    const char *nameless_dispatcher; /* as in its language's struct runtime */
    bool links;                      /* it only leads to a callee that the compiler chose */
    bool needs_dispatcher;           /* its language's dynamic calls all go through one */
};

/* Most stacks have one cost, which is found without hashing. Zero is empty. */
struct cost_index {
    u32_vec first_by_stack; /* one more than its index, or zero */
    struct hash_index others;
};

struct profile {
    const struct profile *base; /* from which it is derived, or NULL */
    struct string_pool *strings;
    struct thread_pool *workers; /* the analyzer's, for queries to use; or NULL */
    struct function_table functions;
    VEC(struct profile_frame) frames;
    VEC(struct profile_binary) binaries;
    instruction_listing listing;
    struct stack_table stacks; /* of frames */
    struct label_table labels;
    struct handler_table handlers; /* only with DETAIL_SITES */
    profile_threads threads;
    VEC(struct profile_event) events;
    VEC(struct profile_cost) costs;
    bool keeps_timeline;
    VEC(struct profile_slice) timeline; /* in time order */
    profile_branches branches;
    profile_branches branch_pairs;
    struct sampled_branches sampled_branches;
    bool has_probed_branches;
    struct flow_log flow; /* only if the query counts that */
    struct probe_log probes;
    struct compile_log compilations;
    struct pause_log pauses;
    struct profile_trace trace;
    struct profile_extent extent;
    struct script_evidence scripts[MAX_SCRIPT_LANGUAGES];
    bool (*is_known_dispatcher)(const char *name); /* to any runtime; NULL if none is */
    struct dispatch_role (*dispatch_role_of)(const char *name, const char *language); /* or NULL */

    const char *target;   /* what was recorded, or NULL */
    uint64_t duration_ns; /* from the first sample to the last */
    uint64_t lost;        /* records that the kernel dropped */
    uint64_t throttled;   /* times that the kernel paused sampling */

    struct cost_index cost_index;
};

void function_table_free(struct function_table *table);

/* Without an identity, its name serves as that. The strings are interned in `strings`. */
uint32_t function_table_intern(struct function_table *table, struct string_pool *strings,
                               struct profile_function function);

/* For a function from another table with the same strings. */
uint32_t function_table_add(struct function_table *table, const struct profile_function *function);

/* Steps through a function's aliases. The caller frees each; NULL after the last. */
char *function_next_alias(const char **aliases);

void profile_init(struct profile *profile, struct string_pool *strings);

/* `base` must outlive the result. Its events are its own; all else is shared until it changes. */
void profile_derive(struct profile *profile, const struct profile *base);
void profile_free(struct profile *profile);

/* These let a derived profile change its functions and frames, or add stacks. */
void profile_own_frames(struct profile *profile);
void profile_own_stacks(struct profile *profile);

/* Adds a frame, such as TRUNCATED_NAME, that is in no code. */
uint32_t profile_add_marker(struct profile *profile, const char *name);

/* Adds to the costs only. */
void profile_add_cost(struct profile *profile, const struct profile_cost *cost);

/* Adds to the costs, and to the timeline if that is kept. */
void profile_add_sample(struct profile *profile, const struct profile_slice *sample,
                        uint32_t labels);

/* Lists by stack or by thread. Any may be NULL, for no change. */
struct projection {
    const uint32_t *stacks; /* what each becomes */
    const bool *kept_threads;
    const bool *kept_stacks;
    const bool *dropped_sites;   /* whose branches go */
    const bool *uncounted_calls; /* whose costs lose their calls */
};

/* Replaces the costs, the timeline, the branches, the flow, hits, compilations and pauses. */
void profile_project(struct profile *profile, const struct projection *projection);

/* An event's weight by stack. The caller frees the list. */
uint64_t *profile_self_weights(const struct profile *profile, uint32_t event);

/* By stack: whether it holds only the C library's start of a thread. The caller frees the list. */
bool *profile_mark_thread_starts(const struct profile *profile);

static inline uint64_t trace_gap_count(const struct trace_gaps *gaps)
{
    return gaps->overflows + gaps->losses + gaps->missing_code + gaps->damage;
}

static inline bool frame_is_inlined(const struct profile_frame *frame)
{
    return frame->kind == FRAME_INLINED;
}

static inline const struct profile_function *profile_function_of(const struct profile *profile,
                                                                 uint32_t frame)
{
    return &profile->functions.items[profile->frames.items[frame].function];
}

/* The stack without the inlined frames at its end. */
static inline uint32_t profile_without_inlined(const struct profile *profile, uint32_t stack)
{
    const struct stack_node *nodes = profile->stacks.nodes.items;
    while (nodes[stack].caller != EMPTY_STACK &&
           frame_is_inlined(&profile->frames.items[nodes[stack].item]))
        stack = nodes[stack].caller;
    return stack;
}

struct profile_totals {
    uint64_t samples;
    uint64_t weight;
    uint64_t truncated_samples;
    uint64_t truncated_weight;
    uint32_t threads;
    uint32_t processes;
};

struct profile_totals profile_event_totals(const struct profile *profile, uint32_t event);
