#include "symbolize/elf/source.h"

#include "core/base/sort.h"
#include "core/base/thread_pool.h"
#include "symbolize/elf/debug_info.h"
#include "symbolize/elf/dwarf/scopes.h"
#include "symbolize/elf/dwarf/unit_stream.h"

/* The addresses of one unit, and what is found for them. */
struct unit_task {
    struct dw_queries queries;
    dw_scopes scopes;
    string_vec files; /* for each query */
    char *missing_split_file;
};

struct resolver {
    const struct debug_info *info;
    struct string_pool *pool;
    pthread_mutex_t pool_lock;
    VEC(struct unit_task) tasks;
    size_t next_task;
};

/* Is told of each range of code that a unit covers. */
struct range_visitor {
    void (*visit)(void *context, struct link_range range, uint64_t unit);
    void *context;
};

static void assign_unit(void *queries, struct link_range range, uint64_t unit)
{
    const struct dw_queries within = dw_queries_within(*(struct dw_queries *)queries, range);
    vec_foreach (query, &within)
        query->unit = query->unit == NO_UNIT ? unit : query->unit;
}

static void visit_indexed_units(const struct dw_file *file, struct range_visitor visitor,
                                struct id_map *indexed)
{
    for (struct cursor index = cursor_over(file->sections.of[DEBUG_ARANGES]);
         cursor_remaining(&index);) {
        const size_t start = index.position;
        uint8_t offset_size;
        struct cursor set = dw_read_contents(&index, &offset_size);
        cursor_u16(&set); /* version */
        const uint64_t offset = dw_read_uint(&set, offset_size);
        const size_t size = cursor_u8(&set);
        if (cursor_u8(&set) != 0 || (size != 4 && size != 8))
            continue;
        const size_t header_size = index.position - start - cursor_remaining(&set);
        cursor_skip(&set, align_up(header_size, 2 * size) - header_size);
        bool is_used = false;
        while (cursor_remaining(&set)) {
            const uint64_t address = dw_read_uint(&set, size);
            const uint64_t length = dw_read_uint(&set, size);
            is_used |= length != 0;
            if (!dw_is_discarded(address))
                visitor.visit(visitor.context, (struct link_range){address, address + length},
                              offset);
        }
        if (is_used)
            id_map_put(indexed, offset, 0);
    }
}

/* Clang writes no index, so the units that it leaves out are asked themselves. */
static void list_other_units(const struct dw_file *file, const struct id_map *indexed,
                             struct unindexed_code *code)
{
    CLEANUP(dw_reader_free) struct dw_reader reader = {0};
    link_ranges ranges = {0};
    for (size_t i = 0; i < dw_file_unit_count(file); i++) {
        const bool is_indexed = id_map_get(indexed, dw_file_unit_offset(file, i)) != NO_ID;
        const struct dw_unit *unit = is_indexed ? NULL : dw_unit_root(&reader, file, i);
        if (!unit)
            continue;
        dw_entry_ranges(&unit->root, &ranges);
        vec_foreach (range, &ranges)
            vec_push(&code->ranges, (struct unit_range){*range, unit->offset});
    }
    vec_free(&ranges);
    code->is_listed = true;
}

static void visit_other_units(const struct debug_info *info, struct range_visitor visitor,
                              const struct id_map *indexed)
{
    struct unindexed_code *code = info->unindexed;
    pthread_mutex_lock(&code->lock);
    if (!code->is_listed)
        list_other_units(&info->file, indexed, code);
    pthread_mutex_unlock(&code->lock);
    vec_foreach (known, &code->ranges)
        visitor.visit(visitor.context, known->range, known->unit);
}

static void resolve_unit(const struct debug_info *info, struct dw_unit *unit,
                         struct dw_describer *describer, struct unit_task *task)
{
    dw_find_lines(unit, task->queries);
    vec_foreach (query, &task->queries)
        vec_push(&task->files, dw_describe_file(describer, unit, query->file));
    CLEANUP(split_unit_close) struct split_unit split = {0};
    const char *split_name = dw_text(&unit->root, FIELD_SPLIT_NAME);
    if (split_name && !split_unit_open(&split, info, unit))
        task->missing_split_file = xstrdup(split_name);
    dw_find_scopes(split.unit ? split.unit : unit, describer, task->queries, &task->scopes);
}

