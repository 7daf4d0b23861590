#include "core/analysis/annotation.h"

struct annotator {
    struct annotation *annotation;
    const struct profile *profile;
    struct id_map index_of_byte; /* into the instructions */
    u32_vec line_of_instruction; /* NO_ID without one */
    /* The last cost that was added to each total, so that recursion counts once. */
    u32_vec instruction_stamps;
    u32_vec line_stamps;
    u32_vec inlined_stamps;
    struct id_map inlined_by_place;
    /* By stack: the next one below that ends in the function, at a place that is new there. */
    uint32_t *next_visit;
};

static const struct profile_frame *frame_at(const struct annotator *annotator, uint32_t frame)
{
    return &annotator->profile->frames.items[frame];
}

static uint64_t byte_key(const struct profile_frame *frame, uint64_t distance)
{
    return hash_combine(frame->file_offset + distance, frame->binary);
}

/*
 * Takes one instruction's frames off the end of `*stack`. If the function is among them, tells
 * which are which.
 */
static bool pop_instruction(const struct annotator *annotator, uint32_t *stack,
                            struct annotated_instruction *found)
{
    const struct stack_node *nodes = annotator->profile->stacks.nodes.items;
    *found = (struct annotated_instruction){
        .frame = NO_ID, .inner_frame = nodes[*stack].item, .stack = *stack, .inlined = NO_ID};
    do {
        found->outer_frame = nodes[*stack].item;
        if (frame_at(annotator, found->outer_frame)->function == annotator->annotation->function)
            found->frame = found->outer_frame;
        *stack = nodes[*stack].caller;
    } while (*stack != EMPTY_STACK && frame_is_inlined(frame_at(annotator, found->outer_frame)));
    return found->frame != NO_ID;
}

/* A walk by these links meets each of the function's places once, however deep it recurses. */
static uint32_t *link_visits(const struct annotator *annotator)
{
    const struct stack_table *stacks = &annotator->profile->stacks;
    uint32_t *next = xcalloc(stacks->nodes.count, sizeof *next);
    AUTO_FREE bool *is_visited = xcalloc(stacks->nodes.count, sizeof *is_visited);
    for (uint32_t stack = 1; stack < stacks->nodes.count; stack++) {
        uint32_t below = stack;
        struct annotated_instruction found;
        is_visited[stack] = pop_instruction(annotator, &below, &found);
        next[stack] = is_visited[below] ? below : next[below];
        for (uint32_t at = next[stack]; is_visited[stack] && at != EMPTY_STACK; at = next[at])
            is_visited[stack] = stacks->nodes.items[at].item != found.inner_frame;
    }
    return next;
}

static uint32_t find_instruction(const struct annotator *annotator, uint32_t frame)
{
    return id_map_get(&annotator->index_of_byte, byte_key(frame_at(annotator, frame), 0));
}

static void index_instruction(struct annotator *annotator, uint32_t index)
{
    const struct annotated_instruction *instruction =
        &annotator->annotation->instructions.items[index];
    for (size_t i = 0; i < (instruction->code ? instruction->code->size : 1); i++)
        id_map_put(&annotator->index_of_byte,
                   byte_key(frame_at(annotator, instruction->inner_frame), i), index);
}

static void add_instruction(struct annotator *annotator, struct annotated_instruction instruction)
{
    vec_push(&annotator->annotation->instructions, instruction);
    index_instruction(annotator, (uint32_t)annotator->annotation->instructions.count - 1);
}

static int compare_instructions(const void *left, const void *right, void *context)
{
    const struct annotated_instruction *a = left;
    const struct annotated_instruction *b = right;
    const struct profile_frame *first = frame_at(context, a->inner_frame);
    const struct profile_frame *second = frame_at(context, b->inner_frame);
    return COMPARE(first->binary, second->binary)
               ?: COMPARE(first->file_offset, second->file_offset);
}

/* The listed instructions, and then the addresses with a cost whose code is not at hand. */
static void gather_instructions(struct annotator *annotator, const uint64_t *self_weights)
{
    const struct profile *profile = annotator->profile;
    struct annotated_instruction found;
    uint32_t piece = 0;
    vec_foreach (code, &profile->listing) {
        piece += code->starts_piece;
        if (pop_instruction(annotator, &(uint32_t){code->stack}, &found)) {
            found.code = code;
            found.piece = piece;
            add_instruction(annotator, found);
        }
    }
    for (uint32_t leaf = 1; leaf < profile->stacks.nodes.count; leaf++)
        for (uint32_t stack = leaf; self_weights[leaf] && stack != EMPTY_STACK;
             stack = annotator->next_visit[stack])
            if (pop_instruction(annotator, &(uint32_t){stack}, &found) &&
                find_instruction(annotator, found.inner_frame) == NO_ID)
                add_instruction(annotator, found);

    struct annotation *annotation = annotator->annotation;
    if (annotation->instructions.count)
        qsort_r(annotation->instructions.items, annotation->instructions.count, sizeof found,
                compare_instructions, annotator);
    for (uint32_t i = 0; i < annotation->instructions.count; i++)
        index_instruction(annotator, i);
}

