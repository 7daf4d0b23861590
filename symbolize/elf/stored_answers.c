#include "symbolize/elf/stored_answers.h"

#include "core/base/user_cache.h"
#include "symbolize/elf/dwarf/unit.h"
#include "symbolize/elf/dwarf/unit_stream.h"

#include <inttypes.h>

enum {
    HAS_LINKAGE_NAME = 1,
    HAS_TWIN = 2,
};

/* A string is its number: zero for NULL, and a new one is followed by its text. */
struct encoder {
    byte_buffer *out;
    struct id_map number_by_text;
};

struct decoder {
    struct cursor cursor;
    struct string_pool *pool;
    string_vec texts;
};

static void encode_text(struct encoder *encoder, const char *text)
{
    const uint32_t known = text ? id_map_get(&encoder->number_by_text, (uintptr_t)text) : 0;
    const uint32_t number = known == NO_ID ? (uint32_t)encoder->number_by_text.count + 1 : known;
    buffer_append_uleb128(encoder->out, number);
    if (text && known == NO_ID) {
        id_map_put(&encoder->number_by_text, (uintptr_t)text, number);
        buffer_append(encoder->out, text, strlen(text) + 1);
    }
}

static const char *decode_text(struct decoder *decoder)
{
    const uint64_t number = cursor_uleb128(&decoder->cursor);
    if (number == decoder->texts.count + 1)
        vec_push(&decoder->texts,
                 string_pool_intern(decoder->pool, cursor_string(&decoder->cursor)));
    decoder->cursor.failed |= number > decoder->texts.count;
    return number - 1 < decoder->texts.count ? decoder->texts.items[number - 1] : NULL;
}

static void encode_position(struct encoder *encoder, struct source_position position)
{
    encode_text(encoder, position.file);
    buffer_append_u32(encoder->out, position.line);
    buffer_append_u16(encoder->out, position.column);
}

static struct source_position decode_position(struct decoder *decoder)
{
    struct source_position position = {.file = decode_text(decoder)};
    position.line = cursor_u32(&decoder->cursor);
    position.column = cursor_u16(&decoder->cursor);
    decoder->cursor.failed |= position.line && !position.file;
    return position;
}

static void encode_frame(struct encoder *encoder, const struct source_frame *frame,
                         uint64_t first_identity)
{
    encode_text(encoder, frame->name);
    encode_text(encoder, frame->detail);
    buffer_append_u8(encoder->out, (frame->has_linkage_name ? HAS_LINKAGE_NAME : 0) |
                                       (frame->has_twin ? HAS_TWIN : 0));
    buffer_append_u8(encoder->out, frame->language);
    buffer_append_uleb128(encoder->out, frame->discriminator);
    buffer_append_u64(encoder->out, frame->identity ? frame->identity - first_identity : 0);
    encode_position(encoder, frame->definition);
    encode_position(encoder, frame->position);
}

static struct source_frame decode_frame(struct decoder *decoder, uint64_t first_identity)
{
    struct cursor *cursor = &decoder->cursor;
    struct source_frame frame = {.name = decode_text(decoder)};
    frame.detail = decode_text(decoder);
    const uint8_t flags = cursor_u8(cursor);
    frame.has_linkage_name = flags & HAS_LINKAGE_NAME;
    frame.has_twin = flags & HAS_TWIN;
    frame.language = cursor_u8(cursor);
    frame.discriminator = (uint32_t)cursor_uleb128(cursor);
    const uint64_t distance = cursor_u64(cursor);
    frame.identity = distance ? first_identity + distance : 0;
    frame.definition = decode_position(decoder);
    frame.position = decode_position(decoder);
    /* Go's frames come from its own table. */
    cursor->failed |= frame.language > SOURCE_RUST || (frame.has_linkage_name && !frame.name);
    return frame;
}

void source_answers_encode(const struct source_answers *answers, uint64_t first_identity,
                           byte_buffer *out)
{
    struct encoder encoder = {.out = out};
    struct frame_range previous = {0};
    vec_foreach (range, &answers->ranges) {
        /* Zero stands for the frames of the address before. */
        const bool is_repeated = frame_range_equal(*range, previous);
        buffer_append_uleb128(out, is_repeated ? 0 : range->count + UINT64_C(1));
        for (uint32_t level = 0; !is_repeated && level < range->count; level++)
            encode_frame(&encoder, &answers->frames.items[range->first + level], first_identity);
        previous = *range;
    }
    id_map_free(&encoder.number_by_text);
}