static void resolve_units(void *context, size_t thread)
{
    (void)thread;
    struct resolver *resolver = context;
    const struct dw_file *file = &resolver->info->file;
    CLEANUP(dw_reader_free) struct dw_reader reader = {0};
    CLEANUP(dw_describer_free)
    struct dw_describer describer = {.pool = resolver->pool, .pool_lock = &resolver->pool_lock};
    for (size_t index; (index = __atomic_fetch_add(&resolver->next_task, 1, __ATOMIC_RELAXED)) <
                       resolver->tasks.count;) {
        struct unit_task *task = &resolver->tasks.items[index];
        uint64_t start;
        struct dw_unit *unit = dw_file_find_unit(file, task->queries.items[0].unit, &start)
                                   ? dw_unit_at(&reader, file, start)
                                   : NULL;
        if (unit)
            resolve_unit(resolver->info, unit, &describer, task);
        /* Units that refer to entries in others do so again and again. The rest are done with. */
        if (reader.units.count == 1)
            dw_reader_free(&reader);
    }
}

static uint32_t depth_of(const struct unit_task *task, size_t index)
{
    const uint32_t scope = task->queries.items[index].scope;
    return scope < task->scopes.count ? task->scopes.items[scope].depth : 1;
}

static bool repeats_answer(const struct unit_task *task, size_t index)
{
    const struct dw_query *query = &task->queries.items[index];
    return index && query->scope != NO_ID && query->scope == query[-1].scope &&
           query->file == query[-1].file && query->line == query[-1].line &&
           query->column == query[-1].column && query->discriminator == query[-1].discriminator;
}

static void add_answer(struct source_answers *answers, const struct unit_task *task, size_t index)
{
    const struct dw_query *query = &task->queries.items[index];
    if (repeats_answer(task, index)) {
        answers->ranges.items[query->answer] = answers->ranges.items[query[-1].answer];
        return;
    }
    const char *file = task->files.items[index];
    struct source_position position = {.file = file, .line = file ? query->line : 0};
    position.column = position.line ? source_column(query->column) : 0;
    const dw_scopes *scopes = &task->scopes;
    const struct frame_range range = {(uint32_t)answers->frames.count, depth_of(task, index)};
    answers->ranges.items[query->answer] = range;
    vec_resize(&answers->frames, range.first + range.count);
    /* Assembly has lines, and often no functions. */
    answers->frames.items[range.first].position = position;
    uint32_t discriminator = query->discriminator;
    for (uint32_t id = query->scope; id < scopes->count; id = scopes->items[id].outer) {
        const struct dw_scope *scope = &scopes->items[id];
        struct source_frame *frame = &answers->frames.items[range.first + scope->depth - 1];
        *frame = scope->function;
        frame->position = position;
        frame->discriminator = discriminator;
        position = scope->call;
        discriminator = scope->call_discriminator;
    }
}

static void collect_answers(struct resolver *resolver, struct source_answers *answers)
{
    AUTO_FREE char *first_missing = NULL;
    size_t missing = 0;
    size_t frame_count = 0;
    vec_foreach (task, &resolver->tasks)
        for (size_t i = 0; i < task->files.count; i++)
            frame_count += repeats_answer(task, i) ? 0 : depth_of(task, i);
    vec_reserve(&answers->frames, frame_count);
    vec_foreach (task, &resolver->tasks) {
        for (size_t i = 0; i < task->files.count; i++)
            add_answer(answers, task, i);
        if (task->missing_split_file && missing++ == 0)
            first_missing = xstrdup(task->missing_split_file);
        free(task->missing_split_file);
        vec_free(&task->scopes);
        vec_free(&task->files);
    }
    if (missing)
        debug_info_note_missing(resolver->info, first_missing, missing);
}

static uint64_t unit_of(const void *query)
{
    return ((const struct dw_query *)query)->unit;
}

/* Resolves the queries that have a unit, and returns the others. */
static struct dw_queries resolve_assigned(struct resolver *resolver, struct dw_queries queries)
{
    const struct debug_info *info = resolver->info;
    struct dw_query *all = queries.items;
    sort_by_key(all, queries.count, sizeof *all, unit_of);
    resolver->next_task = resolver->tasks.count;
    u64_vec units = {0};
    size_t end = 0;
    for (size_t first = 0; first < queries.count && all[first].unit != NO_UNIT; first = end) {
        while (end < queries.count && all[end].unit == all[first].unit)
            end++;
        vec_push(&resolver->tasks, (struct unit_task){.queries = {all + first, end - first}});
        vec_push(&units, all[first].unit);
    }
    if (info->file.stream)
        unit_stream_expect(info->file.stream, &units);
    thread_pool_for(info->threads, MIN_OF(thread_pool_jobs(info->threads), units.count),
                    resolve_units, resolver);
    vec_free(&units);
    return (struct dw_queries){all + end, queries.count - end};
}

