#include "formats/perf/metadata.h"

#include "core/base/cursor.h"
#include "core/base/text.h"
#include "formats/perf/sideband.h"

enum {
    STRING_ALIGNMENT = 64,
    BUILD_ID_FIELD_SIZE = 24,
    MAX_BUILD_IDS = 16384, /* they are searched one by one */
};

/* The sections that are one string. */
static const struct {
    uint32_t kind;
    size_t field;
} string_sections[] = {
    {PERF_FEATURE_HOSTNAME, offsetof(struct perf_metadata, hostname)},
    {PERF_FEATURE_OS_RELEASE, offsetof(struct perf_metadata, os_release)},
    {PERF_FEATURE_VERSION, offsetof(struct perf_metadata, recorder_version)},
    {PERF_FEATURE_ARCH, offsetof(struct perf_metadata, machine)},
    {PERF_FEATURE_CPU_DESCRIPTION, offsetof(struct perf_metadata, cpu_description)},
    {PERF_FEATURE_CPU_ID, offsetof(struct perf_metadata, cpu_id)},
    {TRACER_EXTRA_TARGET, offsetof(struct perf_metadata, target)},
    {TRACER_EXTRA_EMULATOR, offsetof(struct perf_metadata, emulator)},
};

void perf_metadata_free(struct perf_metadata *metadata)
{
    vec_foreach (event, &metadata->events)
        vec_free(&event->ids);
    vec_free(&metadata->events);
    vec_free(&metadata->binaries);
    vec_free(&metadata->command_line);
    buffer_free(&metadata->vdso);
    buffer_free(&metadata->kallsyms);
    buffer_free(&metadata->probes);
    buffer_free(&metadata->tracing_data);
    vec_free(&metadata->clock_pairs);
    stamps_free(&metadata->stamps);
    tracepoint_names_free(&metadata->tracepoints);
    archive_free(&metadata->archive);
    string_pool_free(&metadata->strings);
}

struct perf_event_info perf_event_from_attr(struct bytes attr)
{
    struct perf_event_info event = {0};
    struct cursor cursor = cursor_over(attr);
    cursor_copy(&cursor, &event.attr, MIN_OF(attr.size, sizeof event.attr));
    cursor = cursor_at(attr, PERF_ATTR_SIZE_VER7);
    event.attr_tail.config3 = cursor_u64(&cursor);
    event.attr_tail.config4 = cursor_u64(&cursor);
    return event;
}

uint32_t perf_metadata_attr_size(const struct perf_metadata *metadata)
{
    uint32_t size = PERF_ATTR_SIZE_VER7;
    vec_foreach (event, &metadata->events)
        size = MAX_OF(size, perf_attr_size(event->attr_tail));
    return size;
}

void perf_attr_append(const struct perf_event_info *event, uint32_t size, byte_buffer *out)
{
    const struct perf_attr_image image = perf_attr_image(&event->attr, event->attr_tail, size);
    buffer_append(out, &image, size);
}

static uint32_t padded_size(const char *text)
{
    return (uint32_t)align_up(strlen(text) + 1, STRING_ALIGNMENT);
}

static void append_padded(byte_buffer *out, const char *text)
{
    buffer_append_text(out, text);
    buffer_append_zeros(out, padded_size(text) - strlen(text));
}

static void append_string(byte_buffer *out, const char *text)
{
    buffer_append_u32(out, padded_size(text));
    append_padded(out, text);
}

static const char *intern_field(struct perf_metadata *metadata, struct bytes field)
{
    return string_pool_intern_prefix(&metadata->strings, (const char *)field.data, field.size);
}

static const char *read_string(struct perf_metadata *metadata, struct cursor *cursor)
{
    return intern_field(metadata, cursor_bytes(cursor, cursor_u32(cursor)));
}

