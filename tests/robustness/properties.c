/* What holds for every recording, tried on random ones from fixed seeds. */
#include "formats/export/export.h"
#include "formats/perf/reader.h"
#include "symbolize/analyzer.h"
#include "tests/robustness/specimens.h"
#include "tests/sampler/emulated/guest.h"
#include "tests/support/results.h"
#include "tests/support/synthetic.h"

#include <inttypes.h>

enum {
    SEED_COUNT = 8,
    MAX_THREADS = 4,
    FIRST_TID = 100,
};

static uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (hash_combine(++*state, 0x5eed) >> 8) % bound;
}

/* Writes tracer.data, and its samples as folded lines to the file "written". Returns their weight.
 */
static uint64_t write_random_samples(uint64_t seed, size_t count)
{
    static const char *const names[] = {"a", "b", "c", "caf\xc3\xa9", "q\"\\", "<&>"};
    uint64_t state = seed << 32, total = 0;
    struct synthetic recording = {0};
    synthetic_event(&recording, "cpu-clock", 0);
    AUTO_BUFFER byte_buffer lines = {0};
    for (size_t i = 0; i < count; i++) {
        AUTO_BUFFER byte_buffer stack = {0};
        for (uint64_t depth = 1 + random_below(&state, 7); depth > 0; depth--)
            buffer_printf(&stack, "%s%s", names[random_below(&state, ARRAY_COUNT(names))],
                          depth > 1 ? "|" : "");
        const uint64_t period = 1 + random_below(&state, 2 * NS_PER_SECOND);
        const int32_t tid = FIRST_TID + (int32_t)random_below(&state, MAX_THREADS);
        synthetic_sample(&recording,
                         (struct synthetic_sample){.pid = FIRST_TID,
                                                   .tid = tid,
                                                   .period = period,
                                                   .kernel_stack = buffer_text(&stack)});
        buffer_printf(&lines, "%s %" PRIu64 "\n", buffer_text(&stack), period);
        total += period;
    }
    synthetic_write(&recording, "tracer.data");
    write_scratch_file("written", buffer_bytes(&lines));
    return total;
}

Test(properties, what_is_written_is_read)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        write_random_samples(seed, 1 + 100 * seed);
        assert_same_output("tracer export --format folded -o - | LC_ALL=C sort",
                           "tr '|' ';' <written | awk '{ sum[$1] += $2 } END { for (stack in sum) "
                           "printf \"%s %.0f\\n\", stack, sum[stack] }' | LC_ALL=C sort");
    }
}

Test(properties, self_costs_sum_to_the_total)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        const uint64_t total = write_random_samples(seed, 200);
        const json_t *report = report_json("");
        cr_assert_eq(json_sum(report, "events", "period"), total);
        cr_assert_eq(json_sum(report, "functions", "self"), total);
        cr_assert_eq(json_sum(report_json("--collapse-recursion"), "functions", "self"), total);
        const json_t *rows = json_object_get(report, "functions");
        for (size_t i = 0; i < json_array_size(rows); i++) {
            const json_t *row = json_array_get(rows, i);
            cr_assert(json_u64(row, "self") <= json_u64(row, "total") &&
                      json_u64(row, "total") <= total);
        }
    }
}

/* Appends all the records. False if nothing was said about the file. */
static bool read_all(struct bytes contents, byte_buffer *records)
{
    AUTO_FREE uint8_t *exact = xcopy(contents.data, contents.size);
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    if (!perf_file_parse(&file, "copy", (struct bytes){exact, contents.size}, &notices, &error))
        return true;
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    for (struct perf_record record; perf_reader_next(reader, &record);) {
        buffer_append(records, record.bytes.data, record.bytes.size);
        buffer_append(records, record.payload.data, record.payload.size);
    }
    perf_reader_destroy(reader);
    return notices.lines.count > 0;
}

static void assert_prefixes_read_as_prefixes(enum storage storage)
{
    store_again("tracer.data", storage, "stored.data");
    const struct bytes file = read_scratch_file("stored.data");
    AUTO_BUFFER byte_buffer whole = {0};
    cr_assert(!read_all(file, &whole));
    size_t before = 0, steps = 0;
    for (size_t size = 0; size <= file.size; size++) {
        AUTO_BUFFER byte_buffer part = {0};
        const bool has_complained = read_all((struct bytes){file.data, size}, &part);
        const bool is_prefix = part.count >= before && part.count <= whole.count &&
                               (!part.count || memcmp(part.items, whole.items, part.count) == 0);
        /* A pipe that ends between two records is a whole one. */
        const bool may_be_quiet = size == file.size || (storage == STORED_PIPE &&
                                                        (part.count > before || part.count == 0));
        if (!is_prefix || !(has_complained || may_be_quiet))
            cr_assert_fail("storage %d, cut at %zu of %zu", storage, size, file.size);
        steps += part.count > before;
        before = part.count;
    }
    cr_assert(before == whole.count && steps > 3);
}

Test(properties, any_prefix_of_samples_reads_as_a_prefix)
{
    write_random_samples(1, 6);
    for (enum storage storage = 0; storage <= STORED_PIPE; storage++)
        assert_prefixes_read_as_prefixes(storage);
}

