/*
 * symbolize/elf/source.h by libdw, to measure tracer's own reader against. Linked before
 * libtracer.a, it takes the place of source.c.
 *
 * It has every advantage of tracer's reader that it can use: sections already inflated by
 * libdeflate in the background, a handle for each thread, one walk over each unit that is hit, and
 * each function described once. It is for C and C++ built with -g, and reads split units only where
 * libdw finds them.
 */
#include "core/base/file.h"
#include "core/base/text.h"
#include "core/base/thread_pool.h"
#include "symbolize/elf/debug_info.h"
#include "symbolize/elf/dwarf/describe.h"
#include "symbolize/elf/dwarf/parameters.h"
#include "symbolize/elf/source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <pthread.h>

enum {
    MAX_REFERENCES = 16
};

struct query {
    uint64_t link_address;
    Dwarf_Off unit; /* of its entry; zero if there is none */
    uint32_t answer;
    uint32_t scope;
    struct source_position position;
};

struct queries {
    struct query *items;
    size_t count;
};

struct scope {
    uint32_t outer;
    uint32_t depth;
    struct source_frame function;
    struct source_position call;
};

struct unit_task {
    struct queries queries;
    VEC(struct scope) scopes;
    size_t unclaimed;
};

struct resolver {
    const struct debug_info *info;
    struct string_pool *pool;
    pthread_mutex_t pool_lock;
    VEC(struct unit_task) tasks;
    size_t next_task;
    struct reader *readers;
};

struct child {
    uintptr_t place;
    Dwarf_Die die;
};

typedef VEC(struct child) children;

struct handle {
    Elf *elf;
    Dwarf *dwarf;
};

/* For one thread. */
struct reader {
    struct resolver *resolver;
    struct handle main;
    struct handle supplement;
    struct id_map function_by_origin;
    VEC(struct source_frame) functions;
    struct id_map path_by_name;
    string_vec paths;
    struct id_map children_by_parent;
    VEC(children) child_lists;
};

/* Points the section at what tracer has inflated, or hides it if naming does not need it. */
static void lend_section(Elf_Scn *section, GElf_Shdr header, const struct dw_file *file)
{
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    const uint8_t *start = file->image->contents.data + header.sh_offset;
    Elf_Data *data = elf_getdata(section, NULL);
    header.sh_type = SHT_NOBITS;
    for (size_t i = 0; data && i < DEBUG_SECTION_COUNT; i++) {
        const struct dw_expansion *expansion = &file->expansions[i];
        if (expansion->contents &&
            (uint64_t)(expansion->stored.bytes.data - start) < header.sh_size) {
            header.sh_type = SHT_PROGBITS;
            data->d_buf = expansion->contents;
            data->d_size = expansion->stored.expanded_size;
        }
    }
    gelf_update_shdr(section, &header);
}

static struct handle handle_open(const struct dw_file *file)
{
    if (!file->image)
        return (struct handle){0};
    AUTO_CLOSE const int fd = open(file->image->path, O_RDONLY | O_CLOEXEC);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    elf_cntl(elf, ELF_C_FDDONE);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_COMPRESSED)
            lend_section(section, header, file);
    return (struct handle){elf, dwarf_begin_elf(elf, DWARF_C_READ, NULL)};
}

static void reader_open(struct reader *reader, struct resolver *resolver)
{
    if (reader->resolver)
        return;
    reader->resolver = resolver;
    reader->main = handle_open(&resolver->info->file);
    reader->supplement = handle_open(&resolver->info->supplement);
    if (reader->main.dwarf && reader->supplement.dwarf)
        dwarf_setalt(reader->main.dwarf, reader->supplement.dwarf);
}

static void reader_close(struct reader *reader)
{
    dwarf_end(reader->main.dwarf);
    dwarf_end(reader->supplement.dwarf);
    elf_end(reader->main.elf);
    elf_end(reader->supplement.elf);
    id_map_free(&reader->function_by_origin);
    vec_free(&reader->functions);
    id_map_free(&reader->path_by_name);
    vec_free(&reader->paths);
    id_map_free(&reader->children_by_parent);
    vec_foreach (list, &reader->child_lists)
        vec_free(list);
    vec_free(&reader->child_lists);
}

static const char *intern(const struct reader *reader, const char *text)
{
    pthread_mutex_lock(&reader->resolver->pool_lock);
    text = string_pool_intern(reader->resolver->pool, text);
    pthread_mutex_unlock(&reader->resolver->pool_lock);
    return text;
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static uint32_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(die, name, &attribute), &number);
    return (uint32_t)number;
}

static bool origin_of(Dwarf_Die *die, Dwarf_Die *origin)
{
    Dwarf_Attribute attribute;
    return (dwarf_attr(die, DW_AT_abstract_origin, &attribute) ||
            dwarf_attr(die, DW_AT_specification, &attribute)) &&
           dwarf_formref_die(&attribute, origin);
}

