/* Inflating a section in parts, against what zlib has compressed and libdeflate accepts. */
#include "core/base/user_cache.h"
#include "symbolize/elf/dwarf/unit_stream.h"
#include "symbolize/elf/stored_answers.h"
#include "tests/robustness/specimens.h"
#include "tests/support/shell.h"

#include <stdio.h>
#include <zlib.h>

static const struct build_id NO_BUILD_ID;

struct sample {
    byte_buffer plain;
    byte_buffer compressed;
    u64_vec offsets; /* of the units, and of the end */
    struct stored_section section;
};

static void sample_free(struct sample *sample)
{
    buffer_free(&sample->plain);
    buffer_free(&sample->compressed);
    vec_free(&sample->offsets);
}

static uint64_t next_random(uint64_t *state)
{
    return hash_combine(++*state, 1) >> 8;
}

/* Bytes of very different frequencies, and repeats of every length and distance. */
static void append_contents(byte_buffer *out, size_t size, uint64_t *state)
{
    for (const size_t end = out->count + size; out->count < end;) {
        const uint64_t random = next_random(state);
        const size_t distance = 1 + (random >> 8) % (UINT64_C(1) << next_random(state) % 16);
        if (random % 4 || distance > out->count) {
            buffer_append_u8(out, (uint8_t)((random >> 8) % (1U << (random >> 32) % 9)));
            continue;
        }
        const size_t length = next_random(state) % (random % 64 ? 12 : 400);
        for (size_t i = 0; i < length && out->count < end; i++)
            buffer_append_u8(out, out->items[out->count - distance]);
    }
}

static void sample_make(struct sample *sample, size_t size, int level, int strategy)
{
    *sample = (struct sample){0};
    for (uint64_t state = size; sample->plain.count < size;) {
        const size_t length = 1 + next_random(&state) % (sample->offsets.count % 3 ? 20 : size / 4);
        vec_push(&sample->offsets, sample->plain.count);
        const bool is_long_form = sample->offsets.count % 4 == 0;
        buffer_append_u32(&sample->plain, is_long_form ? UINT32_MAX : (uint32_t)length);
        if (is_long_form)
            buffer_append_u64(&sample->plain, length);
        append_contents(&sample->plain, length, &state);
    }
    vec_push(&sample->offsets, sample->plain.count);
    vec_reserve(&sample->compressed, 2 * sample->plain.count);
    z_stream stream = {.next_in = sample->plain.items,
                       .avail_in = (uInt)sample->plain.count,
                       .next_out = sample->compressed.items,
                       .avail_out = (uInt)sample->compressed.capacity};
    cr_assert_eq(deflateInit2(&stream, level, Z_DEFLATED, 15, 8, strategy), Z_OK);
    cr_assert_eq(deflate(&stream, Z_FINISH), Z_STREAM_END);
    sample->compressed.count = stream.total_out;
    deflateEnd(&stream);
    sample->section = (struct stored_section){CODING_ZLIB, buffer_bytes(&sample->compressed),
                                              sample->plain.count};
}

struct reading {
    const struct sample *sample;
    struct unit_stream *stream;
};

static void check_unit(void *context, size_t index)
{
    const struct reading *reading = context;
    const uint64_t *offsets = &reading->sample->offsets.items[index];
    uint64_t start;
    cr_assert(unit_stream_find(reading->stream, offsets[1] - 1, &start) && start == offsets[0]);
    const struct bytes held = unit_stream_hold(reading->stream, start);
    cr_assert_geq(held.size, offsets[1] - start);
    cr_assert(memcmp(held.data, reading->sample->plain.items + start, offsets[1] - start) == 0);
    unit_stream_release(reading->stream, start);
}

static struct unit_stream *start_stream(const struct stored_section *section,
                                        struct thread_pool *threads)
{
    struct unit_stream *stream = unit_stream_open(section, &NO_BUILD_ID);
    unit_stream_start(stream, threads);
    return stream;
}

/* Returns whether the index came from the cache. */
static bool check_units(const struct sample *sample, unsigned jobs, bool are_expected)
{
    struct thread_pool *threads = thread_pool_create(jobs);
    struct reading reading = {sample, start_stream(&sample->section, threads)};
    if (are_expected)
        unit_stream_expect(reading.stream, &sample->offsets);
    thread_pool_for(threads, sample->offsets.count - 1, check_unit, &reading);
    const struct unit_index *index = unit_stream_index(reading.stream);
    cr_assert(index && index->units.count == sample->offsets.count - 1 && index->spans.count > 1);
    const bool was_cached = index->stored.count > 0;
    unit_stream_close(reading.stream);
    thread_pool_destroy(threads);
    return was_cached;
}

