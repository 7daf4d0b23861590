#include "sampler/probes/calibration.h"

#include "formats/perf/sideband.h"

#include <link.h>
#include <math.h>
#include <unistd.h>

static const char OWN_PROGRAM[] = "/proc/self/exe";

enum {
    BATCHES = 8,
    ROUNDS = 32,
    /* The program's hits are interrupted too, but by this factor the thread was preempted. */
    PREEMPTED_FACTOR = 8,
};

/* The hits of a round, in the order of a usual call where they can be. */
enum round_hit {
    HIT_SHALLOW,
    HIT_STEPPED,
    HIT_EMULATED,
    HIT_DEEP,
    ROUND_HITS,
};

/* Each starts with the instruction that takes the probe. They are hidden because arm64's linker
   would give all three one slot in the GOT, and so one address. */
#pragma GCC visibility push(hidden)
void calibration_counted(void);
void calibration_stepped(void);
void calibration_emulated(void);
#pragma GCC visibility pop

#define FUNCTION(name, code)                                                       \
    ".pushsection .text\n.balign 16\n.type " #name ", %function\n" #name ": " code \
    "\n.size " #name ", . - " #name "\n.popsection\n"

#if defined(__aarch64__)
__asm__(FUNCTION(calibration_counted, "b 1f; 1: ret") FUNCTION(calibration_emulated, "ret")
            FUNCTION(calibration_stepped, "mov x9, x10; ret"));
#else
__asm__(FUNCTION(calibration_counted, "push %rbx; pop %rbx; ret")
            FUNCTION(calibration_emulated, "push %rbx; pop %rbx; ret")
                FUNCTION(calibration_stepped, "ret"));
#endif

/* Turns a runtime address in the program, which is the first object, into a file offset. */
static int to_file_offset(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    uint64_t *address = context;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        const uint64_t into = *address - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
            *address = segment->p_offset + into;
            break;
        }
    }
    return 1;
}

static void add_site(struct probe_plan *plan, void (*function)(void), uint8_t flags)
{
    uint64_t address = (uintptr_t)function;
    dl_iterate_phdr(to_file_offset, &address);
    AUTO_FREE char *real_path = plan->breakpoint_slots ? realpath(OWN_PROGRAM, NULL) : NULL;
    probe_plan_add_site(plan, (struct probe_site){.path = real_path ?: OWN_PROGRAM, .flags = flags},
                        address);
}

/* Only this thread runs the functions, and it has no other breakpoints. */
static bool set_breakpoints(struct calibration *calibration, struct probe_rings *rings,
                            struct notices *notices, struct error *error)
{
    struct site_breakpoints *breakpoints = &calibration->breakpoints;
    site_breakpoints_open(breakpoints, &calibration->plan, &calibration->events, rings, notices);
    armer_attach(&breakpoints->armer, getpid());
    return breakpoints->armer.armed.count ||
           error_set(error, ERROR_UNSUPPORTED, "there are too few breakpoints to measure it");
}

bool calibration_open(struct calibration *calibration, const struct probe_plan *model_plan,
                      const struct probe_events *model, struct probe_rings *rings,
                      struct notices *notices, struct error *error)
{
    struct probe_plan *plan = &calibration->plan;
    plan->arch = ARCH_HOST;
    plan->breakpoint_slots = model_plan->breakpoint_slots;
    plan->has_backtrace_slots = model_plan->has_backtrace_slots;
    plan->definitions.allocation_rate = 1;
    probe_plan_name(plan, PROBE_FUNCTION, "entry");
    add_site(plan, calibration_counted, SITE_COUNTS);
    add_site(plan, calibration_stepped, 0);
    add_site(plan, calibration_emulated, 0);

    struct probe_events *events = &calibration->events;
    *events = (struct probe_events){.support = model->support,
                                    .sampling = model->sampling,
                                    .tracefs = model->tracefs,
                                    .name_prefix = "calibration"};
    if (!probe_events_define(events, plan, rings, error))
        return false;
    vec_foreach (event, &events->hits)
        event->attr.inherit = false;
    vec_foreach (event, &events->backtraces)
        event->attr.inherit = false;
    if (!counter_set_open_thread(&events->hit_counters, TID_SELF, TID_SELF, error) ||
        !counter_set_open_thread(&events->backtrace_counters, TID_SELF, TID_SELF, error) ||
        (plan->breakpoint_slots && !set_breakpoints(calibration, rings, notices, error)))
        return false;
    probe_drain_init(&calibration->drain, rings, events, &plan->definitions,
                     plan->breakpoint_slots ? &calibration->breakpoints : NULL);
    return true;
}

