#include "symbolize/evidence/trace/places.h"

enum {
    LOOK_AHEAD = 16
};

static uint32_t locate_start(struct locations *locations, const struct code_block *block)
{
    return locations_at(locations, block->function->module, block->file_offset,
                        LOCATION_INSTRUCTION);
}

/* Finds the locations of blocks. */
struct block_locator {
    struct trace_places *places;
    struct locations *locations;
    uint32_t *entries; /* by function: its location, if it has a context; else zero */
    struct located_block {
        uint32_t number; /* one more than its index among the places' blocks, or zero */
        uint32_t branch; /* the location of its last instruction as a site, or zero */
    } * blocks;          /* by id */
};

static uint32_t locate_site(const struct block_locator *locator, const struct code_block *site,
                            enum site_use use)
{
    struct locations *locations = locator->locations;
    uint32_t *known = &locator->blocks[site->id].branch;
    if (use == SITE_BRANCHES && *known)
        return *known;
    struct module *module = site->function->module;
    if (use == SITE_FOLLOWS_CALL)
        return locations_at(locations, module, site->file_offset, LOCATION_RETURN);
    const uint64_t file_offset = site->file_offset + site->size - site->last_size;
    if (use == SITE_IS_INTERRUPTED)
        return locations_at(locations, module, file_offset, LOCATION_INSTRUCTION);
    *known = locations_at(locations, module, file_offset, LOCATION_BRANCH);
    locations->all.items[*known].flow = site->role;
    return *known;
}

/* Whether all its instructions would get the same frame. */
static bool is_uniform(const struct block_locator *locator, const struct code_block *block)
{
    const struct code_function *function = block->function;
    const uint64_t last = block->file_offset + block->size - block->last_size;
    const struct instruction_run run = {MIN_OF(function->file_offset, block->file_offset), last};
    if (locator->places->is_by_instruction || !function->is_known || function->is_stub ||
        !locations_may_merge(locator->locations, function->module, run))
        return false;
    return code_function_holds(function, last) ||
           module_function_at(function->module, last).file_offset == function->file_offset;
}

static void locate_block(const struct block_locator *locator, const struct code_block *block)
{
    struct trace_places *places = locator->places;
    const uint32_t first = (uint32_t)places->instructions.count;
    if (is_uniform(locator, block)) {
        vec_push(&places->blocks, (struct block_places){first, 1, block->instruction_count});
        vec_push(&places->instructions,
                 locator->entries[block->function->id] ?: locate_start(locator->locations, block));
        return;
    }
    vec_push(&places->blocks, (struct block_places){first, block->instruction_count, 1});
    struct instruction instruction = {0};
    for (uint64_t at = block->file_offset; at < block->file_offset + block->size;
         at += instruction.size) {
        instruction_decode(block->set, code_span_from(block->span, at), &instruction);
        vec_push(&places->instructions, locations_at(locator->locations, block->function->module,
                                                     at, LOCATION_INSTRUCTION));
    }
}

static void locate_contexts(const struct block_locator *locator, const struct context_table *table)
{
    for (size_t id = 0; id < table->contexts.count; id++) {
        const struct context *context = &table->contexts.items[id];
        const struct code_function *function = context->function;
        if (id + LOOK_AHEAD < table->contexts.count && context[LOOK_AHEAD].site)
            __builtin_prefetch(&context[LOOK_AHEAD].site->id);
        struct context_places *located = &locator->places->contexts[id];
        uint32_t *entry = &locator->entries[function->id];
        located->entry = *entry = *entry
                                      ?: locations_at(locator->locations, function->module,
                                                      function->file_offset, LOCATION_INSTRUCTION);
        if (context->caller != NO_ID)
            located->site = locate_site(locator, context->site, context->site_use);
    }
}

static void locate_paths(const struct block_locator *locator)
{
    struct trace_places *places = locator->places;
    vec_foreach (path, &places->tallies->paths) {
        for (size_t i = 0; i < (*path)->block_count; i++) {
            uint32_t *number = &locator->blocks[(*path)->blocks[i]->id].number;
            if (*number == 0) {
                locate_block(locator, (*path)->blocks[i]);
                *number = (uint32_t)places->blocks.count;
            }
            vec_push(&places->blocks_of_paths, *number - 1);
        }
        vec_push(&places->path_ends, (uint32_t)places->blocks_of_paths.count);
    }
}

void trace_places_init(struct trace_places *places, struct tallies *tallies,
                       struct locations *locations, bool is_by_instruction)
{
    const struct builder *builder = tallies->builder;
    const struct context_table *table = &builder->tables.contexts;
    const struct transfer_table *transfers = &builder->tables.transfers;
    *places = (struct trace_places){
        .builder = builder,
        .tallies = tallies,
        .is_by_instruction = is_by_instruction,
        .contexts = xcalloc(table->contexts.count, sizeof *places->contexts),
        .transfers = xcalloc(transfers->transfers.count, sizeof *places->transfers),
    };
    const struct graph_counts counts = code_graph_counts(builder->graph);
    AUTO_FREE uint32_t *entries = xcalloc(counts.functions, sizeof *entries);
    AUTO_FREE struct located_block *blocks = xcalloc(counts.blocks, sizeof *blocks);
    const struct block_locator locator = {places, locations, entries, blocks};
    locate_contexts(&locator, table);
    for (size_t id = 0; id < transfers->transfers.count; id++) {
        const struct transfer *transfer = &transfers->transfers.items[id];
        places->transfers[id].site = locate_site(&locator, transfer->site, SITE_BRANCHES);
        places->transfers[id].target = locate_start(locations, transfer->target);
        locations->all.items[places->transfers[id].target].wants_label |=
            transfer->kind == TRANSFER_IN_FRAME;
    }
    vec_foreach (pair, &transfers->pairs)
        vec_push(&places->pair_firsts, locate_start(locations, pair->first));
    tallies_finish(tallies);
    locate_paths(&locator);
}

void trace_places_free(struct trace_places *places)
{
    free(places->contexts);
    free(places->transfers);
    vec_free(&places->pair_firsts);
    vec_free(&places->path_ends);
    vec_free(&places->blocks_of_paths);
    vec_free(&places->blocks);
    vec_free(&places->instructions);
    *places = (struct trace_places){0};
}

void trace_places_want(const struct trace_places *places, struct draft *draft)
{
    const struct stack_tables *tables = &places->builder->tables;
    for (size_t id = 0; id < tables->contexts.contexts.count; id++) {
        draft_want_location(draft, places->contexts[id].entry);
        draft_want_location(draft, places->contexts[id].site);
    }
    vec_foreach (location, &places->instructions)
        draft_want_instruction(draft, *location);
    if (!(draft->query->details & DETAIL_SITES))
        return;
    for (size_t id = 0; id < tables->transfers.transfers.count; id++) {
        draft_want_location(draft, places->transfers[id].site);
        draft_want_location(draft, places->transfers[id].target);
    }
}
