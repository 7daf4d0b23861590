#include "symbolize/elf/source.h"

#include "core/text.h"
#include "symbolize/elf/die.h"

#include <dwarf.h>

enum {
    MAX_NESTING = 1024
};

/* One address on its way to an answer. */
struct query {
    uint64_t link_address;
    Dwarf_Off unit;  /* offset of its unit's entry, or zero */
    uint32_t scope;  /* the innermost function that holds it, or NO_ID */
    uint32_t answer; /* its index among the caller's addresses */
};

struct queries {
    struct query *items; /* by address */
    size_t count;
};

/* A function, or an inlined call, that holds some of the addresses. */
struct scope {
    uint32_t outer; /* what it is inlined into, or NO_ID */
    uint32_t depth;
    struct source_frame function;
    struct source_position call;
};

struct resolver {
    struct string_pool *pool;
    struct source_answers *answers;
    struct queries queries; /* those of the current unit */
    size_t unclaimed;
    bool is_exhaustive;
    VEC(struct scope) scopes;
    /* Describing a function is slow, and most are inlined many times. */
    struct id_map function_by_origin;
    VEC(struct source_frame) functions;
};

/* Linkers move the debug information of discarded code to address 0 or 1. */
static struct queries queries_within(struct queries queries, uint64_t start, uint64_t end)
{
    if (start <= 1 || end <= start)
        return (struct queries){0};
    const size_t first = vec_count_at_most(&queries, link_address, start - 1);
    return (struct queries){queries.items + first,
                            vec_count_at_most(&queries, link_address, end - 1) - first};
}

static void assign_unit(struct queries queries, Dwarf_Off unit)
{
    vec_foreach (query, &queries)
        query->unit = query->unit ? query->unit : unit;
}

static void find_units(Dwarf *dwarf, struct queries queries)
{
    CLEANUP(id_map_free) struct id_map indexed = {0};
    Dwarf_Aranges *index = NULL;
    size_t index_size = 0;
    if (dwarf_getaranges(dwarf, &index, &index_size) != 0)
        index_size = 0;
    for (size_t i = 0; i < index_size; i++) {
        Dwarf_Addr start;
        Dwarf_Word length;
        Dwarf_Off unit;
        if (dwarf_getarangeinfo(dwarf_onearange(index, i), &start, &length, &unit) != 0)
            continue;
        assign_unit(queries_within(queries, start, start + length), unit);
        id_map_put(&indexed, unit, 0);
    }

    bool all_found = true;
    vec_foreach (query, &queries)
        all_found &= query->unit != 0;
    /* Clang writes no index, so the units that it leaves out are asked themselves. */
    size_t header_size;
    for (Dwarf_Off offset = 0, next;
         !all_found && dwarf_nextcu(dwarf, offset, &next, &header_size, NULL, NULL, NULL) == 0;
         offset = next) {
        Dwarf_Die unit;
        if (id_map_get(&indexed, offset + header_size) != NO_ID ||
            !dwarf_offdie(dwarf, offset + header_size, &unit))
            continue;
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;)
            assign_unit(queries_within(queries, start, end), offset + header_size);
    }
}

static struct source_frame describe_function(struct resolver *resolver, Dwarf_Die *die)
{
    Dwarf_Attribute reference;
    Dwarf_Die origin;
    if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &reference), &origin))
        return die_describe_function(die, resolver->pool);
    uint32_t known = id_map_get(&resolver->function_by_origin, (uintptr_t)origin.addr);
    if (known >= resolver->functions.count) {
        known = (uint32_t)resolver->functions.count;
        vec_push(&resolver->functions, die_describe_function(&origin, resolver->pool));
        id_map_put(&resolver->function_by_origin, (uintptr_t)origin.addr, known);
    }
    return resolver->functions.items[known];
}

/* Takes the addresses that `die` holds from the scope `outer`. Returns NO_ID if there are none. */
static uint32_t claim_addresses(struct resolver *resolver, Dwarf_Die *die, uint32_t outer)
{
    const uint32_t id = (uint32_t)resolver->scopes.count;
    size_t claimed = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        const struct queries within = queries_within(resolver->queries, start, end);
        vec_foreach (query, &within) {
            if (query->scope == outer) {
                query->scope = id;
                claimed++;
            }
        }
    }
    if (claimed == 0)
        return NO_ID;
    struct scope scope = {.outer = outer, .depth = 1, .function = describe_function(resolver, die)};
    if (outer == NO_ID) {
        resolver->unclaimed -= claimed;
    } else {
        scope.depth += resolver->scopes.items[outer].depth;
        scope.call = die_call_position(die, resolver->pool);
    }
    vec_push(&resolver->scopes, scope);
    return id;
}