static int compare_lines(const void *left, const void *right)
{
    const struct annotated_line *a = left;
    const struct annotated_line *b = right;
    return strcmp(a->file, b->file) ?: COMPARE(a->line, b->line);
}

static void gather_lines(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    vec_foreach (instruction, &annotation->instructions) {
        const struct profile_frame *frame = frame_at(annotator, instruction->frame);
        if (frame->file && frame->line)
            vec_push(&annotation->lines, (struct annotated_line){.file = frame->file,
                                                                 .line = frame->line,
                                                                 .first_inlined = NO_ID});
    }
    vec_sort(&annotation->lines, compare_lines);
    size_t kept = 0;
    vec_foreach (line, &annotation->lines)
        if (kept == 0 || compare_lines(line, &annotation->lines.items[kept - 1]) != 0)
            annotation->lines.items[kept++] = *line;
    annotation->lines.count = kept;

    vec_foreach (instruction, &annotation->instructions) {
        const struct profile_frame *frame = frame_at(annotator, instruction->frame);
        const struct annotated_line key = {.file = frame->file, .line = frame->line};
        const struct annotated_line *line =
            key.file && kept
                ? bsearch(&key, annotation->lines.items, kept, sizeof key, compare_lines)
                : NULL;
        vec_push(&annotator->line_of_instruction,
                 line ? (uint32_t)(line - annotation->lines.items) : NO_ID);
    }
}

static uint32_t intern_inlined(struct annotator *annotator, struct inlined_line inlined)
{
    const struct profile_frame *frame = frame_at(annotator, inlined.frame);
    const uint64_t key =
        hash_combine(hash_combine(id_pair(inlined.line, inlined.outer), (uintptr_t)frame->file),
                     id_pair(frame->function, frame->line));
    if (id_map_get(&annotator->inlined_by_place, key) == NO_ID) {
        id_map_put(&annotator->inlined_by_place, key,
                   (uint32_t)annotator->annotation->inlined_lines.count);
        vec_push(&annotator->annotation->inlined_lines, inlined);
    }
    return id_map_get(&annotator->inlined_by_place, key);
}

static int compare_inlined(const void *left, const void *right, void *context)
{
    const struct annotator *annotator = context;
    const uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
    const struct inlined_line *all = annotator->annotation->inlined_lines.items;
    const struct profile_frame *a = frame_at(annotator, all[first].frame);
    const struct profile_frame *b = frame_at(annotator, all[second].frame);
    return strcmp(a->file ?: "", b->file ?: "") ?: COMPARE(a->line, b->line) ?: COMPARE(first, second);
}

static void link_inlined_lines(struct annotator *annotator)
{
    struct annotation *annotation = annotator->annotation;
    const size_t count = annotation->inlined_lines.count;
    AUTO_FREE uint32_t *order = xcalloc(count, sizeof *order);
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order, count, sizeof *order, compare_inlined, annotator);
    for (size_t i = count; i-- > 0;) {
        struct inlined_line *inlined = &annotation->inlined_lines.items[order[i]];
        if (inlined->line == NO_ID)
            continue;
        uint32_t *first = inlined->outer == NO_ID
                              ? &annotation->lines.items[inlined->line].first_inlined
                              : &annotation->inlined_lines.items[inlined->outer].first_inlined;
        inlined->next = *first;
        *first = order[i];
    }
}

static void gather_inlined_lines(struct annotator *annotator)
{
    const struct stack_node *nodes = annotator->profile->stacks.nodes.items;
    u32_vec frames = {0};
    for (size_t i = 0; i < annotator->annotation->instructions.count; i++) {
        struct annotated_instruction *instruction = &annotator->annotation->instructions.items[i];
        for (uint32_t stack = instruction->stack; nodes[stack].item != instruction->frame;
             stack = nodes[stack].caller)
            vec_push(&frames, nodes[stack].item);
        for (uint32_t depth = 1; frames.count; depth++)
            instruction->inlined = intern_inlined(
                annotator, (struct inlined_line){.frame = frames.items[--frames.count],
                                                 .depth = depth,
                                                 .line = annotator->line_of_instruction.items[i],
                                                 .outer = instruction->inlined,
                                                 .first_inlined = NO_ID,
                                                 .next = NO_ID});
    }
    vec_free(&frames);
    link_inlined_lines(annotator);
}

