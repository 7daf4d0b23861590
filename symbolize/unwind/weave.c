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

void weave_tally_add(struct script_table *table, struct weave_tally tally)
{
    if (!tally.has_frames)
        return;
    struct script_evidence *evidence = &table->evidence[tally.language];
    const struct runtime *runtime = script_runtime(tally.language);
    uint64_t *const counts[SCRIPT_OUTCOME_COUNT] = {[SCRIPT_WHOLE] = &evidence->whole,
                                                    [SCRIPT_CUT] = &evidence->cut,
                                                    [SCRIPT_MISSED] = &evidence->missed,
                                                    [SCRIPT_RAN_ON] = &evidence->ran_on,
                                                    [SCRIPT_UNSOUND] = &evidence->unsound};
    ++*counts[tally.outcome];
    evidence->language = runtime->language;
    evidence->title = runtime->title;
    evidence->is_by_bpf = tally.method == SCRIPT_BY_BPF;
}

/* The frames that come before the native frame `index` in the woven stack. */
static void push_hosted(const struct weaving *weaving, struct module *module, size_t index,
                        size_t *next, u32_vec *woven)
{
    struct locations *locations = weaving->request->locations;
    const struct script_stack *scripts = weaving->scripts;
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

/* The states are large, so they are brought in line only if given. */
static void insert_frames(const struct weaving *weaving, u32_vec *woven, frame_states *states,
                          u32_vec *stack)
{
    struct module *module =
        machine_script_module(weaving->request->locations->machine, weaving->scripts->language);
    frame_states woven_states = {0};
    woven->count = 0;
    vec_reserve(woven, stack->count + weaving->scripts->frames.count + 1);
    size_t next = 0;
    for (size_t i = 0; i <= stack->count; i++) {
        push_hosted(weaving, module, i, &next, woven);
        /* So each native frame still ends where the next one starts. */
        while (states && woven_states.count <= woven->count)
            vec_push(&woven_states, states->items[i]);
        if (i < stack->count)
            woven->items[woven->count++] = stack->items[i];
    }
    const u32_vec spare = *stack;
    *stack = *woven;
    *woven = spare;
    if (states) {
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

void loom_free(struct loom *loom)
{
    vec_free(&loom->hosts);
    vec_free(&loom->woven);
}

/* `states` is NULL unless another language will read them. */
static struct weave_tally weave(struct weaving *weaving, struct loom *loom, frame_states *states,
                                u32_vec *stack)
{
    struct script_stack *scripts = weaving->scripts;
    const struct script_hosting *hosting = script_runtime(scripts->language)->scripts;
    loom->hosts.count = 0;
    vec_resize(&loom->hosts, scripts->frames.count + 1);
    weaving->hosts = loom->hosts.items;
    if (scripts->frames.count == 0 || !hosting->find_hosts(weaving))
        drop_frames(weaving, hosting);
    if (scripts->frames.count == 0)
        return (struct weave_tally){0};
    insert_frames(weaving, &loom->woven, states, stack);
    return (struct weave_tally){true, (uint8_t)scripts->language, (uint8_t)scripts->method,
                                (uint8_t)scripts->outcome};
}

/* Returns whether the stack now has the outermost script frame, if any. */
static bool weave_language(struct weaving *weaving, struct loom *loom, frame_states *states,
                           u32_vec *stack)
{
    struct script_table *table = &weaving->request->locations->machine->scripts;
    struct script_stack *scripts = weaving->scripts;
    if (names_its_own_frames(weaving, script_runtime(scripts->language)))
        return true;
    const struct script_stack *reference =
        scripts->method == SCRIPT_BY_READ
            ? stack_by(weaving->request, scripts->language, SCRIPT_BY_BPF)
            : NULL;
    const bool differs = reference && !have_same_lines(table, &scripts->frames, &reference->frames);

    weaving->memo = &table->memos[scripts->language];
    const struct weave_tally tally =
        weave(weaving, loom, has_later_language(weaving) ? states : NULL, stack);
    weave_tally_add(table, tally);
    if (tally.has_frames && reference && reference->outcome <= SCRIPT_CUT &&
        scripts->outcome <= SCRIPT_CUT) {
        table->evidence[scripts->language].compared++;
        table->evidence[scripts->language].differing += differs;
    }
    return tally.outcome != SCRIPT_CUT;
}

bool weave_scripts(const struct unwind_request *request, struct loom *loom, frame_states *states,
                   bool is_whole, u32_vec *stack)
{
    bool has_all_scripts = true;
    vec_resize(states, stack->count + 1);
    for (uint32_t language = 0; language < SCRIPT_LANGUAGE_COUNT; language++) {
        struct weaving weaving = {request, stack, states, is_whole, stack_of(request, language),
                                  NULL,    NULL};
        if (weaving.scripts) {
            has_all_scripts &= weave_language(&weaving, loom, states, stack);
            script_table_use_up(&request->locations->machine->scripts, weaving.scripts);
        }
    }
    return is_whole && has_all_scripts;
}

/* A memo depends on earlier samples, and names of generated code go to the machine's pool. */
bool can_weave_early(const struct unwind_request *request, const struct script_stack *scripts,
                     const u32_vec *stack)
{
    const struct locations *locations = request->locations;
    if (script_runtime(scripts->language)->scripts->forget ||
        !locations->machine->scripts.modules[scripts->language])
        return false;
    vec_foreach (id, stack)
        if (locations->all.items[*id].module->jit)
            return false;
    return true;
}

bool weave_early(const struct unwind_request *request, struct loom *loom, frame_states *states,
                 bool is_whole, u32_vec *stack, struct script_stack *scripts,
                 struct weave_tally *tally)
{
    vec_resize(states, stack->count + 1);
    struct weaving weaving = {request, stack, states, is_whole, scripts, NULL, NULL};
    *tally = weave(&weaving, loom, NULL, stack);
    return is_whole && tally->outcome != SCRIPT_CUT;
}
