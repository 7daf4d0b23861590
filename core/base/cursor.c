#include "core/base/cursor.h"

/* Returns the low 64 bits, and how many bits the encoding held. */
static uint64_t read_leb128(struct cursor *cursor, uint64_t *bits)
{
    uint64_t value = 0;
    uint8_t byte;
    *bits = 0;
    do {
        byte = cursor_u8(cursor);
        if (*bits < 64)
            value |= (uint64_t)(byte & 0x7f) << *bits;
        *bits += 7;
    } while (byte & 0x80);
    return cursor->failed ? 0 : value;
}

uint64_t cursor_uleb128(struct cursor *cursor)
{
    enum {
        MAX_SIZE = 10
    };
    /* Away from the end, no byte needs a check of its own. */
    if (cursor_remaining(cursor) >= MAX_SIZE) {
        const uint8_t *bytes = cursor->data + cursor->position;
        uint64_t value = 0;
        for (size_t i = 0; i < MAX_SIZE; i++) {
            value |= (uint64_t)(bytes[i] & 0x7f) << 7 * i;
            if (bytes[i] < 0x80) {
                cursor->position += i + 1;
                return value;
            }
        }
    }
    uint64_t bits;
    return read_leb128(cursor, &bits);
}

int64_t cursor_sleb128(struct cursor *cursor)
{
    uint64_t bits;
    uint64_t value = read_leb128(cursor, &bits);
    if (bits < 64 && (value >> (bits - 1) & 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

const char *cursor_string(struct cursor *cursor)
{
    const size_t remaining = cursor_remaining(cursor);
    const size_t length =
        remaining ? strnlen((const char *)cursor->data + cursor->position, remaining) : 0;
    const struct bytes text = cursor_bytes(cursor, length + 1);
    return text.data ? (const char *)text.data : "";
}
