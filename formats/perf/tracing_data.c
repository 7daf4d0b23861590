#include "formats/perf/tracing_data.h"

#include "core/base/limits.h"
#include "core/base/text.h"

#define MAGIC "\x17\x08\x44tracing"

enum {
    MAX_NAME_LENGTH = 255 /* they are the names of folders */
};

static void append_name(byte_buffer *out, const char *name)
{
    buffer_append(out, name, strlen(name) + 1);
}

static void append_file(byte_buffer *out, const char *text)
{
    buffer_append_u64(out, strlen(text));
    buffer_append_text(out, text);
}

void tracing_data_encode(const struct tracing_data *data, byte_buffer *out)
{
    buffer_append_text(out, MAGIC);
    append_name(out, "0.6");
    buffer_append_u8(out, 0); /* little-endian */
    buffer_append_u8(out, sizeof(uint64_t));
    buffer_append_u32(out, data->page_size);
    append_name(out, "header_page");
    append_file(out, data->header_page);
    append_name(out, "header_event");
    append_file(out, data->header_event);
    buffer_append_u32(out, 0); /* ftrace's own events */
    /* A system may be listed more than once, so each has one event. */
    buffer_append_u32(out, (uint32_t)data->formats.count);
    vec_foreach (format, &data->formats) {
        append_name(out, format->system);
        buffer_append_u32(out, 1);
        append_file(out, format->text);
    }
    buffer_append_u32(out, 0); /* bytes of kernel symbols */
    buffer_append_u32(out, 0); /* of printk formats */
    buffer_append_u64(out, 0); /* of saved command lines */
}

void tracepoint_names_free(struct tracepoint_names *tracepoints)
{
    id_map_free(&tracepoints->index_by_id);
    vec_free(&tracepoints->names);
}

static struct cursor read_file(struct cursor *data)
{
    return cursor_split(data, cursor_u64(data));
}

/* The caller frees the rest of the next line, which must start with `label`. */
static char *read_line(struct cursor *format, const char *label)
{
    const struct bytes start = cursor_bytes(format, strlen(label));
    format->failed |= !start.data || memcmp(start.data, label, start.size) != 0;
    byte_buffer value = {0};
    for (uint8_t next; (next = cursor_u8(format)) != '\n' && !format->failed;) {
        buffer_append_u8(&value, next);
        format->failed = value.count > MAX_NAME_LENGTH;
    }
    buffer_append_u8(&value, 0);
    return (char *)value.items;
}

static void read_system(struct cursor *data, const char *system, struct string_pool *strings,
                        struct tracepoint_names *tracepoints)
{
    for (uint32_t left = cursor_u32(data); left && !data->failed; left--) {
        struct cursor format = read_file(data);
        AUTO_FREE char *name = read_line(&format, "name: ");
        AUTO_FREE char *number = read_line(&format, "ID: ");
        uint64_t id = 0;
        data->failed |=
            format.failed || !text_to_u64(number, &id) || tracepoints->names.count >= MAX_EVENTS;
        if (data->failed)
            return;
        id_map_put(&tracepoints->index_by_id, id, (uint32_t)tracepoints->names.count);
        vec_push(&tracepoints->names,
                 string_pool_printf(strings, "%.*s:%s", MAX_NAME_LENGTH, system, name));
    }
}

void tracing_data_decode_names(struct cursor *data, struct string_pool *strings,
                               struct tracepoint_names *tracepoints)
{
    /* The version follows the magic at once. */
    const bool has_magic = text_starts_with(cursor_string(data), MAGIC);
    const bool is_big_endian = cursor_u8(data);
    data->failed |= !has_magic || is_big_endian;
    cursor_u8(data);  /* the size of a long */
    cursor_u32(data); /* of a page */
    for (int header = 0; header < 2; header++) {
        cursor_string(data);
        read_file(data);
    }
    read_system(data, "ftrace", strings, tracepoints);
    for (uint32_t left = cursor_u32(data); left && !data->failed; left--)
        read_system(data, cursor_string(data), strings, tracepoints);
}

const char *tracepoint_name(const struct tracepoint_names *tracepoints, uint64_t id)
{
    const uint32_t index = id_map_get(&tracepoints->index_by_id, id);
    return index == NO_ID ? NULL : tracepoints->names.items[index];
}
