/*
 * What a recording says about its probes, and the payload of their samples: tracer-probes(7).
 *
 * A probe has one or more sites, each a uprobe. A hit is one sample of a tracepoint event, whose
 * payload names the site and holds its values. A site that takes a backtrace is followed at once by
 * a second sample, of a pinned event. Hardware breakpoints are stored in the same form, under
 * events of their own type. The definitions own their vectors and strings.
 */
#pragma once

#include "core/base/cursor.h"
#include "core/base/string_pool.h"
#include "core/profile/probes.h"
#include "formats/perf/layout.h"

enum site_exit {
    SITE_STAYS,
    SITE_RETURNS,
    SITE_HANDS_OVER, /* a tail call of a function whose exits are sites too */
    SITE_LEAVES,     /* any other tail call; with a last value, only if that is outside it */
    SITE_LOOPS,      /* a jump to the function's first instruction, which is no new call */
    SITE_CATCHES,    /* the C++ runtime has found the handler of an exception */
    SITE_SWITCHES,   /* longjmp and its kin: the open calls may never return */
    SITE_EXIT_KINDS,
};

enum {
    CONDITION_ALWAYS = 16 /* below it, an x86 condition code on the site's last value */
};

enum value_source {
    VALUE_ABSENT,
    VALUE_IN_FIELD,
    VALUE_SENT_AHEAD, /* in a sample of the bpf-output event, just before the hit */
};

struct site_value {
    uint8_t source; /* enum value_source */
    uint8_t kind;   /* enum argument_kind */
    uint8_t field_size;
    uint8_t size;
    uint8_t shift;
};

/* The values of an allocator's site. All but the first two are optional. */
enum allocator_value {
    ALLOCATOR_SIZE,
    ALLOCATOR_FACTOR,
    ALLOCATOR_TYPE_NAME, /* a text, or an ARGUMENT_TYPE */
    ALLOCATOR_TYPE_NUMBER,
    ALLOCATOR_OLD_SIZE, /* of what grows, which does not count again */
};

/* The values of a branch's site. Only a runtime's dispatcher has more than the first. */
enum dispatch_value {
    DISPATCH_TARGET,
    DISPATCH_METHOD,
    DISPATCH_ARGUMENT_COUNT,
    DISPATCH_FIRST_TYPE, /* and so on for the first few arguments */
};

enum site_flag {
    SITE_COUNTS = 1 << 0,        /* its hits are the probe's; the others serve only for timing */
    SITE_IS_STEPPED = 1 << 1,    /* the kernel cannot emulate its instruction */
    SITE_MAY_TAIL_CALL = 1 << 2, /* an allocator that may end by jumping to another */
    SITE_FREES_AT_ZERO = 1 << 3, /* realloc */
    SITE_IS_JUMP = 1 << 4,       /* an indirect branch that is not a call */
    SITE_IS_HOOK = 1 << 5,       /* a runtime has just made an object, so no other site sees it */
    /* If it counts, it allocates the buffer of an array. If not, it enters a function that may give
       an array a new one, and its value is that array's type. */
    SITE_IS_OF_BUFFER = 1 << 6,
};

struct probe_site {
    const char *path;
    uint64_t link_address;
    uint64_t function_link_address;
    uint64_t function_link_end;
    uint32_t probe;      /* or NO_ID */
    uint32_t frame_size; /* from a hit's `stack_pointer` to the CFA, at an entry or exit */
    uint8_t flags;       /* enum site_flag */
    uint8_t exit;        /* enum site_exit */
    uint8_t condition;
    uint8_t value_count;
    struct site_value values[MAX_PROBE_ARGUMENTS];
};

/* How much later the next hit of a thread comes because of this one. Zero if not measured. */
struct probe_costs {
    double hit_ns;
    double step_ns;      /* more, for a stepped instruction */
    double backtrace_ns; /* more, for a backtrace without any bytes */
    double byte_ns;      /* more, for each byte of its stack dump */
    double uncertainty;  /* as a fraction */
};

/* An emulated entry with a page of stack, and a stepped return. */
static inline double usual_call_cost_ns(const struct probe_costs *costs)
{
    return 2 * costs->hit_ns + costs->step_ns + costs->backtrace_ns + 4096 * costs->byte_ns;
}

/* How many of a hit's values mean anything, once the one at `index` is known to be `bits`. */
static inline size_t site_values_in_use(const struct probe_site *site, size_t index, uint64_t bits,
                                        size_t so_far)
{
    return index == DISPATCH_ARGUMENT_COUNT && site->values[DISPATCH_METHOD].kind == ARGUMENT_METHOD
               ? MIN_OF(so_far, DISPATCH_FIRST_TYPE + (size_t)(uint32_t)bits)
               : so_far;
}

/* Whether a hit of `next` with the same CFA may be a tail call by the allocator at `last`. */
static inline bool site_may_follow(const struct probe_site *last, const struct probe_site *next)
{
    return last && last != next && (last->flags & SITE_MAY_TAIL_CALL);
}

struct probe_definitions {
    struct string_pool strings;
    VEC(struct probe) probes;
    VEC(struct probe_site) sites;
    struct probe_costs costs;
    double allocation_rate;
    bool takes_backtraces;
    uint64_t lost_hits; /* by the kernel's final count */
    struct breakpoint_account breakpoints;
};

static inline bool site_is_thinned(const struct probe_definitions *definitions,
                                   const struct probe_site *site)
{
    return definitions->allocation_rate < 1 && site->probe != NO_ID &&
           definitions->probes.items[site->probe].kind == PROBE_ALLOCATOR;
}

void probe_definitions_free(struct probe_definitions *definitions);
void probe_definitions_encode(const struct probe_definitions *definitions, byte_buffer *out);

/* False if they are damaged; they must be freed either way. */
bool probe_definitions_decode(struct probe_definitions *definitions, struct bytes section);

enum probe_event_role {
    EVENT_NOT_A_PROBE,
    EVENT_OF_HITS,
    EVENT_OF_BACKTRACES,
    EVENT_OF_VALUES,
};

/* For an event of a recording that has definitions. */
enum probe_event_role probe_event_role(const struct perf_event_attr *attr);

struct hit_payload {
    uint32_t site;
    uint64_t stack_pointer; /* at some exits, the frame pointer instead */
    struct cursor fields;   /* over the whole payload, at the first value */
    uint16_t unknown; /* a bit for each value from the next on that a breakpoint could not read */
};

bool hit_payload_parse(struct bytes raw, struct hit_payload *payload);

/* Changes the payload of a breakpoint's hit. `values` has a bit for each that is not to be trusted.
 */
void hit_payload_mark_unknown(uint8_t *raw, uint16_t values);

/* Takes the field of the next value, if it has one. Text is interned in `pool`. */
struct probe_argument hit_payload_take(struct hit_payload *payload, const struct site_value *value,
                                       struct string_pool *pool);

/* The payload of the bpf-output event. The value, or its text, follows. */
struct sent_value_header {
    uint32_t site;
    uint32_t index;
};

struct probe_argument sent_value_decode(struct bytes rest, const struct site_value *value,
                                        struct string_pool *pool);

/* Whether a jump with this condition is taken under these x86 flags. */
bool condition_holds(uint8_t condition, uint64_t flags);
