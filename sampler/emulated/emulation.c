#include "sampler/emulated/emulation.h"

#include "core/base/file.h"
#include "core/base/search_path.h"
#include "sampler/emulated/collector.h"
#include "sampler/emulated/plugin_image.h"
#include "sampler/emulated/qemu.h"
#include "sampler/emulated/trace_unit.h"
#include "sampler/emulated/trigger.h"
#include "sampler/output/describe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
    /* Full chunks ring the doorbell. This is how soon signals and deaths are noticed. */
    VISIT_INTERVAL_MS = 10,
    COMMAND_INTERVAL_MS = 2,
    PHASE_CHANGE_US = 5000, /* within which a thread that runs notices one */
};

struct emulation {
    struct live_session *live;
    char *path; /* of the program, as exec would get it */
    struct executable executable;
    struct emulator emulator;
    struct qemu_description qemu;
    struct emulator_command command;
    int session_fd;
    struct session *session;

    uint32_t rings; /* of the doorbell, before the last visit */
    bool has_failed;
    struct error failure;
    struct collector collector;
};

static void *create(struct live_session *live)
{
    struct emulation *emulation = xcalloc(1, sizeof *emulation);
    emulation->live = live;
    emulation->session_fd = -1;
    return emulation;
}

/* From here on, threads that still run throw their trace away. */
static void stop_session(struct emulation *emulation)
{
    struct session *session = emulation->session;
    if (session && !atomic_exchange(&session->has_stopped, true))
        pthread_mutex_unlock(&session->recorder_alive);
}

static void destroy(void *state)
{
    struct emulation *emulation = state;
    stop_session(emulation);
    collector_close(&emulation->collector);
    session_unmap(emulation->session);
    close_indirect(&emulation->session_fd);
    emulator_command_free(&emulation->command);
    executable_free(&emulation->executable);
    free(emulation->path);
    free(emulation);
}

/* As execvp does, this gives a file of no known format to the shell. Returns an errno. */
static int resolve_program(struct emulation *emulation)
{
    char *const *argv = emulation->live->options->program;
    emulation->path = find_in_path(argv[0]);
    if (!emulation->path)
        return ENOENT;
    const int failure = executable_resolve(&emulation->executable, emulation->path, argv);
    if (failure != ENOEXEC)
        return failure;
    char shell[] = "/bin/sh";
    word_list words = {0};
    vec_push(&words, shell);
    vec_push(&words, emulation->path);
    while (*argv++)
        vec_push(&words, *argv);
    executable_free(&emulation->executable);
    const int shell_failure = executable_resolve(&emulation->executable, shell, words.items);
    vec_free(&words);
    return shell_failure;
}

/* Lets the exec fail, for the same message and status as without emulation. */
static bool fail_as_exec_does(struct emulation *emulation, struct error *error)
{
    char *const *argv = emulation->live->options->program;
    if (!program_fork(&emulation->live->program, argv, &emulation->live->signals, error) ||
        !program_release(&emulation->live->program, error))
        return false;
    return error_set(error, ERROR_UNSUPPORTED, "'%s' runs, but outside the emulator; try again",
                     argv[0]);
}

static bool fail_without_loader(struct emulation *emulation, struct error *error)
{
    const struct executable *executable = &emulation->executable;
    if (executable->arch == ARCH_HOST)
        return fail_as_exec_does(emulation, error);
    emulation->live->program.status = STATUS_NOT_FOUND;
    return error_set(error, ERROR_SYSTEM,
                     "cannot run '%s': its loader %s is not in %s; install libc6-%s-cross, or "
                     "set QEMU_LD_PREFIX to the folder that holds its libraries",
                     executable->path, executable->loader, emulation->emulator.sysroot,
                     executable->arch == ARCH_ARM64 ? "arm64" : "amd64");
}

static bool choose_emulator(struct emulation *emulation, struct error *error)
{
    const struct executable *executable = &emulation->executable;
    if (resolve_program(emulation) != 0)
        return fail_as_exec_does(emulation, error);
    if (executable->arch == ARCH_OTHER)
        return error_set(error, ERROR_UNSUPPORTED,
                         "cannot emulate '%s': it is not a readable x86-64 or arm64 program; "
                         "record it without --trace",
                         executable->path);
    if (executable->changes_user)
        return error_set(error, ERROR_UNSUPPORTED,
                         "cannot emulate '%s': it is set-user-ID or set-group-ID; run tracer as "
                         "its owner",
                         executable->path);
    return qemu_find(executable, &emulation->emulator, &emulation->qemu, error) &&
           (executable_finds_loader(executable, emulation->emulator.sysroot) ||
            fail_without_loader(emulation, error));
}

