#include "sampler/recorder.h"

#include "sampler/emulated/emulation.h"
#include "sampler/live/perf_events.h"
#include "sampler/target/process.h"
#include "sampler/target/survivors.h"

#include <unistd.h>

enum {
    NS_PER_MS = 1000000
};

struct recorder {
    struct live_session session;
    const struct live_source *source;
    void *state; /* the source's */

    struct runtime_switches switches;
    struct survivors survivors;
    uint64_t deadline_ns;
    bool reached_deadline;
    bool was_ever_running; /* as opposed to paused */
};

struct recorder *recorder_create(struct kernel *kernel, const struct record_options *options,
                                 struct notices *notices)
{
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){
        .session = {.kernel = kernel,
                    .options = options,
                    .notices = notices,
                    .signals.fd = -1,
                    .snapshot_signal_fd = -1,
                    .control = NO_CONTROL,
                    .is_paused = options->control.starts_paused,
                    .destination.fd = -1},
        .source = options->trace == TRACE_EMULATED ? &emulation_source : &perf_events_source,
        .survivors = {.program = &recorder->session.program,
                      .notices = notices,
                      .may_rest = options->duration_ns != 0},
    };
    recorder->state = recorder->source->create(&recorder->session);
    return recorder;
}

void recorder_destroy(struct recorder *recorder)
{
    struct live_session *session = &recorder->session;
    program_cancel(&session->program);
    recorder->source->destroy(recorder->state);
    jit_watch_destroy(session->jit);
    runtime_switches_free(&recorder->switches);
    perf_metadata_free(&session->metadata);
    destination_close(&session->destination);
    control_close(&session->control);
    extra_signal_close(session->snapshot_signal_fd);
    signal_watch_close(&session->signals);
    vec_free(&session->pids);
    free(recorder);
}

static bool fork_program(struct recorder *recorder, struct error *error)
{
    struct live_session *session = &recorder->session;
    const struct record_options *options = session->options;
    const struct live_source *source = recorder->source;
    runtime_switches_choose(&recorder->switches, &options->runtimes, options->program,
                            options->trace != TRACE_NONE && !source->records_generated_code,
                            session->notices);
    struct launch launch = {runtime_switches_command(&recorder->switches, options->program),
                            runtime_switches_environment(&recorder->switches)};
    if (source->wrap_program && !source->wrap_program(recorder->state, &launch, error))
        return false;
    char **own_environment = environ;
    environ = launch.environment;
    const bool has_forked = program_fork(&session->program, launch.argv, &session->signals, error);
    environ = own_environment;
    return has_forked;
}

static bool open_source(struct recorder *recorder, struct error *error)
{
    struct live_session *session = &recorder->session;
    const struct record_options *options = session->options;
    struct perf_metadata *metadata = &session->metadata;
    if (!destination_open(&session->destination, options->output_path, error))
        return false;
    if (keeps_only_latest(&options->snapshots)) {
        session->snapshot_signal_fd = extra_signal_open(&session->signals, SIGUSR2, error);
        if (session->snapshot_signal_fd < 0)
            return false;
    }
    for (char *const *word = options->command_line; word && *word; word++)
        vec_push(&metadata->command_line, string_pool_intern(&metadata->strings, *word));
    session->jit =
        jit_watch_create(known_recorders, &recorder->switches, metadata, session->notices);
    if (options->trace != TRACE_NONE)
        jit_watch_expect_trace(session->jit);
    return recorder->source->open(recorder->state, error);
}

static bool release_program(struct recorder *recorder, struct error *error)
{
    const struct live_source *source = recorder->source;
    struct program *program = &recorder->session.program;
    if (program_release(program, error))
        return !source->await_program || source->await_program(recorder->state, error);
    if (source->wrap_program && program->status == STATUS_CANNOT_RUN)
        program->status = 0; /* the failure is tracer's own */
    return false;
}

bool recorder_start(struct recorder *recorder, struct error *error)
{
    struct live_session *session = &recorder->session;
    const struct record_options *options = session->options;
    if (!control_open(&session->control, &options->control, session->notices, error) ||
        (recorder->source->plan && !recorder->source->plan(recorder->state, error)) ||
        !signal_watch_open(&session->signals, error))
        return false;
    /* Before the source raises any limit, as the program would inherit it. */
    if (options->program && !fork_program(recorder, error))
        return false;
    if (!open_source(recorder, error) || (options->program && !release_program(recorder, error)))
        return false;
    recorder->deadline_ns = deadline_after(options->duration_ns);
    recorder->was_ever_running = !session->is_paused;
    control_start(&session->control);
    return true;
}