static const char *plain_path(struct reader *reader, Dwarf_Die *unit, const char *name)
{
    if (!name)
        return NULL;
    const uint32_t known = id_map_get(&reader->path_by_name, (uintptr_t)name);
    if (known < reader->paths.count)
        return reader->paths.items[known];
    const char *folder = text_of(unit, DW_AT_comp_dir);
    AUTO_BUFFER byte_buffer path = {0};
    /* libdw has already joined a file of the unit's own folder to it. */
    if (folder &&
        (!text_starts_with(name, folder) || path_base_name(name) != name + strlen(folder) + 1))
        dw_append_path(&path, folder);
    dw_append_path(&path, name);
    id_map_put(&reader->path_by_name, (uintptr_t)name, (uint32_t)reader->paths.count);
    vec_push(&reader->paths, intern(reader, buffer_text(&path)));
    return *vec_last(&reader->paths);
}

static const char *file_of(struct reader *reader, Dwarf_Die *die, unsigned name)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (!dwarf_hasattr(die, name) || !dwarf_diecu(die, &unit, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return NULL;
    return plain_path(reader, &unit, dwarf_filesrc(files, number_of(die, name), NULL, NULL));
}

static children children_of(struct reader *reader, Dwarf_Die *parent)
{
    const uint32_t known = id_map_get(&reader->children_by_parent, (uintptr_t)parent->addr);
    if (known < reader->child_lists.count)
        return reader->child_lists.items[known];
    children list = {0};
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die))
        vec_push(&list, (struct child){(uintptr_t)die.addr, die});
    id_map_put(&reader->children_by_parent, (uintptr_t)parent->addr,
               (uint32_t)reader->child_lists.count);
    vec_push(&reader->child_lists, list);
    return list;
}

/* Returns the innermost. dwarf_getscopes_die() would walk the unit again for each function. */
static Dwarf_Die append_scopes(struct reader *reader, byte_buffer *out, Dwarf_Die *die)
{
    Dwarf_Die scope;
    for (dwarf_diecu(die, &scope, NULL, NULL);;) {
        const children list = children_of(reader, &scope);
        const size_t count = vec_count_at_most(&list, place, (uintptr_t)die->addr);
        if (count == 0 || list.items[count - 1].die.addr == die->addr)
            return scope;
        scope = list.items[count - 1].die;
        const int tag = dwarf_tag(&scope);
        if (tag != DW_TAG_lexical_block)
            buffer_printf(out, "%s::",
                          dwarf_diename(&scope)
                              ?: tag == DW_TAG_namespace ? "(anonymous namespace)"
                                                         : "{unnamed}");
    }
}

static void append_type(byte_buffer *out, Dwarf_Die *user)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    if (!dwarf_formref_die(dwarf_attr(user, DW_AT_type, &attribute), &type)) {
        buffer_append_text(out, "void");
        return;
    }
    const char *modifier = dw_type_modifier((uint32_t)dwarf_tag(&type));
    if (modifier) {
        append_type(out, &type);
        buffer_append_text(out, modifier);
    } else {
        dw_append_type_name(out, text_of(&type, DW_AT_name), number_of(&type, DW_AT_decl_line));
    }
}

/* `out` ends with the opening parenthesis, or with a parameter. False if there are none. */
static bool append_parameters(byte_buffer *out, Dwarf_Die *parent)
{
    bool has_any = false;
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack)
            has_any |= append_parameters(out, &die);
        has_any |= dwarf_tag(&die) == DW_TAG_formal_parameter;
        if (dwarf_tag(&die) != DW_TAG_formal_parameter || dwarf_hasattr(&die, DW_AT_artificial))
            continue;
        buffer_append_text(out, out->count > 1 ? ", " : "");
        append_type(out, &die);
    }
    return has_any;
}

static void complete_definition(struct reader *reader, Dwarf_Die *die,
                                struct source_position *place)
{
    place->file = place->file ?: file_of(reader, die, DW_AT_decl_file);
    place->column = place->line ? place->column : source_column(number_of(die, DW_AT_decl_column));
    place->line = place->line ?: number_of(die, DW_AT_decl_line);
}

static void describe_by_scopes(struct reader *reader, Dwarf_Die *die, struct source_frame *frame)
{
    AUTO_BUFFER byte_buffer text = {0};
    Dwarf_Die scope = frame->language == SOURCE_C ? *die : append_scopes(reader, &text, die);
    const bool has_scope = text.count > 0;
    buffer_append_text(&text, frame->name);
    frame->name = intern(reader, buffer_text(&text));
    if (frame->language != SOURCE_CXX)
        return;
    if (!frame->definition.file)
        complete_definition(reader, &scope, &frame->definition);
    text.count = 0;
    buffer_append_u8(&text, '(');
    const bool has_parameters = append_parameters(&text, die);
    buffer_append_u8(&text, ')');
    if (has_parameters || has_scope || dwarf_hasattr(die, DW_AT_type))
        frame->detail = intern(reader, buffer_text(&text));
    frame->has_twin = dw_has_nameless_arguments(frame->name);
}

