/* Declared in fuzz.h. */
#include "symbolize/jit/frames.h"
#include "symbolize/jit/lines.h"
#include "symbolize/machine/module.h"
#include "symbolize/runtimes/runtime.h"
#include "tests/fuzz/fuzz.h"

static void examine(struct jit_file *file, const struct jit_code *code)
{
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    FUZZ_CHECK(runtime_name_parse(&pool, code->symbol).name);
    CLEANUP(jit_lines_free) struct jit_lines lines = {.file = file};
    jit_lines_load(&lines, code);
    vec_foreach (range, &lines.source.ranges)
        FUZZ_CHECK(range->place == NO_ID || range->place < lines.source.places.count);

    const uint64_t offsets[] = {0, code->size / 2, code->size - 1};
    for (size_t i = 0; i < ARRAY_COUNT(offsets); i++) {
        const uint64_t runtime_address = code->first_runtime_address + offsets[i];
        FUZZ_CHECK(jit_file_code(file, code->file_offset + offsets[i]) == code);
        FUZZ_CHECK(code_history_at(&file->history, runtime_address, code->time));
        FUZZ_CHECK(code_history_first(&file->history, runtime_address));
        jit_unwind_row(file, code->file_offset + offsets[i], false);
    }
}

void fuzz_generated_code(enum jit_format format, struct bytes input)
{
    const uint8_t variant = fuzz_take_variant(&input);
    const struct perf_metadata metadata = {.emulator = variant & 1 ? "any" : NULL};
    CLEANUP(notices_free) struct notices notices = {0};
    struct module module = {0};
    if (format == JIT_DUMP && variant & FUZZ_IS_READ_CODE)
        format = JIT_READ;
    struct jit_file *file = jit_file_create(format, 1, "input");
    file->arch = variant & 2 ? ARCH_ARM64 : ARCH_X86_64;
    file->contents = (byte_buffer){xcopy(input.data, input.size), input.size, input.size};
    jit_file_parse(file, &module, &(struct jit_clock){.metadata = &metadata}, &notices);
    vec_foreach (code, &file->codes)
        examine(file, code);
    jit_file_destroy(file);
}
