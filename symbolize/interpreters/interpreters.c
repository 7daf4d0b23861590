#include "symbolize/interpreters/interpreters.h"

#include "symbolize/interpreters/names.h"
#include "symbolize/runtimes/runtime.h"

enum {
    HOT_PERCENT = 1,
    MAX_INTERPRETERS = 32,
    MAX_WORK = 1 << 22, /* instructions decoded, in all */
};

struct known_interpreter {
    struct interpreter_code code;
    struct handler_names names;
};

struct candidate {
    struct module *module;
    uint64_t link_address;
    uint32_t function;
    double heat;                     /* its greatest share of an event */
    struct known_interpreter *known; /* once it has been found to be one */
};

typedef VEC(struct candidate) candidates;

/* Adds one interpreter to a profile. */
struct marker {
    struct profile *profile;
    const struct known_interpreter *known;
    uint32_t interpreter;
    uint32_t first_handler;
    struct id_map part_by_owners;
};

void interpreter_cache_free(struct interpreter_cache *cache)
{
    vec_foreach (known, &cache->by_function) {
        if (!*known)
            continue;
        interpreter_code_free(&(*known)->code);
        vec_free(&(*known)->names.by_handler);
        free(*known);
    }
    id_map_free(&cache->counted_callees);
    vec_free(&cache->by_function);
    id_map_free(&cache->function_index);
}

/* By function: about its share, with its callees, of the events. Recursion makes it more. */
static double *measure_heat(const struct profile *profile)
{
    AUTO_FREE uint64_t *totals = xcalloc(profile->events.count, sizeof *totals);
    vec_foreach (cost, &profile->costs)
        totals[cost->event] += cost->weight;
    AUTO_FREE double *by_stack = xcalloc(profile->stacks.nodes.count, sizeof *by_stack);
    vec_foreach (cost, &profile->costs)
        by_stack[cost->stack] += percent_of(cost->weight, totals[cost->event]);
    double *heat = xcalloc(profile->functions.count, sizeof *heat);
    for (size_t stack = profile->stacks.nodes.count; stack-- > 1;) {
        const struct stack_node *node = &profile->stacks.nodes.items[stack];
        by_stack[node->caller] += by_stack[stack];
        heat[profile->frames.items[node->item].function] += by_stack[stack];
    }
    return heat;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return COMPARE(b->heat, a->heat) ?: COMPARE(a->module->id, b->module->id) ?: COMPARE(a->link_address, b->link_address);
}

static uint64_t function_key(const struct module *module, uint64_t link_address)
{
    return hash_combine(module->id, link_address);
}

/* The C library has switches in loops too, as in its loader, but their cases are no opcodes. */
static bool is_system_library(const struct module *module)
{
    const struct runtime *owner = runtime_owning(module->path);
    return owner && !owner->language;
}

/* The hottest is first. */
static candidates find_candidates(const struct draft *draft)
{
    AUTO_FREE double *heat = measure_heat(draft->profile);
    CLEANUP(id_map_free) struct id_map listed = {0};
    candidates found = {0};
    for (size_t id = GAP_LOCATION + 1; id < draft->wanted_locations.count; id++) {
        const struct location *location = &draft->evidence->locations.all.items[id];
        if (!draft->frames_of[id].count || !location->is_in_image || location->module->jit ||
            !location->module->image || location->module->image->arch == ARCH_OTHER)
            continue;
        const uint32_t function = draft->profile->frames.items[draft->frames_of[id].first].function;
        if (heat[function] < HOT_PERCENT && !location->wants_label)
            continue;
        const struct code_piece piece = code_piece_at(
            &(struct code_reader){.module = location->module}, location->link_address);
        const uint64_t key = function_key(location->module, piece.link_address);
        if (!piece.link_end || piece.is_fragment || id_map_get(&listed, key) != NO_ID)
            continue;
        id_map_put(&listed, key, 0);
        if (is_system_library(location->module))
            continue;
        vec_push(&found, (struct candidate){location->module, piece.link_address, function,
                                            heat[function], NULL});
    }
    vec_sort(&found, compare_candidates);
    return found;
}

struct examination {
    struct candidate candidate;
    struct code_reader reader; /* without a module until it has been made */
    struct known_interpreter found;
    bool is_interpreter;
};

/* Threads go through the candidates in order, until they are sure to have reached a limit. */
struct search {
    const struct interpreter_cache *cache;
    struct examination *all;
    atomic_size_t found_count;
    _Atomic uint64_t least_work;
};

static void examine(struct examination *it)
{
    it->reader.module = it->candidate.module;
    it->is_interpreter = interpreter_code_find(
        &it->found.code, &it->reader, code_piece_at(&it->reader, it->candidate.link_address));
}

