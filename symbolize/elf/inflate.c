#include "symbolize/elf/inflate.h"

#include "core/base/cursor.h"

enum {
    MAX_CODE_BITS = 15,
    END_OF_BLOCK = 256,
    LITERAL_CODES = 288, /* with those of lengths */
    DISTANCE_CODES = 32,
    SIZE_CODES = 19, /* in which the sizes of the other codes are written */
    LITERAL_BITS = 11,
    DISTANCE_BITS = 8,
    SIZE_BITS = 7,
    COPY_STEP = 16,
    STEP_ROOM = 2 + 258 + 2 * COPY_STEP, /* the most that one round of the loop writes */
};

/*
 * An entry of a table has, from its low end: 8 bits for how many bits to drop, extra ones included;
 * 4 for the size of the code alone, or for the index bits of a subtable; flags; and 16 for a value.
 */
enum {
    IS_LITERAL = 1 << 12,
    IS_RARE = 1 << 13, /* one of the next two, or else a code that means nothing */
    IS_END = 1 << 14,
    IS_SUBTABLE = 1 << 15,
};

/* Each code that is longer than the index may have a subtable to itself. */
#define TABLE_SIZE(bits, codes) ((1 << (bits)) + ((codes) << (MAX_CODE_BITS - (bits))))

struct tables {
    uint32_t literals[TABLE_SIZE(LITERAL_BITS, LITERAL_CODES)];
    uint32_t distances[TABLE_SIZE(DISTANCE_BITS, DISTANCE_CODES)];
};

/* Beyond the end of the input it yields zeros, and `position` goes on. */
struct bit_reader {
    struct bytes input;
    size_t position;
    uint64_t bits;
    uint32_t count; /* only its low byte is kept right */
};

static uint64_t last_word(struct bytes input, size_t position)
{
    uint64_t word = 0;
    if (position < input.size)
        memcpy(&word, input.data + position, input.size - position);
    return word;
}

/* Leaves at least 56 bits counted, and all 64 valid. */
static ALWAYS_INLINE void refill(struct bit_reader *reader)
{
    uint64_t word;
    if (__builtin_expect(reader->position + sizeof word <= reader->input.size, true))
        memcpy(&word, reader->input.data + reader->position, sizeof word);
    else
        word = last_word(reader->input, reader->position);
    reader->bits |= word << (reader->count & 63);
    reader->position += 7 - (reader->count >> 3 & 7);
    reader->count |= 56;
}

static ALWAYS_INLINE uint32_t low_bits(uint64_t bits, uint32_t count)
{
    return (uint32_t)(bits & ((UINT64_C(1) << count) - 1));
}

/* `entry` may also be a plain number. */
static ALWAYS_INLINE void drop(struct bit_reader *reader, uint32_t entry)
{
    reader->bits >>= entry & 63;
    reader->count -= entry;
}

static uint32_t take(struct bit_reader *reader, uint32_t count)
{
    refill(reader);
    const uint32_t value = low_bits(reader->bits, count);
    drop(reader, count);
    return value;
}

static uint64_t bits_read(const struct bit_reader *reader)
{
    return (uint64_t)reader->position * 8 - (reader->count & 63);
}

static uint32_t literal_meaning(uint32_t symbol)
{
    if (symbol <= END_OF_BLOCK)
        return symbol < END_OF_BLOCK ? symbol << 16 | IS_LITERAL : IS_RARE | IS_END;
    const uint32_t n = symbol - END_OF_BLOCK - 1;
    if (n >= 28)
        return n == 28 ? 258 << 16 : IS_RARE;
    const uint32_t extra = n < 4 ? 0 : n / 4 - 1;
    return (3 + (n < 4 ? n : (4 + n % 4) << extra)) << 16 | extra;
}

static uint32_t distance_meaning(uint32_t n)
{
    const uint32_t extra = n < 2 ? 0 : n / 2 - 1;
    return n >= 30 ? IS_RARE : (1 + (n < 2 ? n : (2 + n % 2) << extra)) << 16 | extra;
}

static uint32_t size_meaning(uint32_t symbol)
{
    return symbol << 16;
}

static uint32_t reversed(uint32_t code, uint32_t size)
{
    code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
    code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
    code = (code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f);
    return (uint32_t)__builtin_bswap16((uint16_t)code) >> (16 - size);
}

static void fill(uint32_t *table, uint32_t index_bits, uint32_t code, uint32_t size, uint32_t entry)
{
    for (uint32_t index = code; index < 1U << index_bits; index += 1U << size)
        table[index] = entry;
}