static void use_own_cache(void)
{
    setenv("XDG_CACHE_HOME", scratch_dir(), 1);
    unsetenv("TRACER_NO_CACHE");
}

Test(inflate, gives_each_unit_however_it_was_compressed)
{
    use_own_cache();
    const int ways[][2] = {{0, Z_DEFAULT_STRATEGY}, {1, Z_DEFAULT_STRATEGY},
                           {9, Z_FILTERED},         {6, Z_FIXED},
                           {6, Z_HUFFMAN_ONLY},     {6, Z_RLE}};
    for (size_t i = 0; i < ARRAY_COUNT(ways); i++) {
        CLEANUP(sample_free) struct sample sample;
        sample_make(&sample, 700000 + i, ways[i][0], ways[i][1]);
        cr_assert(!check_units(&sample, 1 + (unsigned)i % 3, i % 2));
        cr_assert(check_units(&sample, 3, false));
    }
}

Test(inflate, finds_damage_where_libdeflate_does)
{
    CLEANUP(sample_free) struct sample sample;
    sample_make(&sample, 3000, 6, Z_DEFAULT_STRATEGY);
    size_t refused = 0;
    for (size_t round = 0; round < 3 * sample.compressed.count; round++) {
        struct stored_section section = sample.section;
        const size_t at = round / 3;
        const uint8_t flip = (uint8_t)(round % 3 ? 0 : 1U << at % 8);
        sample.compressed.items[at] ^= flip;
        section.bytes.size = round % 3 == 1 ? at : section.bytes.size;
        section.expanded_size += round % 3 == 2 ? at - 10 : 0;
        AUTO_FREE uint8_t *whole = stored_section_expand(&section);
        struct unit_stream *stream = start_stream(&section, NULL);
        cr_assert_eq(unit_stream_index(stream) != NULL, whole != NULL, "in round %zu", round);
        unit_stream_close(stream);
        refused += !whole;
        sample.compressed.items[at] ^= flip;
    }
    cr_assert(refused > 2 * sample.compressed.count && refused < 3 * sample.compressed.count);
}

Test(inflate, takes_no_index_of_other_bytes_under_the_same_name)
{
    use_own_cache();
    CLEANUP(sample_free) struct sample sample;
    sample_make(&sample, 700000, 1, Z_DEFAULT_STRATEGY);
    cr_assert(!check_units(&sample, 1, false));
    sample.compressed.items[sample.compressed.count / 2] ^= 1;
    struct unit_stream *stream = start_stream(&sample.section, NULL);
    cr_assert_null(unit_stream_index(stream));
    unit_stream_close(stream);
}

static void write_seed(const char *path, byte_buffer *contents)
{
    FILE *file = fopen(path, "we");
    cr_assert(file && fwrite(contents->items, contents->count, 1, file) == 1 && fclose(file) == 0);
    contents->count = 0;
}

Test(seeds, cached_files)
{
    use_own_cache();
    AUTO_BUFFER byte_buffer seed = {0};
    for (size_t size = 3000; size <= 300000; size *= 100) {
        CLEANUP(sample_free) struct sample sample;
        sample_make(&sample, size, 6, Z_DEFAULT_STRATEGY);
        struct unit_stream *stream = start_stream(&sample.section, NULL);
        cr_assert(unit_stream_index(stream));
        unit_stream_close(stream);
        buffer_append_u32(&seed, (uint32_t)sample.plain.count);
        buffer_append(&seed, sample.compressed.items, sample.compressed.count);
        write_seed(size == 3000 ? "small-section" : "section", &seed);
    }
    struct source_frame frames[] = {
        {"_Z1fv", .has_linkage_name = true, .identity = 9, .position = {"a.cc", 3, 1}},
        {"g", "(int)", .language = SOURCE_CXX, .definition = {"a.cc", 1, 2}, .discriminator = 300},
    };
    struct frame_range ranges[] = {{0, 0}, {0, 2}, {0, 2}, {1, 1}};
    buffer_append_u8(&seed, ARRAY_COUNT(ranges));
    source_answers_encode(&(struct source_answers){{frames, 2, 2}, {ranges, 4, 4}}, 1, &seed);
    write_seed("answers", &seed);
    keep_seeds("cache", "tracer/*.units small-section answers");
    keep_seeds("fixtures", "section");
}