static void encode_build_ids(const struct perf_metadata *metadata, byte_buffer *out)
{
    vec_foreach (binary, &metadata->binaries) {
        const uint16_t mode = binary->is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
        const size_t start = perf_record_begin(out, 0, mode | PERF_MISC_BUILD_ID_HAS_SIZE);
        buffer_append_u32(out, UINT32_MAX); /* the host, not a guest */
        buffer_append(out, binary->build_id.bytes, BUILD_ID_MAX_SIZE);
        buffer_append_u32(out, binary->build_id.size);
        append_padded(out, binary->path);
        perf_record_end(out, start);
    }
}

static void decode_build_ids(struct perf_metadata *metadata, struct cursor *cursor)
{
    while (cursor_remaining(cursor)) {
        struct perf_event_header header;
        cursor_copy(cursor, &header, sizeof header);
        struct cursor body = cursor_split(cursor, (uint64_t)header.size - sizeof header);
        cursor_u32(&body); /* which machine */
        struct bytes id = cursor_bytes(&body, BUILD_ID_MAX_SIZE);
        const uint8_t size = (uint8_t)cursor_uint(&body, BUILD_ID_FIELD_SIZE - BUILD_ID_MAX_SIZE);
        if (header.misc & PERF_MISC_BUILD_ID_HAS_SIZE)
            id.size = MIN_OF(id.size, size);
        const struct perf_binary_id binary = {
            .path = intern_field(metadata, cursor_rest(&body)),
            .build_id = build_id_from_bytes(id),
            .is_kernel = (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
        };
        if (body.failed || metadata->binaries.count == MAX_BUILD_IDS)
            cursor->failed = true;
        else
            vec_push(&metadata->binaries, binary);
    }
}

static void encode_event_descriptions(const struct perf_metadata *metadata, byte_buffer *out)
{
    const uint32_t attr_size = perf_metadata_attr_size(metadata);
    buffer_append_u32(out, (uint32_t)metadata->events.count);
    buffer_append_u32(out, attr_size);
    vec_foreach (event, &metadata->events) {
        perf_attr_append(event, attr_size, out);
        buffer_append_u32(out, (uint32_t)event->ids.count);
        append_string(out, event->name ? event->name : "");
        buffer_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
    }
}

/* The descriptions come in the order of the attributes, and add only their names. */
static void decode_event_descriptions(struct perf_metadata *metadata, struct cursor *cursor)
{
    const uint32_t count = cursor_u32(cursor);
    const uint32_t attr_size = cursor_u32(cursor);
    for (size_t i = 0; i < count && i < metadata->events.count && !cursor->failed; i++) {
        cursor_skip(cursor, attr_size);
        const uint32_t id_count = cursor_u32(cursor);
        const char *name = read_string(metadata, cursor);
        cursor_array(cursor, id_count, sizeof(uint64_t));
        if (*name)
            metadata->events.items[i].name = name;
    }
}

static void encode_groups(const struct perf_metadata *metadata, byte_buffer *out)
{
    uint32_t count = 0;
    vec_foreach (event, &metadata->events)
        count += event->group_size > 1;
    if (count)
        buffer_append_u32(out, count);
    vec_foreach (event, &metadata->events) {
        if (event->group_size > 1) {
            append_string(out, "{anon_group}");
            buffer_append_u32(out, (uint32_t)(event - metadata->events.items));
            buffer_append_u32(out, event->group_size);
        }
    }
}

static void encode_command_line(const struct perf_metadata *metadata, byte_buffer *out)
{
    if (metadata->command_line.count)
        buffer_append_u32(out, (uint32_t)metadata->command_line.count);
    vec_foreach (word, &metadata->command_line)
        append_string(out, *word);
}

static void decode_command_line(struct perf_metadata *metadata, struct cursor *cursor)
{
    metadata->command_line.count = 0;
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--)
        vec_push(&metadata->command_line, read_string(metadata, cursor));
}

static void decode_blob(byte_buffer *blob, struct bytes section)
{
    blob->count = 0;
    buffer_append(blob, section.data, section.size);
}

static void decode_clock_pairs(struct perf_metadata *metadata, struct cursor *cursor)
{
    metadata->clock_pairs.count = 0;
    while (cursor_remaining(cursor)) {
        struct clock_pair pair;
        cursor_copy(cursor, &pair, sizeof pair);
        if (!cursor->failed)
            vec_push(&metadata->clock_pairs, pair);
    }
}