/* False unless the codes are a whole set. Only one of a single bit, or of none, may have gaps. */
static bool build_table(uint32_t *table, uint32_t index_bits, const uint8_t *sizes, uint32_t count,
                        uint32_t (*meaning)(uint32_t symbol))
{
    uint32_t counts[MAX_CODE_BITS + 1] = {0};
    for (uint32_t symbol = 0; symbol < count; symbol++)
        counts[sizes[symbol]]++;
    uint32_t next_codes[MAX_CODE_BITS + 1];
    uint32_t used = 0;
    uint32_t longest = 0;
    for (uint32_t size = 1; size <= MAX_CODE_BITS; size++) {
        next_codes[size] = used * 2;
        used = used * 2 + counts[size];
        longest = counts[size] ? size : longest;
    }
    if (used != 1U << MAX_CODE_BITS && (longest > 1 || counts[1] > 1))
        return false;
    fill(table, index_bits, 0, 0, IS_RARE);
    const uint32_t sub_bits = longest - index_bits;
    uint32_t end = 1U << index_bits;
    for (uint32_t symbol = 0; symbol < count; symbol++) {
        const uint32_t size = sizes[symbol];
        if (size == 0)
            continue;
        const uint32_t code = reversed(next_codes[size]++, size);
        if (size <= index_bits) {
            fill(table, index_bits, code, size, meaning(symbol) + size * 0x101);
            continue;
        }
        uint32_t *link = &table[low_bits(code, index_bits)];
        if (!(*link & IS_SUBTABLE)) {
            *link = end << 16 | IS_RARE | IS_SUBTABLE | sub_bits << 8 | index_bits;
            end += 1U << sub_bits;
        }
        const uint32_t rest = size - index_bits;
        fill(table + (*link >> 16), sub_bits, code >> index_bits, rest,
             meaning(symbol) + rest * 0x101);
    }
    return true;
}

static bool build_tables(struct tables *tables, const uint8_t *sizes, uint32_t literal_count,
                         uint32_t distance_count)
{
    return build_table(tables->literals, LITERAL_BITS, sizes, literal_count, literal_meaning) &&
           build_table(tables->distances, DISTANCE_BITS, sizes + literal_count, distance_count,
                       distance_meaning);
}

static bool build_fixed_tables(struct tables *tables)
{
    uint8_t sizes[LITERAL_CODES + DISTANCE_CODES];
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++)
        sizes[i] = i < 144 ? 8 : i < 256 ? 9 : i < 280 ? 7 : i < LITERAL_CODES ? 8 : 5;
    return build_tables(tables, sizes, LITERAL_CODES, DISTANCE_CODES);
}

static bool read_tables(struct bit_reader *reader, struct tables *tables)
{
    static const uint8_t order[SIZE_CODES] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                              11, 4,  12, 3, 13, 2, 14, 1, 15};
    const uint32_t literal_count = 257 + take(reader, 5);
    const uint32_t count = literal_count + 1 + take(reader, 5);
    const uint32_t size_count = 4 + take(reader, 4);
    uint8_t sizes[LITERAL_CODES + DISTANCE_CODES] = {0};
    for (uint32_t i = 0; i < size_count; i++)
        sizes[order[i]] = (uint8_t)take(reader, 3);
    uint32_t table[1 << SIZE_BITS];
    if (!build_table(table, SIZE_BITS, sizes, SIZE_CODES, size_meaning))
        return false;
    for (uint32_t at = 0; at < count;) {
        refill(reader);
        const uint32_t entry = table[low_bits(reader->bits, SIZE_BITS)];
        drop(reader, entry);
        const uint32_t symbol = entry >> 16;
        const uint32_t run = symbol < 16    ? 1
                             : symbol == 16 ? 3 + take(reader, 2)
                             : symbol == 17 ? 3 + take(reader, 3)
                                            : 11 + take(reader, 7);
        if ((entry & IS_RARE) || run > count - at || (symbol == 16 && at == 0))
            return false;
        memset(sizes + at, symbol < 16 ? (int)symbol : symbol == 16 ? sizes[at - 1] : 0, run);
        at += run;
    }
    return build_tables(tables, sizes, literal_count, count - literal_count);
}

static ALWAYS_INLINE uint32_t enter_subtable(struct bit_reader *reader, const uint32_t *table,
                                             uint32_t link)
{
    drop(reader, link);
    return table[(link >> 16) + low_bits(reader->bits, link >> 8 & 15)];
}

/* A length or a distance. */
static ALWAYS_INLINE uint32_t take_number(struct bit_reader *reader, uint32_t entry)
{
    const uint32_t extra = low_bits(reader->bits, entry & 63) >> (entry >> 8 & 15);
    drop(reader, entry);
    return (entry >> 16) + extra;
}

/* It writes beyond `length`. */
static ALWAYS_INLINE void repeat(uint8_t *to, size_t distance, size_t length)
{
    const uint8_t *from = to - distance;
    if (__builtin_expect(distance >= COPY_STEP, true)) {
        memcpy(to, from, COPY_STEP);
        for (size_t at = COPY_STEP; __builtin_expect(at < length, false); at += COPY_STEP)
            memcpy(to + at, from + at, COPY_STEP);
    } else if (distance >= length) {
        memmove(to, from, COPY_STEP);
    } else {
        for (size_t at = 0; at < length; at++)
            to[at] = from[at];
    }
}

/*
 * Until the block ends, or else `output` is nearly full. Each entry is fetched as early as it can
 * be, so that it is there when the branch before it turns out to have been mispredicted.
 */