Test(properties, any_prefix_of_a_trace_reads_as_a_prefix)
{
    trace_subject(ARCH_HOST);
    assert_prefixes_read_as_prefixes(STORED_PLAIN);
    assert_prefixes_read_as_prefixes(STORED_PIPE);
}

static const json_t *exported(const struct profile *profile, uint32_t event,
                              void (*write)(const struct export_request *))
{
    CLEANUP(notices_free) struct notices notices = {0};
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    write(&(struct export_request){
        .profile = profile, .event = event, .out = out, .notices = &notices});
    fclose(out);
    return parse_json(text);
}

/* The open frames of one track. */
struct nesting {
    VEC(const json_t *) open;
    double time;
};

static bool nests(struct nesting *nesting, bool opens, const json_t *frame, const json_t *time)
{
    const bool is_in_order = json_number_value(time) >= nesting->time;
    nesting->time = json_number_value(time);
    if (opens)
        vec_push(&nesting->open, frame);
    return is_in_order &&
           (opens ||
            (nesting->open.count && json_equal(nesting->open.items[--nesting->open.count], frame)));
}

static bool is_closed(struct nesting *nesting)
{
    const bool is_empty = nesting->open.count == 0;
    vec_free(&nesting->open);
    return is_empty;
}

static bool perfetto_is_balanced(const json_t *document)
{
    struct nesting tracks[MAX_THREADS] = {0};
    const json_t *events = json_object_get(document, "traceEvents");
    bool is_balanced = json_array_size(events) > 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char phase = *json_string_value(json_object_get(event, "ph"));
        if (phase == 'B' || phase == 'E')
            is_balanced &=
                nests(&tracks[json_integer_value(json_object_get(event, "tid")) % MAX_THREADS],
                      phase == 'B', json_object_get(event, "name"), json_object_get(event, "ts"));
    }
    for (size_t i = 0; i < MAX_THREADS; i++)
        is_balanced &= is_closed(&tracks[i]);
    return is_balanced;
}

static bool thread_is_balanced(const json_t *thread)
{
    struct nesting nesting = {0};
    bool is_balanced = true;
    const json_t *events = json_object_get(thread, "events");
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        is_balanced &= nests(&nesting, *json_string_value(json_object_get(event, "type")) == 'O',
                             json_object_get(event, "frame"), json_object_get(event, "at"));
    }
    const json_t *weights = json_object_get(thread, "weights");
    for (size_t i = 0; i < json_array_size(weights); i++)
        nesting.time += json_number_value(json_array_get(weights, i));
    return is_closed(&nesting) && is_balanced &&
           nesting.time == (double)json_u64(thread, "endValue") &&
           json_array_size(weights) == json_array_size(json_object_get(thread, "samples"));
}

/* Returns the weight. */
static uint64_t assert_exports_are_balanced(struct bytes contents)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    cr_assert(perf_file_parse(&file, "copy", contents, &notices, &error), "%s", error.message);
    AUTO_ANALYZER struct analyzer *analyzer =
        analyzer_open(&file, (struct analyzer_options){.jobs = 1}, &notices);
    const struct profile *profile =
        analyzer_profile(analyzer, &(struct query){.details = DETAIL_TIMELINE});
    const uint32_t event = profile->trace.event;
    const uint64_t weight = profile_event_totals(profile, event).weight;
    cr_assert(!profile->trace.kind || weight == profile->trace.instructions);
    if (weight == 0)
        return 0;
    const json_t *speedscope = exported(profile, event, export_speedscope);
    cr_assert_eq(json_sum(speedscope, "profiles", "endValue"), weight);
    const json_t *threads = json_object_get(speedscope, "profiles");
    for (size_t i = 0; i < json_array_size(threads); i++)
        cr_assert(thread_is_balanced(json_array_get(threads, i)));
    cr_assert(perfetto_is_balanced(exported(profile, event, export_perfetto)));
    return weight;
}

Test(properties, exports_of_samples_are_balanced)
{
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        const uint64_t total = write_random_samples(seed, 100);
        cr_assert_eq(assert_exports_are_balanced(read_scratch_file("tracer.data")), total);
    }
}

TEST_BOTH_ARCHS(properties, exports_of_damaged_traces_are_balanced)
{
    enum {
        DAMAGED_COPIES = 60
    };
    trace_subject(arch);
    const struct bytes file = read_scratch_file("tracer.data");
    const struct bytes trace = first_trace_in(file);
    const uint64_t whole = assert_exports_are_balanced(file);
    size_t changed = 0;
    for (uint64_t seed = 0; seed < DAMAGED_COPIES; seed++) {
        AUTO_FREE uint8_t *copy = xcopy(file.data, file.size);
        uint64_t state = seed << 32;
        for (uint64_t flips = 1 + seed % 4; flips > 0; flips--)
            copy[(size_t)(trace.data - file.data) + random_below(&state, trace.size)] ^=
                (uint8_t)(1 << random_below(&state, 8));
        changed += assert_exports_are_balanced((struct bytes){copy, file.size}) != whole;
    }
    cr_assert_gt(changed, DAMAGED_COPIES / 4);
}
