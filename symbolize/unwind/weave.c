#include "symbolize/unwind/weave.h"

#include "symbolize/jit/file.h"
#include "symbolize/runtimes/runtime.h"

static struct script_stack *stack_by(const struct unwind_request *request,
                                     enum script_language language, enum script_method method)
{
    return script_table_stack(&request->locations->machine->scripts, &request->sample->id, language,
                              method);
}

/* A sample has both only so that the read can be judged. */
static struct script_stack *stack_of(const struct unwind_request *request,
                                     enum script_language language)
{
    return stack_by(request, language, SCRIPT_BY_READ)
               ?: stack_by(request, language, SCRIPT_BY_BPF);
}

bool sample_has_scripts(const struct unwind_request *request)
{
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++)
        if (stack_of(request, language))
            return true;
    return false;
}

/* As with CPython's trampolines, which would give each function a second frame. */
static bool names_its_own_frames(const struct weaving *weaving, const struct runtime *runtime)
{
    struct string_pool *strings = &weaving->request->locations->machine->strings;
    for (size_t i = 0; runtime->parse_generated_name && i < weaving->stack->count; i++) {
        const struct location *location = weaving_location(weaving, i);
        const struct jit_file *file = location->module->jit;
        const struct jit_code *code = file ? jit_file_code(file, location->file_offset) : NULL;
        struct runtime_name name;
        if (code && runtime->parse_generated_name(strings, code->symbol, &name))
            return true;
    }
    return false;
}

static bool have_same_lines(const struct script_table *table, const script_frames *a,
                            const script_frames *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->items[i].code != b->items[i].code ||
            script_frame_line(table, &a->items[i]) != script_frame_line(table, &b->items[i]))
            return false;
    return a->count == b->count;
}

static void count_outcome(struct script_evidence *evidence, const struct script_stack *stack)
{
    const struct runtime *runtime = script_runtime(stack->language);
    uint64_t *const counts[SCRIPT_OUTCOME_COUNT] = {[SCRIPT_WHOLE] = &evidence->whole,
                                                    [SCRIPT_CUT] = &evidence->cut,
                                                    [SCRIPT_MISSED] = &evidence->missed,
                                                    [SCRIPT_RAN_ON] = &evidence->ran_on,
                                                    [SCRIPT_UNSOUND] = &evidence->unsound};
    ++*counts[stack->outcome];
    evidence->language = runtime->language;
    evidence->title = runtime->title;
    evidence->is_by_bpf = stack->method == SCRIPT_BY_BPF;
}

/* The frames that come before the native frame `index` in the woven stack. */
static void push_hosted(const struct weaving *weaving, size_t index, size_t *next, u32_vec *woven)
{
    struct locations *locations = weaving->request->locations;
    const struct script_stack *scripts = weaving->scripts;
    struct module *module = machine_script_module(locations->machine, scripts->language);
    for (; *next < scripts->frames.count && weaving->hosts[*next] <= index; ++*next) {
        const struct script_frame *frame = &scripts->frames.items[*next];
        const uint64_t offset =
            frame->code == NO_ID
                ? DROPPED_SCRIPT_OFFSET
                : script_offset(frame->code,
                                script_frame_line(&locations->machine->scripts, frame));
        vec_push(woven, locations_at(locations, module, offset, LOCATION_INSTRUCTION));
    }
}

static bool has_later_language(const struct weaving *weaving)
{
    for (uint32_t later = weaving->scripts->language + 1; later < SCRIPT_LANGUAGE_COUNT; later++)
        if (stack_of(weaving->request, later))
            return true;
    return false;
}

/* The states are large, and are brought in line only if another language will read them. */
static void insert_frames(const struct weaving *weaving, frame_states *states, u32_vec *stack)
{
    u32_vec woven = {0};
    frame_states woven_states = {0};
    const bool needs_states = has_later_language(weaving);
    vec_reserve(&woven, stack->count + weaving->scripts->frames.count + 1);
    size_t next = 0;
    for (size_t i = 0; i <= stack->count; i++) {
        push_hosted(weaving, i, &next, &woven);
        /* So each native frame still ends where the next one starts. */
        while (needs_states && woven_states.count <= woven.count)
            vec_push(&woven_states, states->items[i]);
        if (i < stack->count)
            vec_push(&woven, stack->items[i]);
    }
    vec_free(stack);
    *stack = woven;
    if (needs_states) {
        vec_free(states);
        *states = woven_states;
    }
}

/* Leaves one frame that says so, unless the sample is not within the interpreter anyway. */
static void drop_frames(struct weaving *weaving, const struct script_hosting *hosting)
{
    struct script_stack *scripts = weaving->scripts;
    scripts->frames.count = 0;
    if (scripts->outcome <= SCRIPT_CUT)
        scripts->outcome = SCRIPT_UNSOUND;
    for (uint32_t i = 0; i < weaving->stack->count && scripts->frames.count == 0; i++) {
        if (hosting->is_interpreter(weaving, i)) {
            vec_push(&scripts->frames, (struct script_frame){.code = NO_ID});
            weaving->hosts[0] = i;
        }
    }
}

/* Returns whether the stack now has the outermost script frame, if any. */
static bool weave_language(struct weaving *weaving, frame_states *states, u32_vec *stack)
{
    struct script_table *table = &weaving->request->locations->machine->scripts;
    struct script_stack *scripts = weaving->scripts;
    const struct runtime *runtime = script_runtime(scripts->language);
    if (names_its_own_frames(weaving, runtime))
        return true;
    const struct script_stack *reference =
        scripts->method == SCRIPT_BY_READ
            ? stack_by(weaving->request, scripts->language, SCRIPT_BY_BPF)
            : NULL;
    const bool differs = reference && !have_same_lines(table, &scripts->frames, &reference->frames);

    AUTO_FREE uint32_t *hosts = xcalloc(scripts->frames.count + 1, sizeof *hosts);
    weaving->hosts = hosts;
    weaving->memo = &table->memos[scripts->language];
    if (scripts->frames.count == 0 || !runtime->scripts->find_hosts(weaving))
        drop_frames(weaving, runtime->scripts);
    if (scripts->frames.count == 0)
        return true;
    insert_frames(weaving, states, stack);
    struct script_evidence *evidence = &table->evidence[scripts->language];
    count_outcome(evidence, scripts);
    if (reference && reference->outcome <= SCRIPT_CUT && scripts->outcome <= SCRIPT_CUT) {
        evidence->compared++;
        evidence->differing += differs;
    }
    return scripts->outcome != SCRIPT_CUT;
}

bool weave_scripts(const struct unwind_request *request, frame_states *states, bool is_whole,
                   u32_vec *stack)
{
    bool has_all_scripts = true;
    vec_resize(states, stack->count + 1);
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++) {
        struct weaving weaving = {request, stack, states, is_whole, stack_of(request, language),
                                  NULL,    NULL};
        if (weaving.scripts) {
            has_all_scripts &= weave_language(&weaving, states, stack);
            script_table_use_up(&request->locations->machine->scripts, weaving.scripts);
        }
    }
    return is_whole && has_all_scripts;
}
