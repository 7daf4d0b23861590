#include "symbolize/evidence/probes/timing.h"

#include <math.h>

struct gap {
    int64_t ns;
    int64_t cpu_ns;
    int64_t correction_ns;
    int64_t preempted_ns;
    int64_t unseen_ns;
};

void timer_switch_out(struct thread_timer *timer, uint64_t time, bool is_preempted)
{
    timer->switched_out_at = time;
    timer->is_preempted = is_preempted;
}

void timer_switch_in(struct thread_timer *timer, uint64_t time)
{
    const uint64_t waited =
        timer->switched_out_at ? time - MIN_OF(time, timer->switched_out_at) : 0;
    timer->waited_ns += waited;
    timer->preempted_ns += timer->is_preempted ? waited : 0;
    timer->switched_out_at = 0;
}

/* Time for which the thread was preempted is left out, as probes and the recorder cause some. */
static struct gap take_gap(struct thread_timer *timer, uint64_t time, const struct probe_log *log)
{
    static const uint64_t LONGEST_NS = UINT64_C(1) << 50; /* keeps sums of damaged times in range */
    timer_switch_in(timer, time);
    const uint64_t elapsed = MIN_OF(time - MIN_OF(time, timer->last_time), LONGEST_NS);
    const uint64_t waited = MIN_OF(timer->waited_ns, elapsed);
    const uint64_t preempted = MIN_OF(timer->preempted_ns, waited);
    const int64_t cost = llround(timer->last_cost_ns);
    timer->last_time = MAX_OF(time, timer->last_time);
    const uint64_t unseen = unseen_ns(elapsed - waited, timer->samples, log->sample_interval_ns);
    timer->waited_ns = timer->preempted_ns = timer->samples = 0;
    return (struct gap){(int64_t)(elapsed - preempted) - cost, (int64_t)(elapsed - waited) - cost,
                        cost, (int64_t)preempted, (int64_t)unseen};
}

static void add_exclusive(struct probe_log *log, const struct open_call *call, struct gap gap)
{
    struct call_times *times = &log->calls.items[call->call].times;
    times->exclusive_ns += gap.ns;
    times->exclusive_cpu_ns += gap.cpu_ns;
    times->exclusive_correction_ns += gap.correction_ns;
    times->exclusive_unseen_ns += gap.unseen_ns;
    times->preempted_ns += gap.preempted_ns;
}

static void advance(struct thread_timer *timer, struct gap gap, struct probe_log *log)
{
    timer->clocks.ns += gap.ns;
    timer->clocks.correction_ns += gap.correction_ns;
    timer->clocks.unseen_ns += gap.unseen_ns;
    timer->clocks.blocked_ns += (uint64_t)(gap.ns - gap.cpu_ns);
    timer->clocks.preempted_ns += (uint64_t)gap.preempted_ns;
    if (timer->open.count)
        add_exclusive(log, vec_last(&timer->open), gap);
}

static void end_call(const struct thread_timer *timer, const struct open_call *call,
                     enum call_ending ending, struct probe_log *log)
{
    struct probed_call *ended = &log->calls.items[call->call];
    const struct thread_clocks *now = &timer->clocks, *then = &call->at_start;
    ended->times.inclusive_ns = now->ns - then->ns;
    ended->times.inclusive_correction_ns = now->correction_ns - then->correction_ns;
    ended->times.inclusive_unseen_ns = now->unseen_ns - then->unseen_ns;
    ended->all_blocked_ns = now->blocked_ns - then->blocked_ns;
    ended->all_preempted_ns = now->preempted_ns - then->preempted_ns;
    ended->ending = ending;
}

static void end_innermost(struct thread_timer *timer, enum call_ending ending,
                          struct probe_log *log)
{
    end_call(timer, vec_last(&timer->open), ending, log);
    timer->open.count--;
}

static void leave_innermost(struct thread_timer *timer, struct probe_log *log)
{
    const struct open_call *call = vec_last(&timer->open);
    const uint32_t slot = id_map_get(&timer->left_by_cfa, call->cfa);
    if (slot < timer->left.count) {
        timer->left.items[slot] = *call;
    } else {
        id_map_put(&timer->left_by_cfa, call->cfa, (uint32_t)timer->left.count);
        vec_push(&timer->left, *call);
    }
    end_innermost(timer, CALL_ABANDONED, log);
}

static bool ends_call(const struct timed_hit *hit)
{
    return hit->exit == SITE_RETURNS || hit->exit == SITE_LEAVES;
}

static bool runs_in(const struct timed_hit *hit, const struct open_call *call)
{
    return hit->cfa == call->cfa && (call->has_tail_called || call->probe == hit->site->probe);
}

static bool stack_passes_through(const struct timed_hit *hit, uint32_t callers)
{
    uint32_t stack = hit->stacks->nodes.items[hit->stack].caller;
    while (stack > callers)
        stack = hit->stacks->nodes.items[stack].caller;
    return stack == callers;
}

