#include "sampler/events/brisk_clock.h"

#include "formats/perf/sample.h"

enum {
    NS_PER_MS = 1000000,
    FEWEST_LIVES = 4,
    MAX_DUMP_SIZE = 16384, /* as the rings were sized for the usual rate */
    /* On average a thread's last half period goes unseen, so these are losses of 1/8 and 1/20. */
    PERIODS_PER_LIFE_TO_START = 4,
    PERIODS_PER_LIFE_TO_STOP = 10,
    DECISION_PERIODS = 20, /* of CPU time, after which it decides with fewer */
};

static const struct perf_event_attr *usual_attr(const struct brisk_clock *clock)
{
    return &clock->usual->events->items[0].attr;
}

void brisk_clock_open(struct brisk_clock *clock, const struct counter_set *usual, int32_t pid)
{
    const struct event *first = usual->events->items;
    const struct perf_event_attr *attr = &first->attr;
    if (attr->type != PERF_TYPE_SOFTWARE || attr->config > PERF_COUNT_SW_TASK_CLOCK ||
        !attr->freq || first->group_size || attr->sample_freq >= BRISK_FREQUENCY_HZ)
        return;
    struct event event = {.name = xstrdup(first->name), .attr = *attr, .cpus = first->cpus};
    vec_detach(&event.cpus);
    event.attr.sample_freq = BRISK_FREQUENCY_HZ;
    event.attr.sample_stack_user = MIN_OF(attr->sample_stack_user, MAX_DUMP_SIZE);
    event.attr.mmap = event.attr.mmap2 = event.attr.mmap_data = event.attr.build_id = false;
    event.attr.comm = event.attr.comm_exec = event.attr.task = event.attr.enable_on_exec = false;
    *clock = (struct brisk_clock){
        .usual = usual,
        .counters = {.support = usual->support, .events = &clock->events, .rings = usual->rings},
        .is_alert = true};
    vec_push(&clock->events, event);
    struct error unused;
    if (!counter_set_open_thread(&clock->counters, pid, pid, &unused))
        brisk_clock_close(clock);
}

void brisk_clock_close(struct brisk_clock *clock)
{
    counter_set_close(&clock->counters);
    event_list_free(&clock->events);
    clock->usual = NULL;
    clock->is_alert = false;
}

static uint64_t usual_period_ns(const struct brisk_clock *clock)
{
    return NS_PER_SECOND / usual_attr(clock)->sample_freq;
}

static bool is_of_usual_clock(const struct brisk_clock *clock, uint64_t id)
{
    vec_foreach (counter, &clock->usual->counters)
        if (counter->id == id)
            return counter->event_index == 0;
    return false;
}

static bool is_replaced(const struct brisk_clock *clock, struct bytes record)
{
    const struct perf_event_attr *attr = usual_attr(clock);
    struct perf_sample sample;
    return clock->has_been_on && perf_record_header(record).type == PERF_RECORD_SAMPLE &&
           (!(attr->sample_type & PERF_SAMPLE_IDENTIFIER) ||
            is_of_usual_clock(clock, bytes_u64_at(record, 1))) &&
           perf_sample_parse(attr, record, &sample) && sample.period == usual_period_ns(clock) &&
           sample.id.time >= clock->on_since && sample.id.time < clock->off_since;
}

static void turn(struct brisk_clock *clock, bool is_on)
{
    if (is_on == (clock->off_since == UINT64_MAX))
        return;
    (is_on ? counter_set_enable : counter_set_disable)(&clock->counters);
    const uint64_t now = monotonic_ns();
    clock->on_since = is_on ? now : clock->on_since;
    clock->off_since = is_on ? UINT64_MAX : now;
    clock->has_been_on = true;
}

/* Reading the clock interrupts the target, so it is done only while threads come and go. */
static void decide(struct brisk_clock *clock)
{
    const bool is_on = clock->off_since == UINT64_MAX;
    const uint64_t now = monotonic_ns();
    /* A pool of threads starts all at once and ends all at once, and is not short-lived. */
    const uint64_t lives = MIN_OF(clock->forks, clock->exits);
    if ((!is_on && !clock->forks && !clock->exits) ||
        now - clock->decided_at < BRISK_VISIT_INTERVAL_MS * NS_PER_MS / 2)
        return;
    clock->decided_at = now;
    const uint64_t cpu_ns = counter_set_read(clock->usual, 0).count;
    const uint64_t periods = (cpu_ns - clock->cpu_ns_then) / usual_period_ns(clock);
    if (lives < FEWEST_LIVES && periods < DECISION_PERIODS)
        return;
    turn(clock, periods < lives * (is_on ? PERIODS_PER_LIFE_TO_STOP : PERIODS_PER_LIFE_TO_START));
    clock->cpu_ns_then = cpu_ns;
    clock->forks = clock->exits = 0;
}

void brisk_clock_visit(struct brisk_clock *clock, bool is_allowed, byte_buffer *round, size_t start)
{
    if (!clock->usual)
        return;
    size_t end = start;
    clock->is_alert = false;
    struct cursor cursor = cursor_at(buffer_bytes(round), start);
    for (struct bytes record; (record = perf_record_next(&cursor)).size;) {
        const uint32_t type = perf_record_header(record).type;
        clock->forks += type == PERF_RECORD_FORK;
        clock->exits += type == PERF_RECORD_EXIT;
        clock->is_alert |= type == PERF_RECORD_EXIT || type == PERF_RECORD_FORK;
        if (is_replaced(clock, record))
            continue;
        if (record.data != round->items + end)
            memmove(round->items + end, record.data, record.size);
        end += record.size;
    }
    round->count = end;
    if (is_allowed)
        decide(clock);
    else
        turn(clock, false);
    clock->is_alert = is_allowed && (clock->is_alert || clock->off_since == UINT64_MAX);
}