static void describe(struct emulation *emulation)
{
    struct perf_metadata *metadata = &emulation->live->metadata;
    struct string_pool *strings = &metadata->strings;
    struct utsname system;
    if (uname(&system) == 0) {
        metadata->hostname = string_pool_intern(strings, system.nodename);
        metadata->os_release = string_pool_intern(strings, system.release);
    }
    metadata->recorder_version = string_pool_intern(strings, "tracer " TRACER_VERSION);
    metadata->emulator = string_pool_intern(strings, emulation->qemu.text);
    metadata->cpus_available = metadata->cpus_online = 1;
    trace_unit_describe(emulation->emulator.arch, metadata);
    describe_program(metadata, emulation->live->options->program);
}

/* QEMU inherits the descriptor, and the plugin closes it before the program starts. */
static bool open_session(struct emulation *emulation, struct error *error)
{
    const int fd = emulation->session_fd = memfd_create("tracer", 0);
    if (fd < 0 || !file_write_all(fd, plugin_image()) ||
        ftruncate(fd, SESSION_FILE_OFFSET + sizeof(struct session)) != 0 ||
        !(emulation->session = session_map(fd))) {
        error_set_errno(error, errno, "cannot share memory with the emulator");
        return error_advise(error, "check 'ulimit -f' and 'ulimit -v'");
    }
    struct session *session = emulation->session;
    life_sign_init(&session->recorder_alive);
    pthread_mutex_lock(&session->recorder_alive);
    snprintf(session->file_path, sizeof session->file_path, "/proc/%d/fd/%d", getpid(), fd);
    session->emulator = emulation->emulator;
    session->attr = emulation->live->metadata.events.items[0].attr;
    return true;
}

static bool wrap_program(void *state, struct launch *launch, struct error *error)
{
    struct emulation *emulation = state;
    if (!choose_emulator(emulation, error))
        return false;
    describe(emulation);
    if (!open_session(emulation, error) ||
        !emulated_trigger_place(&emulation->session->trigger, &emulation->live->options->snapshots,
                                emulation->executable.path, error))
        return false;
    emulation->session->phase = emulation->live->is_paused ? PHASE_IS_PAUSED : 0;
    struct next_program *next = &session_reserve_channel(emulation->session)->next_program;
    executable_announce(&emulation->executable, emulation->path, next);
    next->signal_mask = emulation->live->signals.original_mask;
    emulation->command = emulator_command_create(&emulation->emulator, &emulation->executable,
                                                 launch->environment, emulation->session_fd, 0);
    *launch = (struct launch){emulation->command.argv.items, emulation->command.environment.items};
    return true;
}

/* A failure is kept for stop() to report. */
static void add_mark(struct emulation *emulation, enum extent_mark_kind kind)
{
    const struct perf_sample_id id = {.pid = -1, .tid = -1, .time = session_time()};
    emulation->has_failed =
        emulation->has_failed ||
        !collector_add_mark(&emulation->collector, id, &(struct extent_mark){.kind = kind},
                            &emulation->failure);
}

static bool begin_file(void *state, struct error *error)
{
    struct emulation *emulation = state;
    struct collector *collector = &emulation->collector;
    collector->session = emulation->session;
    collector->metadata = &emulation->live->metadata;
    collector->notices = emulation->live->notices;
    collector->max_size = emulation->live->options->max_size;
    collector->jit = emulation->live->jit;
    const struct record_options *options = emulation->live->options;
    collector->excerpt = excerpt_create(collector->metadata, &options->control, &options->snapshots,
                                        options->max_size);
    if (!collector_open(collector, emulation->live->destination.fd, error))
        return destination_explain_failure(&emulation->live->destination, error);
    add_mark(emulation, EXTENT_STARTED);
    if (!emulation->live->is_paused)
        add_mark(emulation, EXTENT_BEGINS);
    return true;
}

/* An earlier recording stays in place until the program's first instruction. */
static bool await_first_instruction(void *state, struct error *error)
{
    struct emulation *emulation = state;
    struct session *session = emulation->session;
    for (bool is_running = true; !session->channels[0].progress;) {
        if (!is_running) {
            const int status = emulation->live->program.status;
            emulation->live->program.status = status > 128 ? status : 0;
            return error_set(error, ERROR_SYSTEM, "%s ended with status %d before it ran '%s'",
                             emulation->emulator.path, status, emulation->executable.path);
        }
        futex_wait(&session->doorbell, session->doorbell, 1);
        is_running = program_tend(&emulation->live->program);
    }
    return true;
}

static bool begin(void *state, struct error *error)
{
    struct emulation *emulation = state;
    if (destination_commit(&emulation->live->destination, error))
        return true;
    stop_session(emulation);
    return destination_explain_stop(&emulation->live->destination, error);
}

