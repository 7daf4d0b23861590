/*
 * The calls that are open on one thread, and their times. A call is known by its CFA, so an exit
 * finds its entry whatever was thrown, jumped over or switched to in between.
 *
 * The thread's clock advances by the time between two hits, less the calibrated cost of the first.
 * The timer owns its lists, and adds to the calls of a log. Zero is a thread with no open call.
 */
#pragma once

#include "core/base/stack_table.h"
#include "formats/probes/definitions.h"

/* Sums over a thread's life, so that a call's are a difference. */
struct thread_clocks {
    int64_t ns;
    int64_t correction_ns;
    int64_t unseen_ns;
    uint64_t blocked_ns;
    uint64_t preempted_ns;
};

struct open_call {
    uint32_t call;
    uint32_t probe;
    uint32_t callers; /* a stack of locations, or NO_ID if it is not whole */
    uint64_t cfa;
    struct thread_clocks at_start;
    bool has_tail_called;
    bool is_in_doubt; /* a longjmp or a switch of stacks has happened since its entry */
};

struct thread_timer {
    VEC(struct open_call) open; /* outermost first */
    VEC(struct open_call) left; /* without an exit; a coroutine's may yet return */
    struct id_map left_by_cfa;
    struct thread_clocks clocks;
    uint64_t loop_cfa; /* of a jump that is about to come to its function's entry */

    /* Since the last hit: */
    uint64_t last_time;
    double last_cost_ns;
    uint64_t waited_ns;    /* off its CPU, */
    uint64_t preempted_ns; /* and of that, against its will */
    uint64_t samples;      /* of its time on the CPU */
    uint64_t switched_out_at;
    bool is_preempted;
};

struct timed_hit {
    const struct probe_site *site;
    uint64_t time;
    uint64_t cfa;
    double cost_ns;
    enum site_exit exit;         /* the site's, or SITE_STAYS if its jump was not taken */
    bool enters;                 /* a function that is timed */
    bool is_within_own_function; /* by its stack */
    const struct stack_table *stacks;
    uint32_t stack; /* NO_ID unless it is whole */
};

struct entered_call {
    uint32_t call;
    bool is_outermost;
};

/* The call is NO_ID unless the hit starts one. */
struct entered_call timer_hit(struct thread_timer *timer, const struct timed_hit *hit,
                              struct probe_log *log);

void timer_switch_out(struct thread_timer *timer, uint64_t time, bool is_preempted);
void timer_switch_in(struct thread_timer *timer, uint64_t time);

/* Ends the calls that are still open, and frees the timer. */
void timer_finish(struct thread_timer *timer, uint64_t time, struct probe_log *log);