static void examine_ahead(void *context, size_t index)
{
    struct search *search = context;
    struct examination *it = &search->all[index];
    if (search->found_count >= MAX_INTERPRETERS || search->least_work > MAX_WORK)
        return;
    const uint32_t id = id_map_get(&search->cache->function_index,
                                   function_key(it->candidate.module, it->candidate.link_address));
    if (id != NO_ID) {
        search->found_count += search->cache->by_function.items[id] != NULL;
        return;
    }
    examine(it);
    uint64_t work = it->reader.decoded_count;
    vec_foreach (callee, &it->reader.callees)
        work -= callee->decoded_count;
    search->least_work += work;
    search->found_count += it->is_interpreter;
}

/* Takes over what was found. NULL if it is no interpreter, or the work allowed was used up. */
static struct known_interpreter *conclude(struct interpreter_cache *cache, struct examination *it)
{
    const struct module *module = it->candidate.module;
    const uint64_t key = function_key(module, it->candidate.link_address);
    const uint32_t id = id_map_get(&cache->function_index, key);
    if (id != NO_ID || cache->work > MAX_WORK)
        return id == NO_ID ? NULL : cache->by_function.items[id];
    if (!it->reader.module)
        examine(it);
    cache->work += it->reader.decoded_count;
    vec_foreach (callee, &it->reader.callees) {
        const uint64_t callee_key = function_key(module, callee->link_address);
        if (id_map_get(&cache->counted_callees, callee_key) != NO_ID)
            cache->work -= callee->decoded_count;
        id_map_put(&cache->counted_callees, callee_key, 0);
    }
    id_map_put(&cache->function_index, key, (uint32_t)cache->by_function.count);
    vec_push(&cache->by_function, it->is_interpreter ? xcopy(&it->found, sizeof it->found) : NULL);
    it->is_interpreter = false;
    return *vec_last(&cache->by_function);
}

/* Several are examined at once, but count against the limits in their order. */
static void keep_interpreters(struct interpreter_cache *cache, struct thread_pool *threads,
                              candidates *all)
{
    AUTO_FREE struct examination *examinations = xcalloc(all->count, sizeof *examinations);
    for (size_t i = 0; i < all->count; i++)
        examinations[i].candidate = all->items[i];
    struct search search = {.cache = cache, .all = examinations, .least_work = cache->work};
    thread_pool_for(threads, all->count, examine_ahead, &search);
    size_t kept = 0;
    for (struct examination *it = examinations; it < examinations + all->count; it++) {
        if (kept < MAX_INTERPRETERS && (it->candidate.known = conclude(cache, it)))
            all->items[kept++] = it->candidate;
        if (it->is_interpreter)
            interpreter_code_free(&it->found.code);
        code_reader_free(&it->reader);
    }
    all->count = kept;
}

static void add_handlers(const struct marker *marker)
{
    struct handler_table *table = &marker->profile->handlers;
    const struct interpreter_code *code = &marker->known->code;
    for (uint32_t id = 0; id < code->link_addresses.count; id++) {
        const struct handler_name *name = &marker->known->names.by_handler.items[id];
        const uint32_t first = (uint32_t)table->opcodes.count;
        for (size_t entry = 0; entry < code->handler_by_entry.count; entry++)
            if (code->handler_by_entry.items[entry] == id)
                vec_push(&table->opcodes, code->first_opcode + (int64_t)entry);
        vec_push(&table->handlers,
                 (struct profile_handler){marker->interpreter, HANDLER_OWN, name->name,
                                          name->position.file, name->position.line, first,
                                          (uint32_t)table->opcodes.count - first});
    }
}

/* The profile's handler for code that has these owners. */
static uint32_t part_of(struct marker *marker, struct code_owners owners)
{
    if (owners.count == 1)
        return marker->first_handler + owners.first[0];
    if (owners.count > MAX_KNOWN_OWNERS)
        owners = (struct code_owners){.count = UINT16_MAX};
    const uint64_t key = hash_bytes(&owners, sizeof owners);
    struct handler_table *table = &marker->profile->handlers;
    if (id_map_get(&marker->part_by_owners, key) == NO_ID) {
        AUTO_BUFFER byte_buffer name = {0};
        buffer_append_text(&name, owners.count ? "[shared by " : "[in no handler");
        for (size_t i = 0; owners.count <= MAX_KNOWN_OWNERS && i < owners.count; i++)
            buffer_printf(&name, "%s%s", i ? ", " : "",
                          marker->known->names.by_handler.items[owners.first[i]].name);
        buffer_append_text(&name, owners.count > MAX_KNOWN_OWNERS ? "many]" : "]");
        id_map_put(&marker->part_by_owners, key, (uint32_t)table->handlers.count);
        vec_push(&table->handlers,
                 (struct profile_handler){
                     .interpreter = marker->interpreter,
                     .kind = owners.count ? HANDLER_SHARED : HANDLER_OUTSIDE,
                     .name = string_pool_intern(marker->profile->strings, buffer_text(&name))});
    }
    return id_map_get(&marker->part_by_owners, key);
}

