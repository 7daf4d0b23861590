#include "sampler/stat/run.h"

#include "sampler/events/counters.h"
#include "sampler/region/control.h"
#include "sampler/target/process.h"
#include "sampler/target/program.h"

#include <errno.h>
#include <sys/resource.h>

enum {
    NS_PER_US = 1000,
    NS_PER_MS = 1000000,
    CHECK_INTERVAL_MS = 20, /* nothing announces the end of a process that is not a child */
};

struct session {
    struct kernel *kernel;
    const struct stat_options *options;
    struct count_table *table;
    struct notices *notices;

    struct pmu_table pmus;
    struct event_support support;
    struct ring_set places;
    struct counter_set counters;
    struct signal_watch signals;
    struct program program;
    u32_vec pids;
    struct control control;
    uint64_t counting_since; /* zero during a pause */
    uint64_t counted_ns;     /* in this run, before that */
    bool has_paused;
    bool is_over; /* no further run is wanted */
};

/* In the order in which the kernel gives them. */
struct reading {
    uint64_t value;
    uint64_t enabled_ns;
    uint64_t running_ns;
};

static bool counts_program(const struct session *session)
{
    return !session->options->is_system_wide && session->pids.count == 0;
}

static bool prepare(struct session *session, struct error *error)
{
    const struct stat_options *options = session->options;
    pmu_table_read(&session->pmus, session->kernel);
    CLEANUP(event_list_free) event_list events = {0};
    if (!control_open(&session->control, &options->control, session->notices, error) ||
        !count_events_parse(&events, &session->pmus, &options->event_lists, options->detail,
                            error) ||
        !event_support_probe(&session->support, &session->pmus, options->is_system_wide, error) ||
        !count_table_plan(session->table, &session->support, &events, session->notices, error) ||
        !process_find_all(session->kernel, &options->pids, &session->pids, error))
        return false;
    session->support.only_threads = options->takes_only_threads ? &options->pids : NULL;
    ring_set_without_buffers(&session->places, &session->pmus);
    vec_foreach (event, &session->table->events)
        event->attr.enable_on_exec =
            counts_program(session) && !event->is_group_member && !options->control.starts_paused;
    return signal_watch_open(&session->signals, error);
}

static bool open_counters(struct session *session, struct error *error)
{
    struct counter_set *counters = &session->counters;
    if (counts_program(session))
        return counter_set_open_thread(counters, session->program.pid, session->program.pid, error);

    /* The program of the next run should not inherit a raised limit. */
    struct rlimit usual;
    getrlimit(RLIMIT_NOFILE, &usual);
    session->kernel->raise_limit(session->kernel, RLIMIT_NOFILE);
    const bool opened = session->options->is_system_wide
                            ? counter_set_open_thread(counters, TID_ALL, TID_ALL, error)
                            : counter_set_attach(counters, &session->pids, session->notices, error);
    if (session->options->repeats > 1)
        setrlimit(RLIMIT_NOFILE, &usual);
    return opened;
}

static bool target_runs_on(struct session *session)
{
    if (session->options->program) {
        const bool is_running = program_tend(&session->program);
        session->is_over |= session->program.was_asked_to_stop;
        return is_running;
    }
    session->is_over |= signal_watch_asks_to_stop(&session->signals);
    session->is_over |=
        session->pids.count && !process_any_is_running(session->kernel, &session->pids);
    return !session->is_over;
}

static void set_paused(struct session *session, bool is_paused)
{
    if (is_paused == !session->counting_since)
        return;
    if (is_paused) {
        counter_set_disable(&session->counters);
        session->counted_ns += monotonic_ns() - session->counting_since;
    }
    session->counting_since = is_paused ? 0 : monotonic_ns();
    if (!is_paused)
        counter_set_enable(&session->counters);
}

