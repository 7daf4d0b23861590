#include "symbolize/names/signatures.h"

#include "core/base/text.h"
#include "formats/jit/function_note.h"

/* A process that had the module, and where. */
struct loading {
    const struct jit_process *process;
    const struct mapping *mapping;
    uint64_t last_time;
};

typedef VEC(struct loading) loadings;

static bool sign(struct module_names *names, const struct live_note *stored,
                 struct named_frame *frame)
{
    struct function_note note;
    if (!stored || !frame->is_of_runtime || !function_note_decode(stored->value, &note))
        return false;
    const struct function_facts facts = {
        .name = frame->function,
        .distinction = string_pool_printf(&names->strings, "%s:%u", note.signature, note.line),
        .signature = note.signature};
    frame->facts = arena_copy(&names->facts, &facts, sizeof facts);
    const char *file = note.file + (text_starts_with(note.file, "./") ? strlen("./") : 0);
    frame->definition =
        (struct source_position){string_pool_intern(&names->strings, file), note.line, 0};
    return true;
}

bool frame_is_signed(const struct named_frame *frame)
{
    return frame->facts && frame->facts->name == frame->function && frame->facts->signature;
}

bool sign_generated_function(struct module_names *names, const struct jit_code *code,
                             struct named_frame *frame)
{
    const struct jit_file *file = names->module->jit;
    const uint64_t time = MAX_OF(code->time, file->process_time);
    return file->space && sign(names,
                               jit_process_note(jit_process_at(file->space, time), FUNCTION_TOPIC,
                                                code->first_runtime_address, time),
                               frame);
}

/* The process's own, and those that it has inherited. */
static void add_loadings(const struct module_names *names, const struct jit_process *process,
                         uint64_t last_time, loadings *found)
{
    enum {
        MAX_LOADINGS = 4096
    };
    uint64_t until = last_time;
    for (const struct jit_process *maker = process; maker; maker = maker->parent) {
        const struct address_space *space = maker->space;
        for (size_t i = vec_count_at_most(&space->changes, time, until);
             i-- > 0 && space->changes.items[i].time >= maker->start_time;) {
            const uint32_t id = space->changes.items[i].mapping;
            const struct mapping *mapping = id == NO_ID ? NULL : &space->store->mappings.items[id];
            if (mapping && mapping->module == names->module && found->count < MAX_LOADINGS)
                vec_push(found, (struct loading){process, mapping, last_time});
        }
        until = maker->start_time;
    }
}

static loadings find_loadings(const struct module_names *names)
{
    loadings found = {0};
    vec_foreach (space, &names->machine->spaces) {
        uint64_t last_time = UINT64_MAX;
        for (const struct jit_process *process = (*space)->generated; process;
             process = process->earlier) {
            if (note_table_list(process->notes, process->pid, FUNCTION_TOPIC).count)
                add_loadings(names, process, last_time, &found);
            last_time = process->start_time - 1;
        }
    }
    return found;
}

static const struct live_note *note_at(const loadings *all, uint64_t file_offset)
{
    vec_foreach (loading, all) {
        const struct mapping *mapping = loading->mapping;
        const struct live_note *note = jit_process_note(
            loading->process, FUNCTION_TOPIC,
            mapping->runtime_address + file_offset - mapping->file_offset, loading->last_time);
        if (note)
            return note;
    }
    return NULL;
}

void sign_compiled_functions(struct module_names *names)
{
    loadings all = {0};
    const struct elf_symbol *last_symbol = NULL;
    const struct named_frame *last = NULL;
    for (size_t i = 0; i < names->locations.count; i++) {
        const struct location *location = names->locations.items[i];
        struct named_frame *frame = &names->frames.items[names->ranges.items[i].first];
        const struct elf_symbol *symbol =
            frame->is_of_runtime ? module_symbol(names->module, location->link_address) : NULL;
        if (!symbol)
            continue;
        if (!last) {
            all = find_loadings(names);
            explain_missing_signatures(names);
        }
        if (symbol != last_symbol) {
            const uint64_t distance = location->link_address - symbol->link_address;
            sign(names, note_at(&all, location->file_offset - distance), frame);
        } else if (frame_is_signed(last)) {
            frame->facts = last->facts;
            frame->definition = last->definition;
        }
        last_symbol = symbol;
        last = frame;
    }
    vec_free(&all);
}

void explain_missing_signatures(struct module_names *names)
{
    vec_foreach (process, &names->machine->jit.processes) {
        const char *why = jit_process_generator(*process)
                              ? jit_process_text(*process, UNREAD_TOPIC, 0, UINT64_MAX)
                              : NULL;
        if (why)
            notices_add(&names->module->notices, "%s", why);
    }
}