static void mark_frames(const struct draft *draft, const struct candidate *candidate,
                        const struct known_interpreter *known, const u32_vec *near)
{
    struct profile *profile = draft->profile;
    struct marker marker = {profile,
                            known,
                            (uint32_t)profile->handlers.interpreters.count,
                            (uint32_t)profile->handlers.handlers.count,
                            {0}};
    vec_push(&profile->handlers.interpreters,
             (struct profile_interpreter){candidate->function, known->names.origin});
    add_handlers(&marker);
    CLEANUP(id_map_free) struct id_map handler_by_start = {0};
    for (uint32_t id = 0; id < known->code.link_addresses.count; id++)
        id_map_put(&handler_by_start, known->code.link_addresses.items[id], id);

    vec_foreach (id, near) {
        const struct location *location = &draft->evidence->locations.all.items[*id];
        const struct frame_range range = draft->frames_of[*id];
        struct code_owners owners;
        if (location->module != candidate->module ||
            !interpreter_code_owners(&known->code, location->link_address, &owners))
            continue;
        struct profile_frame *frames = &profile->frames.items[range.first];
        frames[0].handler_number = 1 + part_of(&marker, owners);
        const uint32_t started = id_map_get(&handler_by_start, location->link_address);
        if (location->wants_label && started != NO_ID)
            frames[range.count - 1].label = known->names.by_handler.items[started].name;
    }
    id_map_free(&marker.part_by_owners);
}

/* The user's list names the hottest interpreter that it fits. `why` keeps the first refusal. */
static void name_handlers(struct interpreter_cache *cache, const struct draft *draft,
                          const struct candidate *candidate, struct known_interpreter *known,
                          struct error *why)
{
    const struct opcode_list *list = cache->has_used_list ? NULL : draft->evidence->options.opcodes;
    struct error refusal;
    if (list && !opcode_list_fits(list, &known->code, &refusal)) {
        if (!why->kind)
            error_store(why, ERROR_FORMAT, "%s does not fit %s: %s", list->path,
                        draft->profile->functions.items[candidate->function].name, refusal.message);
        list = NULL;
    }
    cache->has_used_list |= list != NULL;
    if (!known->names.by_handler.count)
        known->names =
            handler_names_find(&known->code, candidate->module, list, draft->profile->strings);
}

/* The locations with frames of their own, on any page that has code of an interpreter. */
static u32_vec find_locations_near(const struct draft *draft, const candidates *interpreters)
{
    enum {
        PAGE_BITS = 12
    };
    CLEANUP(id_map_free) struct id_map pages = {0};
    vec_foreach (interpreter, interpreters)
        vec_foreach (piece, &interpreter->known->code.pieces)
            for (uint64_t page = piece->link_address >> PAGE_BITS;
                 page <= piece->link_end >> PAGE_BITS; page++)
                id_map_put(&pages, page, 0);
    u32_vec near = {0};
    for (uint32_t id = GAP_LOCATION + 1; pages.count && id < draft->wanted_locations.count; id++) {
        const uint64_t page = draft->evidence->locations.all.items[id].link_address >> PAGE_BITS;
        if (draft->wanted_locations.items[id] == WANT_ADDRESS && id_map_get(&pages, page) != NO_ID)
            vec_push(&near, id);
    }
    return near;
}

void interpreters_describe(struct interpreter_cache *cache, const struct draft *draft)
{
    candidates found = find_candidates(draft);
    keep_interpreters(cache, draft->evidence->threads, &found);
    u32_vec near = find_locations_near(draft, &found);
    struct error why = {0};
    vec_foreach (candidate, &found) {
        name_handlers(cache, draft, candidate, candidate->known, &why);
        mark_frames(draft, candidate, candidate->known, &near);
    }
    vec_free(&near);
    vec_free(&found);
    const struct opcode_list *list = draft->evidence->options.opcodes;
    if (list && !cache->has_used_list && why.kind)
        notices_add(draft->evidence->notices, "%s", why.message);
    else if (list && !cache->has_used_list)
        notices_add(draft->evidence->notices, "%s is not used: no interpreter was found",
                    list->path);
}