/* Whether a new call in the same frame can be the end of a chain of tail calls. */
static bool continues_tail_call(const struct thread_timer *timer, const struct timed_hit *hit)
{
    return hit->cfa == timer->loop_cfa || (vec_last(&timer->open)->has_tail_called &&
                                           vec_last(&timer->open)->probe != hit->site->probe);
}

static bool has_left_innermost(const struct thread_timer *timer, const struct timed_hit *hit)
{
    const struct open_call *call = vec_last(&timer->open);
    if (hit->exit == SITE_CATCHES)
        return false;
    if (hit->cfa != call->cfa)
        return hit->cfa > call->cfa ||
               (call->is_in_doubt && hit->stack != NO_ID && call->callers != NO_ID &&
                !stack_passes_through(hit, call->callers));
    if (hit->enters)
        return !continues_tail_call(timer, hit);
    return ends_call(hit) && !runs_in(hit, call);
}

static bool is_outermost(const struct thread_timer *timer, const struct timed_hit *hit)
{
    if (hit->is_within_own_function)
        return false;
    /* A whole stack shows every open call but those that have made a tail call. */
    vec_foreach (call, &timer->open)
        if (call->probe == hit->site->probe && (hit->stack == NO_ID || call->has_tail_called))
            return false;
    return true;
}

static struct entered_call enter(struct thread_timer *timer, const struct timed_hit *hit,
                                 struct probe_log *log)
{
    const struct entered_call entered = {(uint32_t)log->calls.count, is_outermost(timer, hit)};
    vec_push(&log->calls, (struct probed_call){.ending = CALL_UNFINISHED});
    vec_push(&timer->open,
             (struct open_call){.call = entered.call,
                                .probe = hit->site->probe,
                                .callers = hit->stack == NO_ID
                                               ? NO_ID
                                               : hit->stacks->nodes.items[hit->stack].caller,
                                .cfa = hit->cfa,
                                .at_start = timer->clocks});
    return entered;
}

static void finish_calls(struct thread_timer *timer, const struct timed_hit *hit,
                         struct probe_log *log)
{
    const enum call_ending ending = hit->exit == SITE_RETURNS ? CALL_RETURNED : CALL_JUMPED_AWAY;
    const uint32_t slot = id_map_get(&timer->left_by_cfa, hit->cfa);
    if (timer->open.count && runs_in(hit, vec_last(&timer->open))) {
        while (timer->open.count && vec_last(&timer->open)->cfa == hit->cfa)
            end_innermost(timer, ending, log);
    } else if (slot < timer->left.count && runs_in(hit, &timer->left.items[slot])) {
        end_call(timer, &timer->left.items[slot], ending, log);
        timer->left.items[slot].cfa = 0;
    }
}

static void apply_exit(struct thread_timer *timer, const struct timed_hit *hit,
                       struct probe_log *log)
{
    timer->loop_cfa = hit->exit == SITE_LOOPS ? hit->cfa : 0;
    if (ends_call(hit))
        finish_calls(timer, hit, log);
    else if (hit->exit == SITE_HANDS_OVER && timer->open.count &&
             runs_in(hit, vec_last(&timer->open)))
        vec_last(&timer->open)->has_tail_called = true;
    while (hit->exit == SITE_CATCHES && timer->open.count &&
           vec_last(&timer->open)->cfa <= hit->cfa)
        end_innermost(timer, CALL_THREW, log);
    for (size_t i = timer->open.count;
         hit->exit == SITE_SWITCHES && i && !timer->open.items[i - 1].is_in_doubt; i--)
        timer->open.items[i - 1].is_in_doubt = true;
}

struct entered_call timer_hit(struct thread_timer *timer, const struct timed_hit *hit,
                              struct probe_log *log)
{
    const struct gap gap = take_gap(timer, hit->time, log);
    timer->last_cost_ns = hit->cost_ns;
    while (timer->open.count && has_left_innermost(timer, hit))
        leave_innermost(timer, log);
    advance(timer, gap, log);
    struct entered_call entered = {NO_ID, false};
    if (hit->enters && hit->cfa != timer->loop_cfa)
        entered = enter(timer, hit, log);
    apply_exit(timer, hit, log);
    return entered;
}

void timer_finish(struct thread_timer *timer, uint64_t time, struct probe_log *log)
{
    while (timer->open.count && vec_last(&timer->open)->is_in_doubt)
        end_innermost(timer, CALL_ABANDONED, log);
    advance(timer, take_gap(timer, time, log), log);
    while (timer->open.count)
        end_innermost(timer, CALL_UNFINISHED, log);
    vec_free(&timer->open);
    vec_free(&timer->left);
    id_map_free(&timer->left_by_cfa);
    *timer = (struct thread_timer){0};
}