static enum source_language language_at(Dwarf_Die *die)
{
    Dwarf_Die unit;
    return dw_source_language(number_of(dwarf_diecu(die, &unit, NULL, NULL), DW_AT_language));
}

static struct source_frame describe(struct reader *reader, Dwarf_Die die, Dwarf_Die *user)
{
    struct source_frame frame = {0};
    const char *linkage_name = NULL;
    Dwarf_Die origin;
    for (int i = 0; i < MAX_REFERENCES; i++, die = origin) {
        frame.name = frame.name ?: text_of(&die, DW_AT_name);
        linkage_name = linkage_name ?: text_of(&die, DW_AT_linkage_name);
        linkage_name = linkage_name ?: text_of(&die, DW_AT_MIPS_linkage_name);
        complete_definition(reader, &die, &frame.definition);
        if (!origin_of(&die, &origin))
            break;
    }
    frame.identity =
        hash_combine(dwarf_cu_getdwarf(die.cu) == reader->main.dwarf, dwarf_dieoffset(&die));
    frame.language = (uint8_t)(language_at(&die) ?: language_at(user));
    if (linkage_name && (!frame.name || text_starts_with(linkage_name, "_Z") ||
                         text_starts_with(linkage_name, "_R"))) {
        frame.name = intern(reader, linkage_name);
        frame.has_linkage_name = true;
    } else if (frame.name) {
        describe_by_scopes(reader, &die, &frame);
    }
    if (!frame.definition.file)
        frame.definition = (struct source_position){0};
    return frame;
}

static struct source_frame describe_once(struct reader *reader, Dwarf_Die *die)
{
    Dwarf_Die origin;
    if (!origin_of(die, &origin) || dwarf_hasattr(die, DW_AT_decl_file) ||
        dwarf_hasattr(die, DW_AT_decl_line))
        return describe(reader, *die, die);
    const uint32_t known = id_map_get(&reader->function_by_origin, (uintptr_t)origin.addr);
    if (known < reader->functions.count)
        return reader->functions.items[known];
    id_map_put(&reader->function_by_origin, (uintptr_t)origin.addr,
               (uint32_t)reader->functions.count);
    vec_push(&reader->functions, describe(reader, origin, die));
    return *vec_last(&reader->functions);
}

static struct queries queries_within(struct queries queries, Dwarf_Addr start, Dwarf_Addr end)
{
    /* The linker has discarded the code at 0 and 1. */
    const size_t first =
        start > 1 ? vec_count_at_most(&queries, link_address, start - 1) : queries.count;
    size_t last = first;
    while (last < queries.count && queries.items[last].link_address < end)
        last++;
    return (struct queries){queries.items + first, last - first};
}

static uint32_t claim(struct reader *reader, struct unit_task *task, Dwarf_Die *die, uint32_t outer)
{
    const uint32_t id = (uint32_t)task->scopes.count;
    size_t claimed = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
        const struct queries within = queries_within(task->queries, start, end);
        vec_foreach (query, &within) {
            claimed += query->scope == outer;
            query->scope = query->scope == outer ? id : query->scope;
        }
    }
    if (claimed == 0)
        return NO_ID;
    struct scope scope = {.outer = outer, .depth = 1, .function = describe_once(reader, die)};
    if (outer < id) {
        scope.depth += task->scopes.items[outer].depth;
        scope.call.file = file_of(reader, die, DW_AT_call_file);
        scope.call.line = scope.call.file ? number_of(die, DW_AT_call_line) : 0;
        scope.call.column = scope.call.line ? source_column(number_of(die, DW_AT_call_column)) : 0;
    } else {
        task->unclaimed -= claimed;
    }
    vec_push(&task->scopes, scope);
    return id;
}

/* Only a thorough walk enters types and other functions, where lambdas may be defined. */
static void walk(struct reader *reader, struct unit_task *task, Dwarf_Die *parent, uint32_t outer,
                 bool is_thorough)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end && (task->unclaimed || outer != NO_ID);
         end = dwarf_siblingof(&die, &die)) {
        const int tag = dwarf_tag(&die);
        const bool is_transparent = tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
                                    tag == DW_TAG_module || tag == DW_TAG_try_block ||
                                    tag == DW_TAG_catch_block;
        uint32_t scope = is_transparent ? outer : NO_ID;
        if (tag == DW_TAG_subprogram)
            scope = claim(reader, task, &die, NO_ID);
        else if (tag == DW_TAG_inlined_subroutine && outer != NO_ID)
            scope = claim(reader, task, &die, outer);
        if (scope != NO_ID || is_transparent || is_thorough)
            walk(reader, task, &die, scope, is_thorough);
    }
}

