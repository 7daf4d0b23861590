#include "symbolize/elf/go/source.h"

enum {
    MAX_INLINE_DEPTH = 256
};

void go_add_symbols(symbol_table *symbols, const struct go_table *table)
{
    go_runs runs = {0};
    for (uint32_t i = 0; i < table->function_count; i++) {
        struct go_function function;
        if (!go_function_by_index(table, i, &function))
            continue;
        /* A column ends with the last instruction, before the padding. Markers have none. */
        go_read_column(table, &function, GO_FRAME_SIZE, &runs);
        vec_push(symbols,
                 (struct elf_symbol){
                     .link_address = function.link_address,
                     .link_end = runs.count ? vec_last(&runs)->link_end : function.link_end,
                     .name = function.name,
                     .index = i,
                     .rank = UINT32_MAX - (runs.count != 0),
                     .is_sized = runs.count != 0,
                 });
    }
    vec_free(&runs);
}

/* Addresses come in order, so each function's columns are read once. */
struct resolver {
    const struct go_table *table;
    struct string_pool *pool;
    struct go_function function;
    go_runs files, lines, calls;
    struct source_position definition;
    struct id_map first_lines; /* by inlined call */
};

static struct source_position position_at(const struct resolver *resolver, uint64_t link_address)
{
    const char *file = go_file_name(resolver->table, &resolver->function,
                                    go_value_at(&resolver->files, link_address));
    const int32_t line = go_value_at(&resolver->lines, link_address);
    return (struct source_position){.file = string_pool_intern(resolver->pool, file),
                                    .line = file && line > 0 ? (uint32_t)line : 0};
}

/* Before Go 1.20 nothing says where a function is defined, so its first line with code stands in.
 */
static void find_first_lines(struct resolver *resolver)
{
    uint64_t start = resolver->function.link_address;
    for (size_t line = 0, call = 0; line < resolver->lines.count;) {
        const struct go_run *lines = &resolver->lines.items[line];
        const struct go_run calls = call < resolver->calls.count ? resolver->calls.items[call]
                                                                 : (struct go_run){UINT64_MAX, -1};
        const uint64_t end = MIN_OF(lines->link_end, calls.link_end);
        if (start < end &&
            (uint32_t)lines->value < id_map_get(&resolver->first_lines, (uint32_t)calls.value))
            id_map_put(&resolver->first_lines, (uint32_t)calls.value, (uint32_t)lines->value);
        line += lines->link_end == end;
        call += call < resolver->calls.count && calls.link_end == end;
        start = end;
    }
}

static uint32_t first_line(const struct resolver *resolver, int32_t call, uint32_t otherwise)
{
    const uint32_t line = id_map_get(&resolver->first_lines, (uint32_t)call);
    return line == NO_ID ? otherwise : line;
}

/* A function without a prologue may start with inlined code. */
static uint64_t first_own_address(const struct resolver *resolver)
{
    uint64_t link_address = resolver->function.link_address;
    vec_foreach (run, &resolver->calls) {
        if (run->value < 0)
            break;
        link_address = run->link_end;
    }
    return link_address;
}

static bool enter_function(struct resolver *resolver, uint64_t link_address)
{
    struct go_function *function = &resolver->function;
    if (link_address >= function->link_address && link_address < function->link_end)
        return true;
    struct go_function found;
    if (!go_function_at(resolver->table, link_address, &found))
        return false;
    *function = found;
    go_read_column(resolver->table, function, GO_FILE, &resolver->files);
    go_read_column(resolver->table, function, GO_LINE, &resolver->lines);
    go_read_column(resolver->table, function, GO_INLINED_CALL, &resolver->calls);
    id_map_free(&resolver->first_lines);
    resolver->first_lines = (struct id_map){0};
    if (resolver->table->layout != GO_1_20)
        find_first_lines(resolver);
    resolver->definition = position_at(resolver, first_own_address(resolver));
    resolver->definition.line = function->line ?: first_line(resolver, -1, 0);
    return true;
}

static struct source_frame frame_of(const struct resolver *resolver, const char *name,
                                    struct source_position definition,
                                    struct source_position position)
{
    name = string_pool_intern(resolver->pool, name);
    return (struct source_frame){.name = name,
                                 .language = SOURCE_GO,
                                 .identity = (uintptr_t)name,
                                 .definition = definition,
                                 .position = position};
}

/* Innermost first. Returns their number, which is zero if an inlined call cannot be followed. */
static uint32_t find_frames(const struct resolver *resolver, uint64_t link_address,
                            struct source_frame frames[static MAX_INLINE_DEPTH])
{
    for (uint32_t count = 0; count < MAX_INLINE_DEPTH; count++) {
        const struct source_position position = position_at(resolver, link_address);
        const int32_t index = go_value_at(&resolver->calls, link_address);
        if (index < 0) {
            frames[count] =
                frame_of(resolver, resolver->function.name, resolver->definition, position);
            return count + 1;
        }
        struct go_inlined_call call;
        if (!go_inlined_call(resolver->table, &resolver->function, index, &call))
            break;
        const struct source_position definition = {
            .file = position.file, .line = call.line ?: first_line(resolver, index, position.line)};
        frames[count] = frame_of(resolver, call.name, definition, position);
        link_address = call.site_link_address;
    }
    return 0;
}

void go_resolve(const struct go_table *table, const u64_vec *link_addresses,
                struct string_pool *pool, struct source_answers *answers)
{
    struct resolver resolver = {.table = table, .pool = pool};
    for (size_t i = 0; table->function_count && i < link_addresses->count; i++) {
        const uint64_t link_address = link_addresses->items[i];
        if (!enter_function(&resolver, link_address) ||
            go_value_at(&resolver.lines, link_address) < 0)
            continue;
        struct source_frame frames[MAX_INLINE_DEPTH];
        uint32_t count = find_frames(&resolver, link_address, frames);
        if (!count && answers->ranges.items[i].count)
            continue;
        if (!count)
            frames[count++] = frame_of(&resolver, resolver.function.name, resolver.definition,
                                       position_at(&resolver, link_address));
        answers->ranges.items[i] = (struct frame_range){(uint32_t)answers->frames.count, count};
        while (count)
            vec_push(&answers->frames, frames[--count]);
    }
    vec_free(&resolver.files);
    vec_free(&resolver.lines);
    vec_free(&resolver.calls);
    id_map_free(&resolver.first_lines);
}