static void walk(struct resolver *resolver, Dwarf_Die *parent, uint32_t outer, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die) != 0)
        return;
    do {
        const int tag = dwarf_tag(&die);
        const bool is_function = tag == DW_TAG_subprogram;
        const bool is_call = tag == DW_TAG_inlined_subroutine && outer != NO_ID;
        const uint32_t scope = is_function || is_call
                                   ? claim_addresses(resolver, &die, is_call ? outer : NO_ID)
                                   : NO_ID;
        if (scope != NO_ID)
            walk(resolver, &die, scope, nesting + 1);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_namespace || tag == DW_TAG_module ||
                 tag == DW_TAG_try_block || tag == DW_TAG_catch_block)
            walk(resolver, &die, outer, nesting + 1);
        else if (resolver->is_exhaustive)
            walk(resolver, &die, NO_ID, nesting + 1);
    } while ((outer != NO_ID || resolver->unclaimed) && dwarf_siblingof(&die, &die) == 0);
}

static struct source_position find_line(struct resolver *resolver, Dwarf_Die *unit,
                                        uint64_t link_address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, link_address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct source_position){0};
    return (struct source_position){
        die_unit_path(unit, dwarf_linesrc(row, NULL, NULL), resolver->pool), (uint32_t)line};
}

static void answer(struct resolver *resolver, Dwarf_Die *unit, const struct query *query)
{
    struct source_answers *answers = resolver->answers;
    struct source_position position = find_line(resolver, unit, query->link_address);
    const bool has_scope = query->scope < resolver->scopes.count;
    const struct frame_range range = {
        .first = (uint32_t)answers->frames.count,
        .count = has_scope ? resolver->scopes.items[query->scope].depth : 1,
    };
    answers->ranges.items[query->answer] = range;
    vec_resize(&answers->frames, range.first + range.count);
    /* Assembly has lines, and often no functions. */
    answers->frames.items[range.first].position = position;
    for (uint32_t id = query->scope; id < resolver->scopes.count;
         id = resolver->scopes.items[id].outer) {
        const struct scope *scope = &resolver->scopes.items[id];
        struct source_frame *frame = &answers->frames.items[range.first + scope->depth - 1];
        *frame = scope->function;
        frame->position = position;
        position = scope->call;
    }
}

static void resolve_unit(struct resolver *resolver, Dwarf *dwarf, struct queries queries)
{
    Dwarf_Die unit;
    if (!queries.items[0].unit || !dwarf_offdie(dwarf, queries.items[0].unit, &unit))
        return;
    uint8_t unit_type = 0;
    Dwarf_Die split_unit = {0};
    dwarf_cu_info(unit.cu, NULL, &unit_type, NULL, &split_unit, NULL, NULL, NULL);
    Dwarf_Die *functions = unit_type == DW_UT_skeleton && split_unit.addr ? &split_unit : &unit;

    resolver->queries = queries;
    resolver->unclaimed = queries.count;
    resolver->scopes.count = 0;
    /* A lambda or a local class's method may be defined within a type or an unrelated function.
       Looking there is slow, so it is the second attempt. */
    for (int attempt = 0; attempt < 2 && resolver->unclaimed; attempt++) {
        resolver->is_exhaustive = attempt == 1;
        walk(resolver, functions, NO_ID, 0);
    }
    vec_foreach (query, &queries)
        answer(resolver, &unit, query);
}

static int compare_by_unit(const void *left, const void *right)
{
    const struct query *a = left;
    const struct query *b = right;
    return a->unit != b->unit ? COMPARE(a->unit, b->unit) : COMPARE(a->answer, b->answer);
}

/* libdw decompresses every section that it knows when it opens a file, unless it has no bits. */
static void hide_unused_sections(const struct elf_image *image)
{
    static const char *const unused[] = {".debug_loc", ".debug_loclists", ".debug_macro",
                                         ".debug_macinfo", ".debug_pubnames"};
    for (size_t i = 0; i < ARRAY_COUNT(unused); i++) {
        Elf_Scn *section = elf_image_section(image, unused[i]).handle;
        GElf_Shdr header;
        if (section && gelf_getshdr(section, &header)) {
            header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section, &header);
        }
    }
}

bool source_resolve(struct elf_image *image, const u64_vec *link_addresses,
                    struct string_pool *pool, struct source_answers *answers, struct error *error)
{
    const size_t count = link_addresses->count;
    vec_resize(&answers->ranges, count);
    hide_unused_sections(image);
    Dwarf *dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return error_set(error, ERROR_FORMAT, "cannot read the debug information of %s: %s",
                         image->path, dwarf_errmsg(-1));

    AUTO_FREE struct query *queries = xcalloc(count, sizeof *queries);
    for (uint32_t i = 0; i < count; i++)
        queries[i] =
            (struct query){.link_address = link_addresses->items[i], .scope = NO_ID, .answer = i};
    find_units(dwarf, (struct queries){queries, count});
    qsort(queries, count, sizeof *queries, compare_by_unit);

    struct resolver resolver = {.pool = pool, .answers = answers};
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && queries[end].unit == queries[first].unit)
            end++;
        resolve_unit(&resolver, dwarf, (struct queries){queries + first, end - first});
    }
    vec_free(&resolver.scopes);
    vec_free(&resolver.functions);
    id_map_free(&resolver.function_by_origin);
    dwarf_end(dwarf);
    return true;
}

void source_answers_free(struct source_answers *answers)
{
    vec_free(&answers->frames);
    vec_free(&answers->ranges);
}
