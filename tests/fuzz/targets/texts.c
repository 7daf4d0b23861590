/* The small parsers, of which the variant chooses one. */
#include "tests/fuzz/fuzz.h"

#include "core/base/file.h"
#include "core/base/text.h"
#include "formats/perf/tracing_data.h"
#include "sampler/jit/map_index.h"
#include "sampler/region/control.h"
#include "sampler/runtimes/command.h"
#include "symbolize/code/opcode_list.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static void parse_quantities(struct bytes input)
{
    AUTO_FREE char *text = fuzz_text(input);
    uint64_t number;
    double share;
    bool is_percent;
    if (text_to_duration_ns(text, &number))
        FUZZ_CHECK(number <= INT64_MAX);
    text_to_size(text, &number);
    text_to_count(text, &number);
    text_to_share(text, &share, &is_percent);
}

/* As if they had come through --control, a few bytes at a time. */
static void take_commands(struct bytes input)
{
    CLEANUP(notices_free) struct notices notices = {0};
    const struct control_options options = {0};
    struct control control;
    struct error error;
    FUZZ_CHECK(control_open(&control, &options, &notices, &error));
    for (struct cursor cursor = cursor_over(input); cursor_remaining(&cursor);) {
        const struct bytes piece = cursor_bytes(&cursor, MIN_OF(cursor_remaining(&cursor), 13));
        buffer_append(&control.unread, piece.data, piece.size);
        for (size_t taken = 0; control_next(&control); taken++)
            FUZZ_CHECK(taken < input.size);
        FUZZ_CHECK(control.unread.count < KIB);
    }
    control_close(&control);
}

/* Replaces the contents of one file, whose path it returns. */
static char *as_file(struct bytes input)
{
    static char path[32];
    static int fd = -1;
    if (fd < 0)
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd = memfd_create("input", MFD_CLOEXEC));
    FUZZ_CHECK(ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0 && file_write_all(fd, input));
    return path;
}

static void read_opcode_list(struct bytes input)
{
    CLEANUP(opcode_list_free) struct opcode_list list = {0};
    struct error error;
    if (opcode_list_read(&list, as_file(input), &error))
        vec_foreach (opcode, &list.names)
            FUZZ_CHECK(*opcode->name);
}

/* It looks at the script's first line, and runs nothing. */
static void find_runtime_of_script(struct bytes input)
{
    struct runtime_command command = runtime_command_find((char *[]){as_file(input), NULL});
    runtime_command_free(&command);
}

/* It must not matter in which pieces a map comes, but that each may start with a byte order mark.
 */
static void index_map(struct bytes input)
{
    CLEANUP(map_index_free) struct map_index whole = {0};
    CLEANUP(map_index_free) struct map_index pieces = {0};
    map_index_add(&whole, input);
    for (struct cursor cursor = cursor_over(input); cursor_remaining(&cursor);)
        map_index_add(&pieces, cursor_bytes(&cursor, MIN_OF(cursor_remaining(&cursor), 7)));
    FUZZ_CHECK(whole.lines.count == pieces.lines.count || memchr(input.data, 0xef, input.size));
    vec_foreach (line, &whole.lines) {
        FUZZ_CHECK(line->name_offset + line->name_size <= input.size);
        map_index_find(&whole, line->runtime_address);
    }
}

static void decode_tracepoints(struct bytes input)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(tracepoint_names_free) struct tracepoint_names names = {0};
    struct cursor cursor = cursor_over(input);
    tracing_data_decode_names(&cursor, &pool, &names);
}

void fuzz(struct bytes input)
{
    static void (*const parsers[])(struct bytes) = {parse_quantities, take_commands,
                                                    read_opcode_list, find_runtime_of_script,
                                                    index_map,        decode_tracepoints};
    const size_t variant = fuzz_take_variant(&input) % ARRAY_COUNT(parsers);
    parsers[variant](input);
}
