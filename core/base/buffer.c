#include "core/base/buffer.h"

void buffer_free(byte_buffer *buffer)
{
    vec_free(buffer);
}

void buffer_append(byte_buffer *buffer, const void *data, size_t size)
{
    if (size == 0)
        return;
    vec_reserve(buffer, buffer->count + size);
    memcpy(buffer->items + buffer->count, data, size);
    buffer->count += size;
}

void buffer_append_text(byte_buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_zeros(byte_buffer *buffer, size_t count)
{
    vec_resize(buffer, buffer->count + count);
}

void buffer_append_u8(byte_buffer *buffer, uint8_t value)
{
    vec_push(buffer, value);
}

void buffer_append_u16(byte_buffer *buffer, uint16_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_append_u32(byte_buffer *buffer, uint32_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_append_u64(byte_buffer *buffer, uint64_t value)
{
    buffer_append(buffer, &value, sizeof value);
}

void buffer_append_uleb128(byte_buffer *buffer, uint64_t value)
{
    enum {
        MAX_SIZE = 10
    };
    vec_reserve(buffer, buffer->count + MAX_SIZE);
    uint8_t *to = buffer->items + buffer->count;
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    buffer->count = (size_t)(to - buffer->items);
}

void buffer_printf(byte_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
}

void buffer_align(byte_buffer *buffer, size_t alignment)
{
    vec_resize(buffer, align_up(buffer->count, alignment));
}

const char *buffer_text(byte_buffer *buffer)
{
    vec_reserve(buffer, buffer->count + 1);
    buffer->items[buffer->count] = '\0';
    return (const char *)buffer->items;
}
