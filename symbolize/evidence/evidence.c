#include "symbolize/evidence/evidence.h"

void evidence_init(struct evidence *evidence, struct perf_file *file,
                   struct analyzer_options options, struct thread_pool *threads,
                   struct notices *notices)
{
    *evidence =
        (struct evidence){.file = file, .options = options, .threads = threads, .notices = notices};
    machine_init(&evidence->machine,
                 (struct module_sources){&file->metadata, options.symfs, threads, NULL});
    jit_table_init(&evidence->machine.jit, file, notices);
    locations_init(&evidence->locations, &evidence->machine);
    stack_table_init(&evidence->raw_stacks);
}

void evidence_free(struct evidence *evidence)
{
    vec_free(&evidence->previous_path);
    stack_table_free(&evidence->raw_stacks);
    locations_free(&evidence->locations);
    machine_free(&evidence->machine);
}

void evidence_note_time(struct evidence *evidence, uint64_t time)
{
    if (!evidence->has_origin)
        evidence->origin_ns = time;
    evidence->has_origin = true;
    evidence->duration_ns = MAX_OF(evidence->duration_ns, evidence_elapsed(evidence, time));
}

/* Consecutive samples share most of their outer frames, which then need no hashing. */
struct raw_stack evidence_intern_stack(struct evidence *evidence, const u32_vec *locations)
{
    const size_t depth = locations->count;
    u32_vec *path = &evidence->previous_path;
    size_t level = 0;
    while (level < depth && level < path->count &&
           evidence->raw_stacks.nodes.items[path->items[level]].item ==
               locations->items[depth - 1 - level])
        level++;
    vec_resize(path, depth);
    for (; level < depth; level++)
        path->items[level] =
            stack_table_push(&evidence->raw_stacks, level ? path->items[level - 1] : EMPTY_STACK,
                             locations->items[depth - 1 - level]);
    return (struct raw_stack){*vec_last(path)};
}