static void resolve_unit(struct reader *reader, struct unit_task *task)
{
    Dwarf_Die unit, split;
    uint8_t type;
    if (!dwarf_offdie(reader->main.dwarf, task->queries.items[0].unit, &unit) ||
        dwarf_cu_info(unit.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0)
        return;
    vec_foreach (query, &task->queries) {
        Dwarf_Line *row = dwarf_getsrc_die(&unit, query->link_address);
        int line = 0, column = 0;
        dwarf_lineno(row, &line);
        dwarf_linecol(row, &column);
        query->position = (struct source_position){
            .file = plain_path(reader, &unit, dwarf_linesrc(row, NULL, NULL)),
            .line = (uint32_t)line,
            .column = line ? source_column((uint64_t)column) : 0};
    }
    Dwarf_Die *root = type == DW_UT_skeleton && split.addr ? &split : &unit;
    task->unclaimed = task->queries.count;
    walk(reader, task, root, NO_ID, false);
    walk(reader, task, root, NO_ID, true);
}

static void resolve_units(void *context, size_t thread)
{
    struct resolver *resolver = context;
    struct reader *reader = &resolver->readers[thread];
    reader_open(reader, resolver);
    for (size_t index; (index = __atomic_fetch_add(&resolver->next_task, 1, __ATOMIC_RELAXED)) <
                       resolver->tasks.count;)
        resolve_unit(reader, &resolver->tasks.items[index]);
    reader_close(reader);
}

/* The units' own ranges are quicker to read than dwarf_getaranges(), and clang writes no other. */
static void find_units(Dwarf *dwarf, struct queries queries)
{
    Dwarf_Die unit;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(dwarf, cu, &cu, NULL, NULL, &unit, NULL) == 0;) {
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;) {
            const struct queries within = queries_within(queries, start, end);
            vec_foreach (query, &within)
                query->unit = query->unit ?: dwarf_dieoffset(&unit);
        }
    }
}

static void add_answer(struct source_answers *answers, const struct unit_task *task,
                       const struct query *query)
{
    const struct frame_range range = {
        (uint32_t)answers->frames.count,
        query->scope < task->scopes.count ? task->scopes.items[query->scope].depth : 1};
    answers->ranges.items[query->answer] = range;
    vec_resize(&answers->frames, range.first + range.count);
    struct source_position position = query->position;
    answers->frames.items[range.first].position = position;
    for (uint32_t id = query->scope; id < task->scopes.count; id = task->scopes.items[id].outer) {
        const struct scope *scope = &task->scopes.items[id];
        struct source_frame *frame = &answers->frames.items[range.first + scope->depth - 1];
        *frame = scope->function;
        frame->position = position;
        position = scope->call;
    }
}

static int compare_by_unit(const void *left, const void *right)
{
    const struct query *a = left;
    const struct query *b = right;
    return a->unit != b->unit ? COMPARE(a->unit, b->unit) : COMPARE(a->answer, b->answer);
}

void source_resolve(const struct debug_info *info, const u64_vec *link_addresses,
                    struct string_pool *pool, struct source_answers *answers)
{
    const size_t count = link_addresses->count;
    vec_resize(&answers->ranges, count);
    if (!info)
        return;
    AUTO_FREE struct query *queries = xcalloc(count, sizeof *queries);
    for (uint32_t i = 0; i < count; i++)
        queries[i] =
            (struct query){.link_address = link_addresses->items[i], .answer = i, .scope = NO_ID};
    const size_t jobs = thread_pool_jobs(info->threads);
    AUTO_FREE struct reader *readers = xcalloc(jobs, sizeof *readers);
    struct resolver resolver = {
        .info = info, .pool = pool, .pool_lock = PTHREAD_MUTEX_INITIALIZER, .readers = readers};
    reader_open(&readers[0], &resolver);
    find_units(readers[0].main.dwarf, (struct queries){queries, count});
    qsort(queries, count, sizeof *queries, compare_by_unit);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && queries[end].unit == queries[first].unit)
            end++;
        if (queries[first].unit)
            vec_push(&resolver.tasks,
                     (struct unit_task){.queries = {queries + first, end - first}});
    }
    thread_pool_for(info->threads, MIN_OF(jobs, MAX_OF(resolver.tasks.count, 1)), resolve_units,
                    &resolver);
    vec_foreach (task, &resolver.tasks) {
        vec_foreach (query, &task->queries)
            add_answer(answers, task, query);
        vec_free(&task->scopes);
    }
    vec_free(&resolver.tasks);
}

void source_answers_free(struct source_answers *answers)
{
    vec_free(&answers->frames);
    vec_free(&answers->ranges);
}