static ALWAYS_INLINE enum inflate_result decode(struct bit_reader *outer,
                                                const struct tables *tables, byte_buffer *output)
{
    struct bit_reader reader = *outer;
    uint8_t *const start = output->items;
    const uint8_t *const stop = start + output->capacity - STEP_ROOM;
    uint8_t *to = start + output->count;
    enum inflate_result result = INFLATE_MORE;
    refill(&reader);
    uint32_t entry = tables->literals[low_bits(reader.bits, LITERAL_BITS)];
    while (to < stop) {
        refill(&reader);
        if (entry & IS_LITERAL) {
            drop(&reader, entry);
            *to++ = (uint8_t)(entry >> 16);
            entry = tables->literals[low_bits(reader.bits, LITERAL_BITS)];
            if (entry & IS_LITERAL) {
                drop(&reader, entry);
                *to++ = (uint8_t)(entry >> 16);
                entry = tables->literals[low_bits(reader.bits, LITERAL_BITS)];
                if (entry & IS_LITERAL) {
                    drop(&reader, entry);
                    *to++ = (uint8_t)(entry >> 16);
                    entry = tables->literals[low_bits(reader.bits, LITERAL_BITS)];
                    continue;
                }
            }
        }
        if (__builtin_expect(entry & IS_RARE, false)) {
            if (entry & IS_SUBTABLE)
                entry = enter_subtable(&reader, tables->literals, entry);
            if (entry & IS_LITERAL)
                continue;
            if (entry & IS_RARE) {
                drop(&reader, entry);
                result = entry & IS_END ? INFLATE_ENDED : INFLATE_DAMAGED;
                break;
            }
        }
        const uint32_t length = take_number(&reader, entry);
        entry = tables->distances[low_bits(reader.bits, DISTANCE_BITS)];
        refill(&reader);
        if (__builtin_expect(entry & IS_RARE, false)) {
            if (entry & IS_SUBTABLE)
                entry = enter_subtable(&reader, tables->distances, entry);
            if (entry & IS_RARE) {
                result = INFLATE_DAMAGED;
                break;
            }
        }
        const uint32_t distance = take_number(&reader, entry);
        entry = tables->literals[low_bits(reader.bits, LITERAL_BITS)];
        if (__builtin_expect(distance > (size_t)(to - start), false)) {
            result = INFLATE_DAMAGED;
            break;
        }
        repeat(to, distance, length);
        to += length;
    }
    /* It may have come from a subtable, whose link has been dropped. */
    if (result == INFLATE_MORE && (entry & IS_LITERAL)) {
        refill(&reader);
        drop(&reader, entry);
        *to++ = (uint8_t)(entry >> 16);
    }
    output->count = (size_t)(to - start);
    *outer = reader;
    return result;
}

#ifdef __x86_64__
__attribute__((target("bmi2"))) static enum inflate_result
decode_with_bmi2(struct bit_reader *reader, const struct tables *tables, byte_buffer *output)
{
    return decode(reader, tables, output);
}
#endif

static enum inflate_result decode_quickly(struct bit_reader *reader, const struct tables *tables,
                                          byte_buffer *output)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("bmi2"))
        return decode_with_bmi2(reader, tables, output);
#endif
    return decode(reader, tables, output);
}

static bool inflate_coded(struct bit_reader *reader, bool has_own_codes, byte_buffer *output,
                          size_t max_count)
{
    struct tables tables;
    if (!(has_own_codes ? read_tables(reader, &tables) : build_fixed_tables(&tables)))
        return false;
    enum inflate_result result = INFLATE_MORE;
    while (result == INFLATE_MORE && output->count <= max_count &&
           bits_read(reader) / 8 < reader->input.size) {
        vec_reserve(output, output->count + (size_t)2 * STEP_ROOM);
        result = decode_quickly(reader, &tables, output);
    }
    return result == INFLATE_ENDED;
}

static bool copy_stored(struct bit_reader *reader, byte_buffer *output)
{
    struct cursor cursor = cursor_at(reader->input, (bits_read(reader) + 7) / 8);
    const uint16_t size = cursor_u16(&cursor);
    const bool is_sound = (size ^ cursor_u16(&cursor)) == UINT16_MAX;
    const struct bytes stored = cursor_bytes(&cursor, size);
    buffer_append(output, stored.data, stored.size);
    *reader = (struct bit_reader){reader->input, .position = cursor.position};
    return is_sound && !cursor.failed;
}

enum inflate_result inflate_block(struct bytes input, uint64_t *bit_position, byte_buffer *output,
                                  size_t max_count)
{
    enum {
        STORED,
        FIXED_CODES,
        OWN_CODES
    };
    struct bit_reader reader = {input, .position = *bit_position / 8};
    take(&reader, *bit_position % 8);
    const bool is_last = take(&reader, 1);
    const uint32_t type = take(&reader, 2);
    const bool is_sound =
        type == STORED
            ? copy_stored(&reader, output)
            : type <= OWN_CODES && inflate_coded(&reader, type == OWN_CODES, output, max_count);
    *bit_position = bits_read(&reader);
    if (!is_sound || output->count > max_count || (*bit_position + 7) / 8 > input.size)
        return INFLATE_DAMAGED;
    return is_last ? INFLATE_ENDED : INFLATE_MORE;
}