static bool follows_survivors(struct recorder *recorder)
{
    uint64_t progress = 0;
    return records_program(recorder->session.options) && monotonic_ns() < recorder->deadline_ns &&
           recorder->source->has_survivors(recorder->state, &progress) &&
           survivors_are_followed(&recorder->survivors, progress);
}

static bool should_continue(struct recorder *recorder)
{
    struct live_session *session = &recorder->session;
    if (recorder->source->must_end(recorder->state))
        return false;
    if (session->options->program) {
        if (!program_tend(&session->program))
            return follows_survivors(recorder);
    } else if (signal_watch_asks_to_stop(&session->signals) ||
               (session->pids.count && !process_any_is_running(session->kernel, &session->pids))) {
        return false;
    }
    recorder->reached_deadline = monotonic_ns() >= recorder->deadline_ns;
    return !recorder->reached_deadline;
}

static uint64_t time_left_ms(const struct recorder *recorder)
{
    const uint64_t now_ns = monotonic_ns();
    const uint64_t idle_ms = control_idle_ms(&recorder->session.control);
    const uint64_t left_ms = (MAX_OF(recorder->deadline_ns, now_ns) - now_ns) / NS_PER_MS + 1;
    return MIN_OF(left_ms, idle_ms);
}

/* A program may take long to end after Ctrl-C, and overwrite what the user wanted to see. */
static bool take_snapshot_request(struct live_session *session)
{
    if (session->snapshot_signal_fd < 0)
        return false;
    const bool was_interrupted = session->program.was_asked_to_stop;
    session->program.was_asked_to_stop = false;
    return extra_signal_take(session->snapshot_signal_fd) || was_interrupted;
}

static void set_paused(struct recorder *recorder, bool is_paused)
{
    struct live_session *session = &recorder->session;
    if (session->is_paused == is_paused)
        return;
    session->is_paused = is_paused;
    recorder->was_ever_running = true;
    recorder->source->pause_or_resume(recorder->state);
}

/* As in perf, "stop" ends the program too: the time is up. */
static void obey_commands(struct recorder *recorder)
{
    struct live_session *session = &recorder->session;
    control_receive(&session->control);
    for (enum control_command command; (command = control_next(&session->control));) {
        if (command == CONTROL_PAUSE || command == CONTROL_RESUME)
            set_paused(recorder, command == CONTROL_PAUSE);
        else if (command == CONTROL_STOP)
            recorder->deadline_ns = monotonic_ns();
        else if (command == CONTROL_SNAPSHOT && keeps_only_latest(&session->options->snapshots))
            recorder->source->collect(recorder->state, true);
        else if (command == CONTROL_SNAPSHOT)
            notices_add(session->notices, "--control: 'snapshot' does nothing without --snapshot");
    }
}

static void collect_until_end(struct recorder *recorder)
{
    for (bool goes_on = should_continue(recorder); goes_on;) {
        recorder->source->wait(recorder->state, time_left_ms(recorder));
        obey_commands(recorder);
        goes_on = should_continue(recorder);
        if (goes_on)
            recorder->source->collect(recorder->state, take_snapshot_request(&recorder->session));
    }
}

bool recorder_run(struct recorder *recorder, struct record_totals *totals, struct error *error)
{
    struct live_session *session = &recorder->session;
    const struct live_source *source = recorder->source;
    if (!source->begin(recorder->state, error))
        return false;
    collect_until_end(recorder);
    if (!source->stop(recorder->state, error))
        return destination_explain_stop(&session->destination, error);
    if (!recorder->was_ever_running)
        notices_add(session->notices, "the recording was paused from start to end");
    /* A runtime may write its names only as it exits. */
    if (recorder->reached_deadline && jit_watch_is_busy(session->jit))
        program_terminate(&session->program);
    return source->finish(recorder->state, totals, error) ||
           destination_explain_stop(&session->destination, error);
}

int recorder_end_program(struct recorder *recorder)
{
    return program_conclude(&recorder->session.program, recorder->reached_deadline,
                            recorder->deadline_ns);
}

bool recorder_discards_output(const struct recorder *recorder)
{
    return recorder->session.destination.is_discarded;
}
