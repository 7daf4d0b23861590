/* The walks of interpreters' frames, and the reading of their code. */
#include "sampler/scripts/codes.h"
#include "sampler/scripts/language.h"
#include "tests/fuzz/process/readers.h"

static void walk_twice(const struct interpreter *interpreter)
{
    static struct remote_walk remote;
    struct code_table *table = code_table_create();
    remote.walk.hint = (struct walk_hint){made_up_word(), 0, 0};
    for (uint64_t time = 1; time <= 2; time++) {
        remote.walk = (struct walk){.hint = remote.walk.hint,
                                    .own_tid = 1,
                                    .is_known_process = true,
                                    .result = {.time = time, .pid = -1, .tid = 1}};
        remote.walk.result.interpreter = *interpreter;
        script_reader_of(interpreter->language)->walk(&remote.walk);
        FUZZ_CHECK(remote.walk.result.frame_count <= WALK_MAX_FRAMES);
        struct script_stack stack = {.language = interpreter->language};
        code_table_resolve(table, &remote, &stack);
        AUTO_BUFFER byte_buffer records = {0};
        code_table_describe(table, &stack, &(struct perf_event_attr){0},
                            (struct perf_sample_id){.time = 9}, &records);
        vec_free(&stack.frames);
    }
    code_table_destroy(table);
}

/* A walk lets few objects through to these, so they are also given any. */
static void read_any_code(const struct interpreter *interpreter)
{
    const struct script_reader *reader = script_reader_of(interpreter->language);
    struct live_memory memory = {.pid = -1};
    struct live_code code = {0};
    const uint64_t object = made_up_pointer();
    if (reader->name_call) {
        const uint64_t instruction = made_up_word();
        if (instruction)
            reader->name_call(&memory, interpreter, object, (uint32_t)instruction, &code.name);
        else
            reader->name_value(&memory, interpreter,
                               &(struct walked_frame){object, made_up_pointer(), .code = object},
                               &code.name);
    }
    code.name.count = 0;
    reader->read_code(&memory, interpreter, object, &code);
    buffer_free(&code.name);
    buffer_free(&code.file);
    buffer_free(&code.opcodes);
    vec_free(&code.lines);
}

static void give_offsets(void *layout, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint32_t))
        memcpy((char *)layout + at, &(uint32_t){made_up_offset()}, sizeof(uint32_t));
}

static void read_interpreter(const struct interpreter *interpreter)
{
    (made_up_word() & 1 ? read_any_code : walk_twice)(interpreter);
}

void read_python(unsigned version)
{
    struct interpreter python = {.state_runtime_address = made_up_pointer(),
                                 .code_type_runtime_address = 8,
                                 .language = SCRIPT_PYTHON,
                                 .minor_version = 11 + version};
    give_offsets(&python.python, sizeof python.python);
    python.python.text_kind_bit = 2;
    read_interpreter(&python);
}

void read_lua(unsigned version)
{
    struct interpreter lua = {.language = SCRIPT_LUA, .minor_version = 3 + version % 2};
    for (size_t i = 0; i < 16; i++) /* past the offsets that the versions share */
        made_up_offset();
    give_offsets(&lua.lua, sizeof lua.lua);
    read_interpreter(&lua);
}
