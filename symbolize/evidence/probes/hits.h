/* The source of evidence for probes: what its files share. The reader owns its lists. */
#pragma once

#include "formats/probes/notes.h"
#include "symbolize/evidence/probes/timing.h"
#include "symbolize/evidence/source.h"

/* A hit that counts. The `stack` of its profile's form is not set. */
struct raw_hit {
    struct probe_hit hit;
    struct raw_stack stack;
    bool has_backtrace;

    /* Of a dispatch: */
    struct raw_stack target;
    uint32_t method;            /* among the reader's, or NO_ID */
    const char *argument_types; /* as ARGUMENT_TYPES_LABEL has them; NULL if they are not known */
    bool has_arguments;         /* its dispatcher is one that goes by their types */
    bool stays_in_frame;
};

/* A hit is complete once its backtrace has come, or can come no more. */
struct waiting_hit {
    const struct probe_site *site;     /* or NULL */
    const struct jit_process *process; /* or NULL */
    struct raw_hit raw;
    uint64_t stack_pointer;
    uint32_t target; /* of a dispatch: a location */
    size_t dump_size;
    bool is_taken; /* its jump, if it is an exit */
    struct probe_argument values[MAX_PROBE_ARGUMENTS];
};

/* What the recorder noted under a topic about one of a hit's values, if that is a type; or NULL. */
static inline const char *hit_type_text(const struct waiting_hit *waiting, uint64_t value,
                                        const char *topic)
{
    return value < waiting->site->value_count && waiting->values[value].kind == ARGUMENT_TYPE
               ? jit_process_text(waiting->process, topic, waiting->values[value].bits,
                                  waiting->raw.hit.time)
               : NULL;
}

/* A call that may give an array a new buffer. */
struct resized_array {
    const struct probe_site *site; /* or NULL */
    uint64_t stack_pointer;
    const char *buffer_type;
};

/* A buffer whose array is yet to be made. */
struct ownerless_buffer {
    uint64_t maker; /* stands for the function that asked for it; zero if there is no buffer */
    uint64_t stack_pointer;
    size_t type_argument; /* in the log */
};

struct probed_thread {
    struct thread_timer timer;
    struct waiting_hit waiting;
    u32_vec locations; /* of the waiting hit, leaf first */

    uint32_t sent_site;
    struct probe_argument sent[MAX_PROBE_ARGUMENTS];

    const struct probe_site *last_allocator;
    uint64_t last_allocator_cfa;
    uint64_t last_allocation_bytes;
    uint32_t last_allocator_caller;
    bool dropped_last_allocation;
    struct resized_array resized;
    struct ownerless_buffer ownerless;
};

struct probe_reader {
    struct evidence *evidence;
    struct probe_log log; /* without its hits */
    VEC(struct raw_hit) hits;
    VEC(struct method_note) methods;
    struct id_map method_by_note;

    struct probe_definitions definitions;
    VEC(struct probed_thread) threads;
    struct id_map thread_by_tid;
    VEC(struct location_role) roles; /* by location */
    uint32_t timer_event;            /* of the file, whose samples come by CPU time; or NO_ID */
    uint64_t hit_count;              /* with those that serve only for timing */
    uint64_t latest_time;
    uint64_t lost_in_rings;
};

/* The probed function and allocator that a location is in. */
struct location_role {
    bool is_known;
    bool is_in_allocator;
    uint32_t function_probe; /* or NO_ID */
};

/* A source's want(), add() and derive(). */
void probes_want(void *state, struct draft *draft);
void probes_add(void *reader, struct draft *draft);
void probes_publish(void *reader, struct profile *profile);