/* False if one asks to stop. */
static bool obey_commands(struct session *session)
{
    bool goes_on = true;
    control_receive(&session->control);
    for (enum control_command command; (command = control_next(&session->control));) {
        if (command == CONTROL_PAUSE || command == CONTROL_RESUME)
            set_paused(session, command == CONTROL_PAUSE);
        session->has_paused |= command == CONTROL_PAUSE;
        goes_on &= command != CONTROL_STOP;
    }
    session->is_over |= !goes_on;
    return goes_on;
}

static void wait_for_end(struct session *session, uint64_t start_ns)
{
    const uint64_t duration_ns = session->options->duration_ns ?: UINT64_MAX;
    for (uint64_t passed_ns; obey_commands(session) && target_runs_on(session) &&
                             (passed_ns = monotonic_ns() - start_ns) < duration_ns;) {
        const uint64_t idle_ms = control_idle_ms(&session->control);
        const uint64_t left_ms = MIN_OF((duration_ns - passed_ns) / NS_PER_MS + 1, idle_ms);
        /* Waking up for nothing could take the program's CPU. */
        const uint64_t most_ms = session->options->program ? INT32_MAX : CHECK_INTERVAL_MS;
        struct pollfd fds[] = {{.fd = session->signals.fd, .events = POLLIN},
                               {.fd = session->control.fd, .events = POLLIN}};
        session->kernel->poll(session->kernel, fds, ARRAY_COUNT(fds),
                              (int)MIN_OF(left_ms, most_ms));
    }
}

static uint64_t scaled_up(struct reading reading)
{
    if (reading.running_ns == 0 || reading.running_ns >= reading.enabled_ns)
        return reading.value;
    return (uint64_t)((unsigned __int128)reading.value * reading.enabled_ns / reading.running_ns);
}

/* Sums the counters of one event, and adds each one's own estimate to `estimate`. */
static bool read_event(const struct session *session, size_t event_index, struct reading *sum,
                       uint64_t *estimate, struct error *error)
{
    vec_foreach (counter, &session->counters.counters) {
        if (counter->event_index != event_index)
            continue;
        struct reading reading;
        const int64_t got =
            session->kernel->read(session->kernel, counter->fd, &reading, sizeof reading);
        if (got != sizeof reading)
            return error_set_errno(error, got < 0 ? (int)-got : EIO, "cannot read the event '%s'",
                                   session->table->events.items[event_index].name);
        sum->value += reading.value;
        sum->enabled_ns += reading.enabled_ns;
        sum->running_ns += reading.running_ns;
        *estimate += scaled_up(reading);
    }
    return true;
}

/*
 * On a hybrid CPU, a thread's event is enabled all the time but runs only on its own kind of core.
 * That is not multiplexing: the counters of a row share one enabled time, and fill it together.
 */
static bool read_row(const struct session *session, size_t row_index, struct error *error)
{
    struct count_table *table = session->table;
    const bool is_by_cpu = session->options->is_system_wide;
    struct reading total = {0};
    uint64_t estimate_by_cpu = 0;
    size_t versions = 0;
    for (size_t i = 0; i < table->events.count; i++) {
        if (table->row_of_event.items[i] != row_index)
            continue;
        struct reading sum = {0};
        if (!read_event(session, i, &sum, &estimate_by_cpu, error))
            return false;
        versions++;
        total.value += sum.value;
        total.running_ns += sum.running_ns;
        total.enabled_ns = is_by_cpu ? total.enabled_ns + sum.enabled_ns
                                     : MAX_OF(total.enabled_ns,
                                              sum.enabled_ns / table->events.items[i].cpus.count);
    }
    /* They are enabled one after the other, so their times never add up exactly. */
    if (!is_by_cpu && versions > 1 && total.running_ns >= total.enabled_ns - total.enabled_ns / 100)
        total.enabled_ns = total.running_ns;
    struct count_row *row = &table->rows.items[row_index];
    if (is_by_cpu)
        row->only_on = NULL;
    row->raw += total.value;
    row->enabled_ns += total.enabled_ns;
    row->running_ns += MIN_OF(total.running_ns, total.enabled_ns);
    /* Without enabled time the target slept throughout, and zero is the truth. */
    if (total.running_ns || !total.enabled_ns)
        vec_push(&row->values, is_by_cpu      ? estimate_by_cpu
                               : row->only_on ? total.value
                                              : scaled_up(total));
    return true;
}