bool source_answers_decode(struct bytes encoded, size_t address_count, uint64_t first_identity,
                           struct string_pool *pool, struct source_answers *answers)
{
    struct decoder decoder = {cursor_over(encoded), pool, {0}};
    struct cursor *cursor = &decoder.cursor;
    struct frame_range range = {0};
    while (cursor_remaining(cursor)) {
        const uint64_t mark = cursor_uleb128(cursor);
        if (mark)
            range = (struct frame_range){(uint32_t)answers->frames.count, 0};
        for (; range.count + UINT64_C(1) < mark && !cursor->failed; range.count++)
            vec_push(&answers->frames, decode_frame(&decoder, first_identity));
        vec_push(&answers->ranges, range);
    }
    vec_free(&decoder.texts);
    const bool is_sound = !cursor->failed && answers->ranges.count == address_count;
    if (!is_sound)
        source_answers_free(answers);
    return is_sound;
}

/* NULL if there are none to keep. Another build of tracer might answer differently. */
static char *cache_name(const struct dw_file *file, uint64_t key, const char *kind)
{
    struct error ignored;
    struct elf_image *self = file->stream ? elf_image_open("/proc/self/exe", &ignored) : NULL;
    const struct build_id own = self ? self->build_id : (struct build_id){0};
    elf_image_close(self);
    if (!own.size)
        return NULL;
    const struct build_id_text text = build_id_format(&own);
    return xasprintf("%s-%016" PRIx64 ".%s", build_id_format(&file->image->build_id).hex,
                     hash_combine(hash_bytes(text.hex, strlen(text.hex)), key), kind);
}

static char *name_of_answers(const struct dw_file *file, const u64_vec *link_addresses)
{
    return cache_name(file,
                      hash_bytes(link_addresses->items, link_addresses->count * sizeof(uint64_t)),
                      "frames");
}

/* A wrong guess costs only time, so the moment at which a recording ended will do to tell it by. */
static char *name_of_note(const struct dw_file *file, const struct perf_metadata *metadata)
{
    return metadata->finished_wall_ns ? cache_name(file, metadata->finished_wall_ns, "seen") : NULL;
}

bool stored_answers_are_likely(const struct dw_file *file, const struct perf_metadata *metadata)
{
    AUTO_FREE char *name = name_of_note(file, metadata);
    AUTO_BUFFER byte_buffer nothing = {0};
    return name && user_cache_load(name, &nothing);
}

void stored_answers_note_recording(const struct dw_file *file, const struct perf_metadata *metadata)
{
    AUTO_FREE char *name = name_of_note(file, metadata);
    if (name && !stored_answers_are_likely(file, metadata))
        user_cache_store(name, NULL, 0);
}

static uint64_t fingerprint_of(const struct dw_file *file)
{
    uint64_t fingerprint = unit_stream_fingerprint(file->stream);
    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
        fingerprint =
            hash_combine(fingerprint, stored_section_fingerprint(&file->expansions[i].stored));
    return fingerprint;
}

bool stored_answers_load(const struct dw_file *file, const u64_vec *link_addresses,
                         struct string_pool *pool, struct source_answers *answers)
{
    AUTO_FREE char *name = name_of_answers(file, link_addresses);
    AUTO_BUFFER byte_buffer stored = {0};
    if (!name || !user_cache_load(name, &stored))
        return false;
    struct cursor cursor = cursor_over(buffer_bytes(&stored));
    return cursor_u64(&cursor) == fingerprint_of(file) &&
           source_answers_decode(cursor_rest(&cursor), link_addresses->count, dw_place_key(file, 0),
                                 pool, answers);
}

void stored_answers_save(const struct dw_file *file, const u64_vec *link_addresses,
                         const struct source_answers *answers)
{
    AUTO_FREE char *name = name_of_answers(file, link_addresses);
    if (!name || !user_cache_is_on())
        return;
    AUTO_BUFFER byte_buffer stored = {0};
    buffer_append_u64(&stored, fingerprint_of(file));
    source_answers_encode(answers, dw_place_key(file, 0), &stored);
    const struct bytes contents = buffer_bytes(&stored);
    user_cache_store(name, &contents, 1);
}