void perf_metadata_encode(const struct perf_metadata *metadata, uint32_t kind, byte_buffer *out)
{
    switch (kind) {
    case PERF_FEATURE_BUILD_ID:
        encode_build_ids(metadata, out);
        break;
    case PERF_FEATURE_CPU_COUNT:
        if (metadata->cpus_available) {
            buffer_append_u32(out, metadata->cpus_available);
            buffer_append_u32(out, metadata->cpus_online);
        }
        break;
    case PERF_FEATURE_COMMAND_LINE:
        encode_command_line(metadata, out);
        break;
    case PERF_FEATURE_EVENT_DESCRIPTIONS:
        encode_event_descriptions(metadata, out);
        break;
    case PERF_FEATURE_GROUP_DESCRIPTIONS:
        encode_groups(metadata, out);
        break;
    case PERF_FEATURE_TRACING_DATA:
        buffer_append(out, metadata->tracing_data.items, metadata->tracing_data.count);
        break;
    case TRACER_EXTRA_PROBES:
        buffer_append(out, metadata->probes.items, metadata->probes.count);
        break;
    case TRACER_EXTRA_VDSO:
        buffer_append(out, metadata->vdso.items, metadata->vdso.count);
        break;
    case TRACER_EXTRA_STAMPS:
        stamps_encode(&metadata->stamps, out);
        break;
    case TRACER_EXTRA_KALLSYMS:
        buffer_append(out, metadata->kallsyms.items, metadata->kallsyms.count);
        break;
    case TRACER_EXTRA_CLOCK_PAIRS:
        vec_foreach (pair, &metadata->clock_pairs)
            buffer_append(out, pair, sizeof *pair);
        break;
    default:
        for (size_t i = 0; i < ARRAY_COUNT(string_sections); i++) {
            const char *text;
            memcpy(&text, (const char *)metadata + string_sections[i].field, sizeof text);
            if (string_sections[i].kind == kind && text)
                append_string(out, text);
        }
    }
}

bool perf_metadata_decode(struct perf_metadata *metadata, uint32_t kind, struct bytes section)
{
    struct cursor cursor = cursor_over(section);
    if (section.size == 0)
        return true;
    switch (kind) {
    case PERF_FEATURE_BUILD_ID:
        decode_build_ids(metadata, &cursor);
        break;
    case PERF_FEATURE_CPU_COUNT:
        metadata->cpus_available = cursor_u32(&cursor);
        metadata->cpus_online = cursor_u32(&cursor);
        break;
    case PERF_FEATURE_COMMAND_LINE:
        decode_command_line(metadata, &cursor);
        break;
    case PERF_FEATURE_EVENT_DESCRIPTIONS:
        decode_event_descriptions(metadata, &cursor);
        break;
    case PERF_FEATURE_DIRECTORY:
        metadata->directory_version = cursor_u64(&cursor);
        break;
    case PERF_FEATURE_TRACING_DATA:
        tracing_data_decode_names(&cursor, &metadata->strings, &metadata->tracepoints);
        break;
    case TRACER_EXTRA_PROBES:
        decode_blob(&metadata->probes, section);
        break;
    case TRACER_EXTRA_VDSO:
        decode_blob(&metadata->vdso, section);
        break;
    case TRACER_EXTRA_STAMPS:
        stamps_decode(&metadata->stamps, &cursor, &metadata->strings);
        break;
    case TRACER_EXTRA_KALLSYMS:
        decode_blob(&metadata->kallsyms, section);
        break;
    case TRACER_EXTRA_CLOCK_PAIRS:
        decode_clock_pairs(metadata, &cursor);
        break;
    default:
        for (size_t i = 0; i < ARRAY_COUNT(string_sections); i++) {
            if (string_sections[i].kind != kind)
                continue;
            const char *text = read_string(metadata, &cursor);
            if (*text)
                memcpy((char *)metadata + string_sections[i].field, &text, sizeof text);
        }
    }
    return !cursor.failed;
}