uint32_t annotation_next_inlined(const struct annotation *annotation, uint32_t inlined)
{
    const struct inlined_line *all = annotation->inlined_lines.items;
    if (all[inlined].first_inlined != NO_ID)
        return all[inlined].first_inlined;
    while (all[inlined].next == NO_ID && all[inlined].outer != NO_ID)
        inlined = all[inlined].outer;
    return all[inlined].next;
}

static void charge(struct code_cost *cost, uint32_t *stamp, uint32_t leaf, uint64_t weight,
                   bool is_self)
{
    cost->self += is_self ? weight : 0;
    cost->total += *stamp == leaf ? 0 : weight;
    *stamp = leaf;
}

static void add_stack_cost(struct annotator *annotator, uint32_t leaf, uint64_t weight)
{
    struct annotation *annotation = annotator->annotation;
    uint32_t function_stamp = EMPTY_STACK;
    for (uint32_t stack = leaf; stack != EMPTY_STACK; stack = annotator->next_visit[stack]) {
        const bool is_self = stack == leaf;
        struct annotated_instruction found;
        if (!pop_instruction(annotator, &(uint32_t){stack}, &found))
            continue;
        const uint32_t index = find_instruction(annotator, found.inner_frame);
        const uint32_t line = annotator->line_of_instruction.items[index];
        charge(&annotation->cost, &function_stamp, leaf, weight, is_self);
        charge(&annotation->instructions.items[index].cost,
               &annotator->instruction_stamps.items[index], leaf, weight, is_self);
        if (line != NO_ID)
            charge(&annotation->lines.items[line].cost, &annotator->line_stamps.items[line], leaf,
                   weight, is_self);
        for (uint32_t id = annotation->instructions.items[index].inlined; id != NO_ID;
             id = annotation->inlined_lines.items[id].outer)
            charge(&annotation->inlined_lines.items[id].cost, &annotator->inlined_stamps.items[id],
                   leaf, weight, is_self);
    }
}

/* A direct call through the PLT already says where it goes. */
static void add_sites(struct annotator *annotator, const struct dispatch_report *dispatch)
{
    vec_foreach (site, &dispatch->sites) {
        const uint32_t index = find_instruction(annotator, site->frame);
        if (index == NO_ID)
            continue;
        struct annotated_instruction *instruction =
            &annotator->annotation->instructions.items[index];
        const bool is_indirect = instruction->code && instruction->code->is_indirect;
        if (!instruction->site && (is_indirect || !site->is_linkage))
            instruction->site = site;
    }
}

static bool is_script(const struct profile *profile, uint32_t function)
{
    vec_foreach (frame, &profile->frames)
        if (frame->function == function)
            return frame->kind == FRAME_SCRIPT;
    return false;
}

/* A sample that ends in a script's frame was taken in an instruction of the interpreter. */
static void charge_scripts_to_hosts(const struct profile *profile, uint64_t *self_weights)
{
    for (size_t stack = profile->stacks.nodes.count; stack-- > 1;) {
        const struct stack_node *node = &profile->stacks.nodes.items[stack];
        if (profile->frames.items[node->item].kind == FRAME_SCRIPT) {
            self_weights[node->caller] += self_weights[stack];
            self_weights[stack] = 0;
        }
    }
}

void annotation_build(struct annotation *annotation, const struct profile *profile, uint32_t event,
                      uint32_t function, const struct dispatch_report *dispatch)
{
    *annotation =
        (struct annotation){.function = function, .is_script = is_script(profile, function)};
    struct annotator annotator = {.annotation = annotation, .profile = profile};
    AUTO_FREE uint64_t *self_weights = profile_self_weights(profile, event);
    if (!annotation->is_script)
        charge_scripts_to_hosts(profile, self_weights);
    annotator.next_visit = link_visits(&annotator);
    gather_instructions(&annotator, self_weights);
    gather_lines(&annotator);
    gather_inlined_lines(&annotator);
    vec_resize(&annotator.inlined_stamps, annotation->inlined_lines.count);
    vec_resize(&annotator.instruction_stamps, annotation->instructions.count);
    vec_resize(&annotator.line_stamps, annotation->lines.count);
    for (uint32_t leaf = 1; leaf < profile->stacks.nodes.count; leaf++)
        if (self_weights[leaf])
            add_stack_cost(&annotator, leaf, self_weights[leaf]);
    add_sites(&annotator, dispatch);
    if (annotation->is_script)
        annotation->instructions.count = 0;

    free(annotator.next_visit);
    id_map_free(&annotator.index_of_byte);
    vec_free(&annotator.line_of_instruction);
    vec_free(&annotator.instruction_stamps);
    vec_free(&annotator.line_stamps);
    vec_free(&annotator.inlined_stamps);
    id_map_free(&annotator.inlined_by_place);
}

void annotation_free(struct annotation *annotation)
{
    vec_free(&annotation->lines);
    vec_free(&annotation->instructions);
    vec_free(&annotation->inlined_lines);
}
