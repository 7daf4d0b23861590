#include "tests/fuzz/fuzz.h"

#include "core/base/file.h"
#include "formats/export/export.h"
#include "symbolize/elf/debug_info.h"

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

void fuzz_load(struct bytes recording, const struct query *query)
{
    static FILE *nowhere;
    nowhere = nowhere ?: fopen("/dev/null", "we");

    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    if (!perf_file_parse(&file, "input", recording, &notices, &error))
        return;
    AUTO_ANALYZER struct analyzer *analyzer = analyzer_open(
        &file, (struct analyzer_options){.symfs = ".", .jobs = 1, .pt_decoder = PT_DECODER_OWN},
        &notices);
    const struct profile *profile = analyzer_profile(analyzer, query);
    if (profile->events.count == 0)
        return;
    const uint32_t event = profile->trace.kind ? profile->trace.event : 0;
    const uint64_t weight = profile_event_totals(profile, event).weight;
    if (profile->trace.kind && profile->events.items[event].unit == UNIT_COUNT)
        FUZZ_CHECK(weight == profile->trace.instructions);
    const bool has_timeline = query->details & DETAIL_TIMELINE;
    uint64_t timeline_weight = 0;
    vec_foreach (slice, &profile->timeline)
        timeline_weight += slice->event == event ? slice->weight : 0;
    FUZZ_CHECK(!has_timeline || timeline_weight == weight);
    if (weight)
        (has_timeline ? export_speedscope : export_folded)(&(struct export_request){
            .profile = profile, .event = event, .out = nowhere, .notices = &notices});
}

void fuzz_binary(struct bytes input, void (*examine)(struct module *module))
{
    const struct perf_metadata metadata = {0};
    const struct module_sources sources = {.metadata = &metadata};
    struct module *module = module_create(0, MODULE_FILE, "input", &(struct build_id){0}, &sources);
    struct error error;
    module->image_was_sought = true;
    module->image = elf_image_from_memory("input", input, &error);
    if (module->image) {
        struct binary_search search = module_search(module);
        search.is_offline = true;
        module->debug_info = debug_info_begin(&search, module->image, module->image, NULL);
        examine(module);
    }
    module_destroy(module);
}

/* OpenCSD, the only C++ here, leaks an adapter with each decoder. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:libstdc++";
}
