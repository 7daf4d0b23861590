/* Declared in fuzz.h. */
#include "formats/perf/reader.h"
#include "tests/fuzz/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

struct part {
    size_t offset;
    size_t size;
};

typedef VEC(struct part) parts;

static uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return (hash_combine(++*state, 0) >> 8) % MAX_OF(bound, 1);
}

/* The attributes, each record and each run of trace. */
static parts find_parts(struct bytes contents)
{
    parts found = {0};
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    if (!perf_file_parse(&file, "input", contents, &notices, &error))
        return found;
    struct perf_file_header header;
    struct cursor cursor = cursor_over(contents);
    cursor_copy(&cursor, &header, sizeof header);
    if (file.data_start != PERF_PIPE_HEADER_SIZE)
        vec_push(&found, (struct part){header.attrs.file_offset, header.attrs.size});
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    for (struct perf_record record; perf_reader_next_stored(reader, &record);) {
        vec_push(&found, (struct part){record.file_offset, record.bytes.size});
        if (record.payload.size >= sizeof(uint64_t))
            vec_push(&found,
                     (struct part){record.file_offset + record.bytes.size, record.payload.size});
    }
    perf_reader_destroy(reader);
    return found;
}

/* Early fields say most about a record, and its last ones whose it is and when. */
static size_t random_field(uint64_t *state, struct part part, size_t width)
{
    const size_t count = part.size / width;
    const size_t near = random_below(state, MIN_OF(count, 64 / width));
    const size_t choices[] = {near, count - 1 - near / 2, random_below(state, count)};
    return part.offset + width * choices[random_below(state, ARRAY_COUNT(choices))];
}

static void change_field(uint64_t *state, uint8_t *data, struct part part, struct part other)
{
    const size_t width = random_below(state, 2) ? 4 : 8;
    uint8_t *field = data + random_field(state, part, width);
    /* Keeping the size keeps the records that follow. */
    const size_t kept = field + width == data + part.offset + 8 ? 2 : 0;
    uint64_t old = 0, borrowed = 0;
    memcpy(&old, field, width);
    memcpy(&borrowed, data + random_field(state, other, width), width);
    const uint64_t bit = UINT64_C(1) << random_below(state, 8 * width);
    const uint64_t values[] = {0,       UINT64_MAX, bit,      bit - 1,  old ^ bit,
                               old + 1, old - 1,    borrowed, borrowed, random_below(state, 22)};
    memcpy(field, &values[random_below(state, ARRAY_COUNT(values))], width - kept);
}

size_t fuzz_mutate_recording(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint64_t state = (uint64_t)seed << 32;
    parts found = random_below(&state, 8) ? find_parts((struct bytes){data, size}) : (parts){0};
    if (found.count == 0)
        return LLVMFuzzerMutate(data, size, max_size);
    for (uint64_t left = 1 + random_below(&state, 6); left > 0; left--)
        change_field(&state, data, found.items[random_below(&state, found.count)],
                     found.items[random_below(&state, found.count)]);
    if (random_below(&state, 2))
        data[size - 1] = (uint8_t)random_below(&state, 256);
    vec_free(&found);
    return size;
}
