/* A block of tracer's extras. What has been read must survive being written and read again. */
#include "tests/fuzz/fuzz.h"

#include "formats/kallsyms.h"
#include "formats/probes/definitions.h"

enum {
    KIND_COUNT = 320
};

static void encode_all(const struct perf_metadata *metadata, byte_buffer *out)
{
    uint32_t kinds[KIND_COUNT];
    for (uint32_t kind = 0; kind < KIND_COUNT; kind++)
        kinds[kind] = kind;
    perf_extras_encode(metadata, kinds, KIND_COUNT, out);
}

static bool decode(struct bytes block, byte_buffer *written_again)
{
    CLEANUP(perf_metadata_free) struct perf_metadata metadata = {0};
    vec_resize(&metadata.events, 2);
    struct error error;
    const bool is_sound = perf_extras_decode(&metadata, block, &error);
    CLEANUP(kallsyms_free) struct kallsyms table;
    kallsyms_parse(&table, buffer_bytes(&metadata.kallsyms));
    CLEANUP(probe_definitions_free) struct probe_definitions definitions = {0};
    probe_definitions_decode(&definitions, buffer_bytes(&metadata.probes));
    build_id_from_elf(buffer_bytes(&metadata.vdso));
    encode_all(&metadata, written_again);
    return is_sound;
}

void fuzz(struct bytes input)
{
    AUTO_BUFFER byte_buffer first = {0};
    AUTO_BUFFER byte_buffer second = {0};
    if (!perf_extras_present(input) || !decode(input, &first))
        return;
    FUZZ_CHECK(decode(buffer_bytes(&first), &second));
    FUZZ_CHECK(first.count == second.count && memcmp(first.items, second.items, first.count) == 0);
}