void calibration_close(struct calibration *calibration)
{
    probe_drain_free(&calibration->drain);
    site_breakpoints_close(&calibration->breakpoints);
    probe_events_close(&calibration->events);
    probe_plan_free(&calibration->plan);
    vec_free(&calibration->batches);
}

/* Under enough stack to fill any dump. */
__attribute__((noinline, no_sanitize("address"))) static void hit_deep(bool touches_stack)
{
    volatile uint8_t stack[MAX_STACK_DUMP_SIZE];
    for (size_t i = 0; touches_stack && i < sizeof stack; i += KIB)
        stack[i] = 0;
    calibration_counted();
    stack[0] = 0;
}

static void run_batch(void)
{
    hit_deep(true);
    for (int round = 0; round < ROUNDS; round++) {
        calibration_counted();
        calibration_stepped();
        calibration_emulated();
        hit_deep(false);
    }
    calibration_emulated();
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* From each hit of one kind to the hit after it. */
static double usual_gap(const u64_vec *times, enum round_hit kind)
{
    uint64_t gaps[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        const uint64_t *hit = &times->items[1 + round * ROUND_HITS + kind];
        gaps[round] = hit[1] - hit[0];
    }
    qsort(gaps, ROUNDS, sizeof *gaps, compare_numbers);
    double sum = 0;
    size_t kept = 0;
    for (; kept < ROUNDS && gaps[kept] <= PREEMPTED_FACTOR * gaps[ROUNDS / 2]; kept++)
        sum += (double)gaps[kept];
    return sum / (double)MAX_OF(kept, 1);
}

static struct probe_costs costs_of(const u64_vec *times, size_t shallow_size, size_t deep_size)
{
    const double hit = usual_gap(times, HIT_EMULATED), shallow = usual_gap(times, HIT_SHALLOW);
    const double byte_ns =
        deep_size > shallow_size
            ? fmax(usual_gap(times, HIT_DEEP) - shallow, 0) / (double)(deep_size - shallow_size)
            : 0;
    return (struct probe_costs){.hit_ns = hit,
                                .step_ns = fmax(usual_gap(times, HIT_STEPPED) - hit, 0),
                                .backtrace_ns =
                                    fmax(shallow - hit - byte_ns * (double)shallow_size, 0),
                                .byte_ns = byte_ns};
}

static void read_batch(struct calibration *calibration, struct bytes records)
{
    u64_vec times = {0};
    size_t shallow_size = SIZE_MAX, deep_size = 0;
    for (struct cursor cursor = cursor_over(records); cursor_remaining(&cursor);) {
        struct cursor ahead = cursor;
        const struct bytes record =
            cursor_bytes(&cursor, perf_record_header(cursor_rest(&ahead)).size);
        const struct perf_event_attr *attr = probe_drain_attr(&calibration->drain, record);
        struct perf_sample sample;
        if (!attr || !perf_sample_parse(attr, record, &sample))
            continue;
        if (probe_event_role(attr) == EVENT_OF_HITS) {
            vec_push(&times, sample.id.time);
        } else {
            shallow_size = MIN_OF(shallow_size, sample.user_stack.size);
            deep_size = MAX_OF(deep_size, sample.user_stack.size);
        }
    }
    vec_sort(&times, compare_numbers);
    if (times.count == ROUNDS * ROUND_HITS + 2)
        vec_push(&calibration->batches, costs_of(&times, deep_size ? shallow_size : 0, deep_size));
    vec_free(&times);
}

void calibration_measure(struct calibration *calibration)
{
    if (!calibration->drain.rings)
        return;
    probe_events_enable(&calibration->events);
    AUTO_BUFFER byte_buffer records = {0};
    for (int batch = 0; batch <= BATCHES; batch++) {
        run_batch();
        records.count = 0;
        probe_drain_run(&calibration->drain, true, &records);
        if (batch > 0) /* the first warms up */
            read_batch(calibration, buffer_bytes(&records));
    }
    probe_events_disable(&calibration->events);
}

struct probe_costs calibration_result(const struct calibration *calibration)
{
    const double count = (double)calibration->batches.count;
    struct probe_costs mean = {0};
    vec_foreach (batch, &calibration->batches) {
        mean.hit_ns += batch->hit_ns / count;
        mean.step_ns += batch->step_ns / count;
        mean.backtrace_ns += batch->backtrace_ns / count;
        mean.byte_ns += batch->byte_ns / count;
    }
    double variance = 0;
    vec_foreach (batch, &calibration->batches)
        variance += pow(usual_call_cost_ns(batch) / usual_call_cost_ns(&mean) - 1, 2) / count;
    /* The machine drifts, so the spread of batches is the error, not that of their mean. */
    mean.uncertainty = fmin(2 * sqrt(variance), 1);
    return mean;
}
