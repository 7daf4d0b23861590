#include "cli/views/annotation.h"

#include "cli/views/handlers.h"

#include <inttypes.h>

static void write_cost(struct json_writer *json, struct code_cost cost)
{
    json_write_u64(json, "self", cost.self);
    json_write_u64(json, "total", cost.total);
}

static void write_site_targets(struct json_writer *json, const struct dispatch_site *site)
{
    json_write_array_start(json, "targets");
    vec_foreach (target, &site->targets) {
        json_write_object_start(json, NULL);
        json_write_text(json, "name", target->name);
        json_write_u64(json, "weight", target->weight);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

static void write_instruction(struct json_writer *json, const struct profile *profile,
                              const struct annotated_instruction *instruction)
{
    const struct profile_frame *frame = &profile->frames.items[instruction->frame];
    const struct listed_instruction *code = instruction->code;
    /* As text, since a kernel address does not fit a double. */
    AUTO_FREE char *address = xasprintf("0x%" PRIx64, annotated_address(profile, instruction));
    json_write_object_start(json, NULL);
    json_write_text(json, "address", address);
    json_write_text(json, "text", code ? code->text : NULL);
    json_write_text(json, "file", frame->file);
    json_write_u64(json, "line", frame->line);
    write_cost(json, instruction->cost);
    if (instruction->inner_frame != instruction->frame) {
        const struct profile_frame *inner = &profile->frames.items[instruction->inner_frame];
        json_write_text(json, "inlined",
                        profile_function_of(profile, instruction->inner_frame)->name);
        json_write_text(json, "inlined_file", inner->file);
        json_write_u64(json, "inlined_line", inner->line);
    }
    if (instruction->outer_frame != instruction->frame)
        json_write_text(json, "within",
                        profile_function_of(profile, instruction->outer_frame)->name);
    if (code && code->target_frame != NO_ID)
        json_write_text(json, "callee", profile_function_of(profile, code->target_frame)->name);
    if (instruction->site)
        write_site_targets(json, instruction->site);
    json_write_object_end(json);
}

static void write_inlined_lines(struct json_writer *json, const struct annotation_view *page,
                                const struct annotation *annotation, uint32_t first)
{
    const struct profile *profile = page->view->profile;
    json_write_array_start(json, "inlined_lines");
    for (uint32_t id = first; id != NO_ID; id = annotation_next_inlined(annotation, id)) {
        const struct inlined_line *inlined = &annotation->inlined_lines.items[id];
        const struct profile_frame *frame = &profile->frames.items[inlined->frame];
        json_write_object_start(json, NULL);
        json_write_text(json, "name", profile_function_of(profile, inlined->frame)->name);
        json_write_u64(json, "depth", inlined->depth);
        json_write_text(json, "file", frame->file);
        json_write_u64(json, "line", frame->line);
        json_write_text(json, "text",
                        frame->file ? source_cache_line(page->sources, frame->file, frame->line)
                                    : NULL);
        write_cost(json, inlined->cost);
        json_write_object_end(json);
    }
    json_write_array_end(json);
}

void write_annotation_json(struct json_writer *json, const struct annotation_view *page,
                           const struct annotation *annotation)
{
    const struct profile *profile = page->view->profile;
    const struct profile_function *function = &profile->functions.items[annotation->function];
    json_write_object_start(json, NULL);
    write_function_names(json, function);
    json_write_text(json, "module", function->module);
    write_cost(json, annotation->cost);
    json_write_array_start(json, "lines");
    vec_foreach (line, &annotation->lines) {
        json_write_object_start(json, NULL);
        json_write_text(json, "file", line->file);
        json_write_u64(json, "line", line->line);
        json_write_text(json, "text", source_cache_line(page->sources, line->file, line->line));
        write_cost(json, line->cost);
        if (line->first_inlined != NO_ID)
            write_inlined_lines(json, page, annotation, line->first_inlined);
        const handler_uses *uses = handlers_of_line(&page->view->report->handler_costs, profile,
                                                    annotation->function, line->line);
        if (uses)
            write_handler_uses(json, uses);
        json_write_object_end(json);
    }
    json_write_array_end(json);
    json_write_array_start(json, "instructions");
    vec_foreach (instruction, &annotation->instructions)
        write_instruction(json, profile, instruction);
    json_write_array_end(json);
    json_write_object_end(json);
}