static void await_chunks(void *state, uint64_t longest_ms)
{
    struct emulation *emulation = state;
    const uint64_t interval_ms =
        emulation->live->control.fd >= 0 ? COMMAND_INTERVAL_MS : VISIT_INTERVAL_MS;
    futex_wait(&emulation->session->doorbell, emulation->rings,
               (uint16_t)MIN_OF(longest_ms, interval_ms));
}

static bool must_end(void *state)
{
    const struct emulation *emulation = state;
    const struct emulated_trigger *trigger = &emulation->session->trigger;
    return emulation->has_failed || collector_is_full(&emulation->collector) ||
           (emulation->live->options->snapshots.trigger && trigger->call_time);
}

static bool has_survivors(void *state, uint64_t *progress)
{
    const struct emulation *emulation = state;
    const struct session *session = emulation->session;
    *progress = emulation->collector.totals.trace_bytes;
    bool is_found = session->unborn_children > 0;
    for (uint32_t index = 0; index < MAX_CHANNELS && index < session->channel_count; index++) {
        const struct channel *channel = &session->channels[index];
        if (channel->state == CHANNEL_FREE || channel->pid <= 0)
            continue;
        is_found = is_found || kill(channel->pid, 0) == 0 || errno != ESRCH;
        *progress += channel->progress + channel->position;
    }
    return is_found;
}

static void drain(struct emulation *emulation)
{
    emulation->rings = emulation->session->doorbell;
    emulation->has_failed =
        emulation->has_failed || !collector_drain(&emulation->collector, &emulation->failure);
}

static void collect(void *state, bool takes_snapshot)
{
    struct emulation *emulation = state;
    drain(emulation);
    if (!takes_snapshot)
        return;
    emulation->session->phase += PHASE_STEP;
    usleep(PHASE_CHANGE_US);
    drain(emulation);
    emulation->has_failed =
        emulation->has_failed || !collector_sweep(&emulation->collector, &emulation->failure);
    add_mark(emulation, EXTENT_SNAPSHOT);
}

static void pause_or_resume(void *state)
{
    struct emulation *emulation = state;
    emulation->session->phase +=
        emulation->live->is_paused ? PHASE_STEP + PHASE_IS_PAUSED : PHASE_STEP - PHASE_IS_PAUSED;
    add_mark(emulation, emulation->live->is_paused ? EXTENT_ENDS : EXTENT_BEGINS);
}

static bool mark_trigger(struct emulation *emulation, struct error *error)
{
    const struct emulated_trigger *trigger = &emulation->session->trigger;
    const struct extent_mark mark = {.kind = EXTENT_TRIGGERED,
                                     .function = emulation->live->options->snapshots.trigger,
                                     .call_time = trigger->call_time,
                                     .call_ns = trigger->call_ns};
    if (!mark.function)
        return true;
    if (trigger->lacks_registers)
        notices_add(emulation->live->notices,
                    "this QEMU does not let plugins read registers, so no call could be timed; "
                    "QEMU 9.0 and later do");
    emulation->collector.totals.trigger =
        (struct trigger_account){mark.call_time != 0, trigger->longest_ns};
    const struct perf_sample_id id = {
        .pid = trigger->pid, .tid = trigger->tid, .time = mark.call_time + mark.call_ns};
    return !mark.call_time || collector_add_mark(&emulation->collector, id, &mark, error);
}

static bool stop(void *state, struct error *error)
{
    struct emulation *emulation = state;
    emulation->has_failed = emulation->has_failed ||
                            !collector_end_traces(&emulation->collector, &emulation->failure) ||
                            !mark_trigger(emulation, &emulation->failure);
    stop_session(emulation);
    add_mark(emulation, EXTENT_ENDS);
    if (keeps_only_latest(&emulation->live->options->snapshots))
        add_mark(emulation, EXTENT_SNAPSHOT);
    if (emulation->has_failed)
        *error = emulation->failure;
    return !emulation->has_failed;
}

static bool finish(void *state, struct record_totals *totals, struct error *error)
{
    struct collector *collector = &((struct emulation *)state)->collector;
    const bool is_full = collector_is_full(collector);
    if (!collector_finish(collector, error))
        return false;
    *totals = collector->totals;
    totals->reached_max_size = is_full;
    return true;
}

const struct live_source emulation_source = {
    .records_generated_code = true,
    .create = create,
    .wrap_program = wrap_program,
    .open = begin_file,
    .await_program = await_first_instruction,
    .begin = begin,
    .wait = await_chunks,
    .must_end = must_end,
    .has_survivors = has_survivors,
    .collect = collect,
    .pause_or_resume = pause_or_resume,
    .stop = stop,
    .finish = finish,
    .destroy = destroy,
};
