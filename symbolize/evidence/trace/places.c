#include "symbolize/evidence/trace/places.h"

enum {
    LOOK_AHEAD = 16
};

static uint32_t locate_site(struct locations *locations, const struct code_block *site,
                            enum site_use use)
{
    struct module *module = site->function->module;
    if (use == SITE_FOLLOWS_CALL)
        return locations_at(locations, module, site->file_offset, LOCATION_RETURN);
    const uint64_t file_offset = site->file_offset + site->size - site->last_size;
    if (use == SITE_IS_INTERRUPTED)
        return locations_at(locations, module, file_offset, LOCATION_INSTRUCTION);
    const uint32_t id = locations_at(locations, module, file_offset, LOCATION_BRANCH);
    locations->all.items[id].flow = site->role;
    return id;
}

static uint32_t locate_start(struct locations *locations, const struct code_block *block)
{
    return locations_at(locations, block->function->module, block->file_offset,
                        LOCATION_INSTRUCTION);
}

/* Finds the locations of blocks. */
struct block_locator {
    struct trace_places *places;
    struct locations *locations;
    struct function_reach {
        uint32_t entry;            /* its location, if it has a context; else zero */
        uint64_t last_file_offset; /* the furthest that is known to be within it */
    } * functions;                 /* by id */
};

/* Whether all its instructions would get the same frame. */
static bool is_uniform(const struct block_locator *locator, const struct code_block *block)
{
    const struct code_function *function = block->function;
    const uint64_t last = block->file_offset + block->size - block->last_size;
    const struct instruction_run run = {MIN_OF(function->file_offset, block->file_offset), last,
                                        block->instruction_count};
    if (locator->places->is_by_instruction || !function->is_known || function->is_stub ||
        !locations_may_merge(locator->locations, function->module, run))
        return false;
    uint64_t *known = &locator->functions[function->id].last_file_offset;
    if (last > *known &&
        module_function_at(function->module, last).file_offset == function->file_offset)
        *known = last;
    return last <= *known;
}

static void locate_block(const struct block_locator *locator, const struct code_block *block)
{
    struct trace_places *places = locator->places;
    struct block_places *located = &places->blocks.items[block->id];
    *located =
        (struct block_places){(uint32_t)places->instructions.count, block->instruction_count, 1};
    if (is_uniform(locator, block)) {
        *located = (struct block_places){located->first, 1, block->instruction_count};
        vec_push(&places->instructions, locator->functions[block->function->id].entry
                                            ?: locate_start(locator->locations, block));
        return;
    }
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
        struct context_places *located = &locator->places->contexts[id];
        uint32_t *entry = &locator->functions[function->id].entry;
        located->entry = *entry = *entry
                                      ?: locations_at(locator->locations, function->module,
                                                      function->file_offset, LOCATION_INSTRUCTION);
        if (context->caller != NO_ID)
            located->site = locate_site(locator->locations, context->site, context->site_use);
    }
}

static void locate_blocks(const struct block_locator *locator, const struct context_table *table)
{
    const struct block_places *located = locator->places->blocks.items;
    vec_foreach (cost, &table->costs) {
        if (cost + LOOK_AHEAD <= vec_last(&table->costs))
            __builtin_prefetch(cost[LOOK_AHEAD].path);
        for (size_t i = 0; cost->count && i < cost->path->block_count; i++)
            if (located[cost->path->blocks[i]->id].count == 0)
                locate_block(locator, cost->path->blocks[i]);
    }
}

void trace_places_init(struct trace_places *places, const struct builder *builder,
                       struct locations *locations, bool is_by_instruction)
{
    const struct context_table *table = &builder->tables.contexts;
    const struct transfer_table *transfers = &builder->tables.transfers;
    *places = (struct trace_places){
        .builder = builder,
        .is_by_instruction = is_by_instruction,
        .contexts = xcalloc(table->contexts.count, sizeof *places->contexts),
        .transfers = xcalloc(transfers->transfers.count, sizeof *places->transfers),
    };
    const struct graph_counts counts = code_graph_counts(builder->graph);
    vec_resize(&places->blocks, counts.blocks);
    AUTO_FREE struct function_reach *functions = xcalloc(counts.functions, sizeof *functions);
    const struct block_locator locator = {places, locations, functions};
    locate_contexts(&locator, table);
    locate_blocks(&locator, table);
    for (size_t id = 0; id < transfers->transfers.count; id++) {
        const struct transfer *transfer = &transfers->transfers.items[id];
        places->transfers[id].site = locate_site(locations, transfer->site, SITE_BRANCHES);
        places->transfers[id].target = locate_start(locations, transfer->target);
        locations->all.items[places->transfers[id].target].wants_label |=
            transfer->kind == TRANSFER_IN_FRAME;
    }
    vec_foreach (pair, &transfers->pairs)
        vec_push(&places->pair_firsts, locate_start(locations, pair->first));
}

void trace_places_free(struct trace_places *places)
{
    free(places->contexts);
    free(places->transfers);
    vec_free(&places->pair_firsts);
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