static uint64_t ns_between(struct timeval before, struct timeval after)
{
    return (uint64_t)((after.tv_sec - before.tv_sec) * (int64_t)NS_PER_SECOND +
                      (after.tv_usec - before.tv_usec) * NS_PER_US);
}

static bool run_once(struct session *session, int *status, struct error *error)
{
    struct count_table *table = session->table;
    char *const *argv = session->options->program;
    if ((argv && !program_fork(&session->program, argv, &session->signals, error)) ||
        !open_counters(session, error))
        return false;
    struct rusage before, after;
    getrusage(RUSAGE_CHILDREN, &before);
    const bool starts_paused = session->options->control.starts_paused;
    if (!counts_program(session) && !starts_paused)
        counter_set_enable(&session->counters);
    const uint64_t start_ns = monotonic_ns();
    session->counting_since = starts_paused ? 0 : start_ns;
    session->counted_ns = 0;
    session->has_paused |= starts_paused;
    control_start(&session->control);
    if (argv && !program_release(&session->program, error)) {
        *status = session->program.status;
        return false;
    }
    wait_for_end(session, start_ns);
    set_paused(session, true);
    vec_push(&table->elapsed_ns, session->counted_ns);
    if (!session->counted_ns)
        notices_add(session->notices, "counting was paused from start to end");

    /* A program that the duration cuts short has not failed. */
    *status = session->program.state == PROGRAM_ENDED ? session->program.status : 0;
    program_terminate(&session->program);
    if (counts_program(session)) {
        getrusage(RUSAGE_CHILDREN, &after);
        vec_push(&table->user_ns, ns_between(before.ru_utime, after.ru_utime));
        vec_push(&table->system_ns, ns_between(before.ru_stime, after.ru_stime));
    }
    for (size_t i = 0; i < table->rows.count; i++)
        if (table->rows.items[i].state == COUNT_OK && !read_row(session, i, error))
            return false;
    counter_set_close(&session->counters);
    return true;
}

static void review(struct session *session, uint64_t runs_wanted)
{
    const size_t runs = session->table->elapsed_ns.count;
    /* The kernel tells these only of a whole run. */
    if (session->has_paused)
        session->table->user_ns.count = session->table->system_ns.count = 0;
    if (runs < runs_wanted)
        notices_add(session->notices, "stopped after run %zu of %zu, which %s", runs,
                    (size_t)runs_wanted, session->is_over ? "was cut short" : "failed");
    vec_foreach (row, &session->table->rows) {
        if (row->state != COUNT_OK || row->values.count)
            continue;
        row->state = COUNT_NOT_COUNTED;
        if (!row->only_on)
            notices_add(session->notices,
                        "some events never got a counter; count fewer at once, for longer, or in "
                        "smaller groups (the NMI watchdog may hold one counter)");
    }
}

bool stat_run(struct kernel *kernel, const struct stat_options *options, struct count_table *table,
              int *status, struct notices *notices, struct error *error)
{
    struct session session = {
        .kernel = kernel,
        .options = options,
        .table = table,
        .notices = notices,
        .counters = {.support = &session.support,
                     .events = &table->events,
                     .rings = &session.places},
        .signals.fd = -1,
        .control = NO_CONTROL,
    };
    *status = 0;
    const uint64_t runs = MAX_OF(options->repeats, 1);
    bool succeeded = prepare(&session, error);
    while (succeeded && !session.is_over && *status == 0 && table->elapsed_ns.count < runs)
        succeeded = run_once(&session, status, error);
    if (succeeded)
        review(&session, runs);

    program_cancel(&session.program);
    counter_set_close(&session.counters);
    ring_set_close(&session.places);
    signal_watch_close(&session.signals);
    control_close(&session.control);
    vec_free(&session.pids);
    pmu_table_free(&session.pmus);
    return succeeded;
}