static uint64_t unit_of_task(const void *task)
{
    return ((const struct unit_task *)task)->queries.items[0].unit;
}

void source_resolve(const struct debug_info *info, const u64_vec *link_addresses,
                    struct string_pool *pool, struct source_answers *answers)
{
    const size_t count = link_addresses->count;
    vec_resize(&answers->ranges, count);
    if (!info)
        return;
    AUTO_FREE struct dw_query *queries = xcalloc(count, sizeof *queries);
    for (uint32_t i = 0; i < count; i++)
        queries[i] = (struct dw_query){link_addresses->items[i], NO_UNIT, i, NO_ID, NO_ID, 0, 0, 0};
    struct resolver resolver = {.info = info, .pool = pool, .pool_lock = PTHREAD_MUTEX_INITIALIZER};
    CLEANUP(id_map_free) struct id_map indexed = {0};
    /* These come first, as they need not wait for all units to be inflated. */
    struct dw_queries rest = {queries, count};
    const struct range_visitor assigner = {assign_unit, &rest};
    visit_indexed_units(&info->file, assigner, &indexed);
    rest = resolve_assigned(&resolver, rest);
    if (rest.count)
        visit_other_units(info, assigner, &indexed);
    resolve_assigned(&resolver, rest);
    vec_sort_by_key(&resolver.tasks, unit_of_task);
    collect_answers(&resolver, answers);
    vec_free(&resolver.tasks);
}

static void visit_units(const struct debug_info *info, struct range_visitor visitor)
{
    CLEANUP(id_map_free) struct id_map indexed = {0};
    visit_indexed_units(&info->file, visitor, &indexed);
    visit_other_units(info, visitor, &indexed);
}

static void list_range(void *coverage, struct link_range range, uint64_t unit)
{
    (void)unit;
    vec_push((struct source_coverage *)coverage, (struct covered_code){range.start, range.end});
}

static uint64_t start_of(const void *code)
{
    return ((const struct covered_code *)code)->link_address;
}

struct source_coverage source_coverage_of(const struct debug_info *info)
{
    struct source_coverage coverage = {0};
    visit_units(info, (struct range_visitor){list_range, &coverage});
    vec_sort_by_key(&coverage, start_of);
    for (size_t i = 1; i < coverage.count; i++)
        coverage.items[i].reach = MAX_OF(coverage.items[i].reach, coverage.items[i - 1].reach);
    return coverage;
}

bool source_covers_any(const struct source_coverage *coverage, uint64_t first_link_address,
                       uint64_t last_link_address)
{
    const size_t count = vec_count_at_most(coverage, link_address, last_link_address);
    return count && coverage->items[count - 1].reach > first_link_address;
}

struct unit_search {
    struct dw_queries queries;
    struct id_map found;
    u64_vec units;
};

static void note_holder(void *context, struct link_range range, uint64_t unit)
{
    struct unit_search *search = context;
    if (!dw_queries_within(search->queries, range).count ||
        id_map_get(&search->found, unit) != NO_ID)
        return;
    id_map_put(&search->found, unit, 0);
    vec_push(&search->units, unit);
}

static uint64_t address_of(const void *query)
{
    return ((const struct dw_query *)query)->link_address;
}

static uint64_t itself(const void *number)
{
    return *(const uint64_t *)number;
}

u64_vec source_units_holding(const struct debug_info *info, const u64_vec *link_addresses)
{
    AUTO_FREE struct dw_query *queries = xcalloc(link_addresses->count, sizeof *queries);
    for (size_t i = 0; i < link_addresses->count; i++)
        queries[i].link_address = link_addresses->items[i];
    struct unit_search search = {.queries = {queries, link_addresses->count}};
    vec_sort_by_key(&search.queries, address_of);
    visit_units(info, (struct range_visitor){note_holder, &search});
    id_map_free(&search.found);
    vec_sort_by_key(&search.units, itself);
    return search.units;
}

void source_answers_free(struct source_answers *answers)
{
    vec_free(&answers->frames);
    vec_free(&answers->ranges);
}
