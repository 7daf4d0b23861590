#include "symbolize/names/site_cache.h"

#include "symbolize/code/labels.h"
#include "symbolize/code/sites.h"
#include "symbolize/names/source_name.h"

enum {
    SITES_IN_BATCH = 1024,
    CALLEES_IN_BATCH = 512,
};

/* Some locations of one module, of which a thread finds either the labels or the kinds. */
struct batch {
    struct module *module;
    bool finds_labels;
    u32_vec ids;
    struct string_pool labels;
};

typedef VEC(struct batch) batches;

struct study {
    struct site_cache *cache;
    const struct locations *locations;
    batches shared;
    batches alone; /* of generated code, which calls into modules that may not be open yet */
};

/* Symbols on their way to names, which are in a pool for each batch. */
struct callees {
    string_vec names;
    struct string_pool *pools;
};

void site_cache_free(struct site_cache *cache)
{
    vec_free(&cache->sites);
    vec_free(&cache->numbers);
}

/* Valid until one is added. */
static struct kept_site *site_of(struct site_cache *cache, uint32_t location)
{
    uint32_t *number = &cache->numbers.items[location];
    if (!*number) {
        vec_push(&cache->sites, (struct kept_site){0});
        *number = (uint32_t)cache->sites.count;
    }
    return &cache->sites.items[*number - 1];
}

static void add_to_batch(struct study *study, uint32_t id, bool finds_labels)
{
    struct module *module = study->locations->all.items[id].module;
    batches *all = module_image(module) ? &study->shared : &study->alone;
    const struct batch *last = all->count ? vec_last(all) : NULL;
    if (!last || last->module != module || last->finds_labels != finds_labels ||
        (!finds_labels && last->ids.count == SITES_IN_BATCH))
        vec_push(all, (struct batch){.module = module, .finds_labels = finds_labels});
    vec_push(&vec_last(all)->ids, id);
}

/* Labels take longest, and so come first. */
static void plan(struct study *study, const u32_vec *ids)
{
    const struct location *locations = study->locations->all.items;
    vec_foreach (id, ids)
        if (locations[*id].wants_label && !site_of(study->cache, *id)->is_labelled)
            add_to_batch(study, *id, true);
    vec_foreach (id, ids)
        if (locations[*id].use != LOCATION_INSTRUCTION && !site_of(study->cache, *id)->is_described)
            add_to_batch(study, *id, false);
}

static void find_labels(const struct study *study, struct batch *batch)
{
    u64_vec link_addresses = {0};
    vec_foreach (id, &batch->ids)
        vec_push(&link_addresses, study->locations->all.items[*id].link_address);
    string_vec labels = {0};
    labels_find(batch->module, &link_addresses, &batch->labels, &labels);
    for (size_t i = 0; i < labels.count; i++) {
        struct kept_site *site = site_of(study->cache, batch->ids.items[i]);
        site->is_labelled = true;
        site->label = labels.items[i];
    }
    vec_free(&link_addresses);
    vec_free(&labels);
}

/* It leaves symbols as the callees. */
static void describe_sites(const struct study *study, const struct batch *batch)
{
    struct site_scanner scanner = {0};
    vec_foreach (id, &batch->ids) {
        const struct site site = site_describe(&scanner, &study->locations->all.items[*id]);
        struct kept_site *kept = site_of(study->cache, *id);
        kept->is_described = true;
        kept->kind = (uint8_t)site.kind;
        kept->is_linkage = site.is_linkage;
        kept->is_constant = site.is_constant;
        kept->callee = site.callee;
    }
}

static void run_batch(const struct study *study, struct batch *batch)
{
    if (batch->finds_labels)
        find_labels(study, batch);
    else
        describe_sites(study, batch);
}

static void run_shared_batch(void *context, size_t index)
{
    const struct study *study = context;
    run_batch(study, &study->shared.items[index]);
}

static void demangle_batch(void *context, size_t batch)
{
    const struct callees *callees = context;
    const size_t end = MIN_OF((batch + 1) * CALLEES_IN_BATCH, callees->names.count);
    for (size_t i = batch * CALLEES_IN_BATCH; i < end; i++)
        callees->names.items[i] = source_name(&callees->pools[batch], callees->names.items[i]);
}

/* Replaces each of the symbols, which repeat, with its name in `strings`. */
static void name_callees(const char **const *symbols, size_t count, bool raw_names,
                         struct string_pool *strings, struct thread_pool *threads)
{
    CLEANUP(id_map_free) struct id_map index = {0};
    struct callees callees = {0};
    for (size_t i = 0; i < count; i++) {
        if (id_map_get(&index, (uintptr_t)*symbols[i]) != NO_ID)
            continue;
        id_map_put(&index, (uintptr_t)*symbols[i], (uint32_t)callees.names.count);
        vec_push(&callees.names, *symbols[i]);
    }
    const size_t batch_count =
        raw_names ? 0 : (callees.names.count + CALLEES_IN_BATCH - 1) / CALLEES_IN_BATCH;
    AUTO_FREE struct string_pool *pools = callees.pools = xcalloc(batch_count, sizeof *pools);
    thread_pool_for(threads, batch_count, demangle_batch, &callees);
    vec_foreach (name, &callees.names)
        *name = string_pool_intern(strings, *name);
    for (size_t i = 0; callees.names.items && i < count; i++)
        *symbols[i] = callees.names.items[id_map_get(&index, (uintptr_t)*symbols[i])];
    for (size_t i = 0; i < batch_count; i++)
        string_pool_free(&pools[i]);
    vec_free(&callees.names);
}

void site_cache_fill(struct site_cache *cache, const struct locations *locations,
                     const u32_vec *ids, bool raw_names, struct thread_pool *threads)
{
    struct string_pool *strings = &locations->machine->strings;
    struct study study = {.cache = cache, .locations = locations};
    vec_resize(&cache->numbers, locations->all.count);
    plan(&study, ids);
    thread_pool_for(threads, study.shared.count, run_shared_batch, &study);
    vec_foreach (batch, &study.alone) {
        run_batch(&study, batch);
        vec_push(&study.shared, *batch);
    }

    VEC(const char **) symbols = {0};
    vec_foreach (batch, &study.shared) {
        vec_foreach (id, &batch->ids) {
            struct kept_site *site = site_of(cache, *id);
            if (batch->finds_labels)
                site->label = string_pool_intern(strings, site->label);
            else if (site->callee)
                vec_push(&symbols, &site->callee);
        }
        vec_free(&batch->ids);
        string_pool_free(&batch->labels);
    }
    name_callees(symbols.items, symbols.count, raw_names, strings, threads);
    vec_free(&symbols);
    vec_free(&study.shared);
    vec_free(&study.alone);
}
