#include "tests/fuzz/fuzz.h"

#include "core/file.h"
#include "formats/export.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((struct bytes){data, size});
    return 0;
}

uint8_t fuzz_take_variant(struct bytes *input)
{
    return input->size ? input->data[--input->size] : 0;
}

char *fuzz_text(struct bytes input)
{
    return xstrndup(input.size ? (const char *)input.data : "", input.size);
}

void fuzz_read_fixture(const char *name, byte_buffer *contents)
{
    struct error error;
    if (file_read(name, contents, &error))
        return;
    fprintf(stderr, "%s; run this in the folder of fixtures\n", error.message);
    exit(EXIT_FAILED);
}

void fuzz_load(struct bytes recording, struct load_options options)
{
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "we");
    options.symfs = ".";
    options.jobs = 1;
    options.to_ns = options.to_ns ?: UINT64_MAX;

    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    if (!perf_file_parse(&file, "input", recording, &notices, &error))
        return;
    CLEANUP(profile_free) struct profile profile;
    profile_load(&profile, &file, &options, &notices);
    if (profile.events.count == 0)
        return;
    const uint32_t event = profile.trace.kind ? profile.trace.event : 0;
    const uint64_t weight = profile_event_totals(&profile, event).weight;
    if (profile.trace.kind && profile.events.items[event].unit == UNIT_COUNT)
        FUZZ_CHECK(weight == profile.trace.instructions);
    uint64_t timeline_weight = 0;
    vec_foreach (slice, &profile.timeline)
        timeline_weight += slice->event == event ? slice->weight : 0;
    FUZZ_CHECK(!options.keep_timeline || timeline_weight == weight);
    if (weight)
        (options.keep_timeline ? export_speedscope : export_folded)(
            &(struct export_request){&profile, event, nowhere, &notices});
}

/* OpenCSD, the only C++ here, leaks an adapter with each decoder. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libstdc++";
}
