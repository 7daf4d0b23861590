#include "symbolize/machine/scripts.h"

#include "symbolize/runtimes/runtime.h"

_Static_assert((int)SCRIPT_LANGUAGE_COUNT == MAX_SCRIPT_LANGUAGES, "a profile has room for each");

enum {
    MAX_NOTICES = 16
};

const struct runtime *script_runtime(enum script_language language)
{
    return language == SCRIPT_PYTHON ? &python_runtime : &lua_runtime;
}

void script_table_free(struct script_table *table)
{
    vec_foreach (script, &table->scripts) {
        vec_free(&script->code.lines);
        buffer_free(&script->opcodes);
    }
    for (size_t i = 0; i < ARRAY_COUNT(table->waiting); i++)
        vec_free(&table->waiting[i].stack.frames);
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++)
        if (table->memos[language])
            script_runtime(language)->scripts->forget(table->memos[language]);
    vec_free(&table->scripts);
    vec_free(&table->notices);
    id_map_free(&table->script_by_number);
}

static struct known_script *intern_script(struct script_table *table, uint32_t number)
{
    uint32_t index = id_map_get(&table->script_by_number, number);
    if (index == NO_ID) {
        index = (uint32_t)table->scripts.count;
        vec_resize(&table->scripts, index + 1);
        id_map_put(&table->script_by_number, number, index);
    }
    return &table->scripts.items[index];
}

/* A code may be there twice. */
static bool take_code(struct script_table *table, struct string_pool *strings, struct cursor *body)
{
    struct script_code code = {0};
    const bool is_sound = script_code_parse(body, &code);
    struct known_script *script = is_sound ? intern_script(table, code.number) : NULL;
    if (!script || script->is_defined) {
        vec_free(&code.lines);
        return is_sound;
    }
    code.name = string_pool_intern(strings, code.name);
    code.file = string_pool_intern(strings, code.file);
    buffer_append(&script->opcodes, code.opcodes.data, code.opcodes.size);
    code.opcodes = buffer_bytes(&script->opcodes);
    script->code = code;
    script->is_defined = true;
    return true;
}

static bool take_name(struct script_table *table, struct string_pool *strings, struct cursor *body)
{
    struct script_name name;
    if (!script_name_parse(body, &name))
        return false;
    struct known_script *script = intern_script(table, name.code);
    if (name.rank > script->called_rank) {
        script->called = string_pool_intern(strings, name.name);
        script->called_rank = name.rank;
    }
    return true;
}

/* Turns the numbers of codes into indexes. Returns whether all are defined. */
static bool resolve_codes(const struct script_table *table, struct script_stack *stack)
{
    bool are_defined = true;
    vec_foreach (frame, &stack->frames) {
        frame->code = id_map_get(&table->script_by_number, frame->code);
        are_defined &= frame->code != NO_ID && table->scripts.items[frame->code].is_defined;
    }
    if (!are_defined)
        stack->outcome = SCRIPT_UNSOUND;
    if (stack->outcome > SCRIPT_CUT)
        stack->frames.count = 0;
    return are_defined;
}

static struct waiting_stack *evict_oldest(struct script_table *table)
{
    struct waiting_stack *waiting =
        &table->waiting[table->stack_count++ % ARRAY_COUNT(table->waiting)];
    waiting->time = waiting->stack.frames.count = 0;
    return waiting;
}

static bool take_stack(struct script_table *table, const struct perf_sample_id *id,
                       struct cursor *body)
{
    struct waiting_stack *waiting = evict_oldest(table);
    if (!script_stack_parse(body, &waiting->stack))
        return false;
    resolve_codes(table, &waiting->stack);
    waiting->tid = id->tid;
    waiting->time = script_sample_time(id->time);
    table->latest_time = MAX_OF(table->latest_time, waiting->time);
    return true;
}

bool script_table_preview(const struct script_table *table, struct bytes record,
                          struct script_stack *stack)
{
    struct cursor body;
    stack->frames.count = 0;
    return script_record_open(record, &body) == SCRIPT_RECORD_STACK &&
           script_stack_parse(&body, stack) && resolve_codes(table, stack);
}

void script_table_pass_stack(struct script_table *table)
{
    evict_oldest(table);
}

bool script_table_apply(struct script_table *table, struct string_pool *strings,
                        const struct perf_sample_id *id, struct bytes record)
{
    struct cursor body;
    switch (script_record_open(record, &body)) {
    case SCRIPT_RECORD_CODE:
        return take_code(table, strings, &body);
    case SCRIPT_RECORD_NAME:
        return take_name(table, strings, &body);
    case SCRIPT_RECORD_STACK:
        return take_stack(table, id, &body);
    case SCRIPT_RECORD_NOTICE:
        if (table->notices.count < MAX_NOTICES)
            vec_push(&table->notices, string_pool_intern(strings, cursor_string(&body)));
        return !body.failed;
    default:
        return true;
    }
}

struct script_stack *script_table_stack(struct script_table *table,
                                        const struct perf_sample_id *sample,
                                        enum script_language language, enum script_method method)
{
    if (sample->time == 0 || sample->time > table->latest_time)
        return NULL;
    for (size_t i = 0; i < MIN_OF(table->stack_count, ARRAY_COUNT(table->waiting)); i++) {
        struct waiting_stack *waiting = &table->waiting[i];
        if (waiting->time == sample->time && waiting->tid == sample->tid &&
            waiting->stack.language == language && waiting->stack.method == method)
            return &waiting->stack;
    }
    return NULL;
}

void script_table_use_up(struct script_table *table, const struct script_stack *stack)
{
    for (size_t i = 0; i < ARRAY_COUNT(table->waiting); i++)
        if (&table->waiting[i].stack == stack)
            table->waiting[i].time = 0;
}

uint32_t script_frame_line(const struct script_table *table, const struct script_frame *frame)
{
    return frame->flags & FRAME_HAS_NO_INSTRUCTION
               ? 0
               : line_runs_find(&table->scripts.items[frame->code].code.lines, frame->instruction);
}
