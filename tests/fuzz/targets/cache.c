/* The files in the user's cache, past their checksum, and the section that an index is made of. */
#include "tests/fuzz/fuzz.h"

#include "symbolize/elf/dwarf/unit_index.h"
#include "symbolize/elf/stored_answers.h"

enum variant {
    INDEX,
    ANSWERS,
    SECTION,
    VARIANT_COUNT,
};

/* Its expanded size, and then its zlib stream. */
static struct stored_section section_in(struct bytes input)
{
    struct cursor cursor = cursor_over(input);
    const uint64_t size = cursor_u32(&cursor) % (4 * MIB);
    return (struct stored_section){CODING_ZLIB, cursor_rest(&cursor), size};
}

static void read_index(struct bytes input)
{
    static byte_buffer fixture;
    if (!fixture.count)
        fuzz_read_fixture("section", &fixture);
    const struct stored_section section = section_in(buffer_bytes(&fixture));
    CLEANUP(unit_index_free) struct unit_index index = {0};
    buffer_append(&index.stored, input.data, input.size);
    struct cursor fingerprint = cursor_at(input, sizeof(uint64_t));
    if (!unit_index_parse(&index, cursor_u64(&fingerprint), section.expanded_size))
        return;
    AUTO_BUFFER byte_buffer inflated = {0};
    vec_foreach (span, &index.spans)
        if (unit_span_inflate(span, &section, &inflated))
            FUZZ_CHECK(unit_span_contents(span, &inflated).size == span->end - span->offset);
}

static void read_answers(struct bytes input)
{
    struct cursor cursor = cursor_over(input);
    const uint8_t count = cursor_u8(&cursor);
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(source_answers_free) struct source_answers answers = {0};
    source_answers_decode(cursor_rest(&cursor), count, 1, &pool, &answers);
    vec_foreach (range, &answers.ranges)
        FUZZ_CHECK((uint64_t)range->first + range->count <= answers.frames.count);
}

static bool inflate_again(void *section, const struct unit_span *span,
                          const struct indexed_unit *units, size_t unit_count, byte_buffer *scanned)
{
    FUZZ_CHECK(!unit_count || units[unit_count - 1].offset < span->end);
    AUTO_BUFFER byte_buffer inflated = {0};
    FUZZ_CHECK(unit_span_inflate(span, section, &inflated));
    const struct bytes contents = unit_span_contents(span, &inflated);
    FUZZ_CHECK(memcmp(contents.data, unit_span_contents(span, scanned).data, contents.size) == 0);
    return true;
}

static void read_section(struct bytes input)
{
    struct stored_section section = section_in(input);
    CLEANUP(arena_free) struct arena copies = {0};
    if (stored_section_is_plausible(&section) &&
        unit_index_scan(&section, &copies, inflate_again, &section)) {
        AUTO_FREE uint8_t *by_libdeflate = stored_section_expand(&section);
        FUZZ_CHECK(by_libdeflate);
    }
}

void fuzz(struct bytes input)
{
    const enum variant variant = fuzz_take_variant(&input) % VARIANT_COUNT;
    if (variant == INDEX)
        read_index(input);
    else if (variant == ANSWERS)
        read_answers(input);
    else
        read_section(input);
}
