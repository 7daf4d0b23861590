#include "formats/perf/tracing_data.h"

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
    buffer_append_text(out, "\x17\x08\x44tracing");
    append_name(out, "0.6");
    buffer_append_u8(out, 0); /* little-endian */
    buffer_append_u8(out, sizeof(uint64_t));
    buffer_append_u32(out, data->page_size);
    append_name(out, "header_page");
    append_file(out, data->header_page);
    append_name(out, "header_event");
    append_file(out, data->header_event);
    buffer_append_u32(out, 0); /* ftrace's own events */
    buffer_append_u32(out, 1); /* systems */
    append_name(out, data->system);
    buffer_append_u32(out, (uint32_t)data->formats.count);
    vec_foreach (format, &data->formats)
        append_file(out, *format);
    buffer_append_u32(out, 0); /* bytes of kernel symbols */
    buffer_append_u32(out, 0); /* of printk formats */
    buffer_append_u64(out, 0); /* of saved command lines */
}
