#include "symbolize/elf/dwarf/describe.h"

#include "core/base/text.h"
#include "symbolize/elf/dwarf/lines.h"
#include "symbolize/elf/dwarf/parameters.h"

#include <dwarf.h>

enum {
    MAX_REFERENCES = 16,
    MAX_SCOPES = 64
};

void dw_describer_free(struct dw_describer *describer)
{
    id_map_free(&describer->function_by_origin);
    vec_free(&describer->functions);
}

static const char *intern(const struct dw_describer *describer, const char *text)
{
    pthread_mutex_lock(describer->pool_lock);
    text = string_pool_intern(describer->pool, text);
    pthread_mutex_unlock(describer->pool_lock);
    return text;
}

void dw_append_path(byte_buffer *out, const char *path)
{
    if (path && *path == '/') {
        out->count = 0;
        buffer_append_u8(out, '/');
    }
    while (path && *path) {
        const size_t length = strcspn(path, "/");
        const char *last = path_base_name(buffer_text(out));
        if (length == 2 && text_starts_with(path, "..") && *last && !text_equal(last, "..")) {
            out->count -= strlen(last);
            out->count -= out->count > 1;
        } else if (length > 1 || (length == 1 && *path != '.')) {
            if (*last)
                buffer_append_u8(out, '/');
            buffer_append(out, path, length);
        }
        path += length + (path[length] == '/');
    }
}

const char *dw_describe_file(struct dw_describer *describer, struct dw_unit *unit, uint64_t index)
{
    struct dw_source_file *file = dw_source_file(unit, index);
    if (!file || file->path)
        return file ? file->path : NULL;
    const char *unit_folder = dw_text(&unit->skeleton->root, FIELD_FOLDER);
    AUTO_BUFFER byte_buffer joined = {0};
    /* DWARF 5 repeats the unit's folder in its table, even a relative one. */
    if (!text_equal(unit_folder, file->folder))
        dw_append_path(&joined, unit_folder);
    dw_append_path(&joined, file->folder);
    dw_append_path(&joined, file->name);
    return file->path = intern(describer, buffer_text(&joined));
}

/* Entries have no link to their parent, so one pass over the unit lists them all. */
static void read_parents(struct dw_unit *unit)
{
    uint32_t open = NO_ID;
    for (struct cursor cursor = cursor_at(unit->bytes, unit->root.position);
         cursor_remaining(&cursor);) {
        const size_t position = cursor.position;
        const struct dw_abbreviation *abbreviation = dw_entry_begin(unit, &cursor);
        if (abbreviation)
            dw_entry_skip_values(unit, abbreviation, &cursor);
        if (abbreviation && abbreviation->has_children) {
            vec_push(&unit->parents, (struct dw_parent){position, SIZE_MAX, open});
            open = (uint32_t)unit->parents.count - 1;
        } else if (!abbreviation && open < unit->parents.count) {
            unit->parents.items[open].end = position;
            open = unit->parents.items[open].outer;
        }
    }
    unit->parents_are_read = true;
}

static void append_scope(byte_buffer *out, struct dw_unit *unit, size_t position)
{
    struct dw_entry scope;
    if (!dw_entry_at(unit, position, &scope) || scope.tag == DW_TAG_lexical_block)
        return;
    const char *name = dw_text(&scope, FIELD_NAME);
    const bool is_namespace = scope.tag == DW_TAG_namespace;
    for (int i = 0; !name && i < MAX_REFERENCES; i++) {
        unit = dw_target(&scope, FIELD_ORIGIN, &position);
        if (!unit || !dw_entry_at(unit, position, &scope))
            break;
        name = dw_text(&scope, FIELD_NAME);
    }
    buffer_printf(out, "%s::", name ? name : is_namespace ? "(anonymous namespace)" : "{unnamed}");
}

/* The positions of the entries around one, innermost first. */
struct enclosure {
    size_t positions[MAX_SCOPES];
    size_t count;
};

static void find_enclosure(struct dw_unit *unit, size_t position, struct enclosure *found)
{
    if (!unit->parents_are_read)
        read_parents(unit);
    /* The first parent is the unit itself. */
    for (size_t id = vec_count_at_most(&unit->parents, position, position - 1) - 1;
         id > 0 && id < unit->parents.count && found->count < MAX_SCOPES;
         id = unit->parents.items[id].outer)
        if (unit->parents.items[id].end > position)
            found->positions[found->count++] = unit->parents.items[id].position;
}

enum source_language dw_source_language(uint64_t language)
{
    switch (language) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
        return SOURCE_C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
        return SOURCE_CXX;
    case DW_LANG_Rust:
        return SOURCE_RUST;
    default:
        return SOURCE_OTHER;
    }
}

static enum source_language language_of(const struct dw_unit *unit)
{
    return dw_source_language(dw_number(&unit->root, FIELD_LANGUAGE));
}

static uint64_t name_and_place(const struct dw_entry *entry)
{
    const char *name = dw_text(entry, FIELD_NAME) ?: "";
    return hash_combine(
        hash_combine(hash_bytes(name, strlen(name)), dw_number(entry, FIELD_DECL_LINE)),
        dw_number(entry, FIELD_DECL_COLUMN));
}

static void count_functions(struct dw_unit *unit)
{
    for (struct cursor cursor = cursor_at(unit->bytes, unit->root.position);
         cursor_remaining(&cursor);) {
        const struct dw_abbreviation *abbreviation = dw_entry_begin(unit, &cursor);
        if (abbreviation && abbreviation->tag == DW_TAG_subprogram &&
            abbreviation->fields & 1U << FIELD_NAME) {
            struct dw_entry entry;
            dw_entry_read_values(unit, abbreviation, &cursor, &entry);
            const uint64_t key = name_and_place(&entry);
            id_map_put(&unit->function_counts, key,
                       id_map_get(&unit->function_counts, key) == NO_ID ? 1 : 2);
        } else if (abbreviation) {
            dw_entry_skip_values(unit, abbreviation, &cursor);
        }
    }
    unit->functions_are_counted = true;
}

/* With -g1 there are no scopes or types, and a template's instances can look alike. */
static bool has_twin_in_unit(const struct dw_entry *entry)
{
    if (!entry->unit->functions_are_counted)
        count_functions(entry->unit);
    return id_map_get(&entry->unit->function_counts, name_and_place(entry)) == 2;
}

bool dw_has_nameless_arguments(const char *text)
{
    const char *arguments = strchr(text, '<');
    return arguments && (strstr(arguments, "<lambda") || strstr(arguments, "<unnamed") ||
                         strstr(arguments, "(anonymous namespace)"));
}

static uint64_t identity_of(const struct dw_unit *unit, size_t position)
{
    return unit->file ? dw_place_key(unit->file, unit->offset + position)
                      : hash_combine(unit->split_id, position);
}

/* What an entry and those that it refers to say; the nearest wins. */
struct declaration {
    const char *name;
    const char *linkage_name;
    struct source_position definition;
    struct dw_entry entry; /* the last, which is where the function's scope shows */
};

static void complete_definition(struct dw_describer *describer, const struct dw_entry *entry,
                                struct source_position *definition)
{
    if (!definition->file && dw_has(entry, FIELD_DECL_FILE))
        definition->file =
            dw_describe_file(describer, entry->unit, dw_number(entry, FIELD_DECL_FILE));
    if (!definition->line) {
        definition->line = (uint32_t)dw_number(entry, FIELD_DECL_LINE);
        definition->column = source_column(dw_number(entry, FIELD_DECL_COLUMN));
    }
}

static void follow_origins(struct dw_describer *describer, struct declaration *found)
{
    struct dw_entry *entry = &found->entry;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if (!found->name)
            found->name = dw_text(entry, FIELD_NAME);
        if (!found->linkage_name)
            found->linkage_name = dw_text(entry, FIELD_LINKAGE_NAME);
        complete_definition(describer, entry, &found->definition);
        size_t position;
        struct dw_unit *unit = dw_target(entry, FIELD_ORIGIN, &position);
        struct dw_entry next;
        if (!unit || !dw_entry_at(unit, position, &next))
            break;
        *entry = next;
    }
}

/* For a function that has no linkage name to tell it from others. */
static void describe_by_scopes(struct dw_describer *describer, struct declaration *found,
                               struct source_frame *frame)
{
    struct dw_unit *unit = found->entry.unit;
    struct enclosure enclosure = {.count = 0};
    if (frame->language != SOURCE_C)
        find_enclosure(unit, found->entry.position, &enclosure);
    AUTO_BUFFER byte_buffer text = {0};
    for (size_t i = enclosure.count; i-- > 0;)
        append_scope(&text, unit, enclosure.positions[i]);
    buffer_append_text(&text, found->name);
    frame->name = intern(describer, buffer_text(&text));
    if (frame->language != SOURCE_CXX && frame->language != SOURCE_RUST)
        return;

    /* g++ says where a lambda's type is, but not its operator. */
    struct dw_entry type;
    if (!found->definition.file && enclosure.count &&
        dw_entry_at(unit, enclosure.positions[0], &type))
        complete_definition(describer, &type, &found->definition);
    text.count = 0;
    if (frame->language == SOURCE_CXX && (dw_append_parameters(&text, &found->entry) ||
                                          enclosure.count || dw_has(&found->entry, FIELD_TYPE)))
        frame->detail = intern(describer, buffer_text(&text));
    frame->has_twin =
        frame->detail ? dw_has_nameless_arguments(frame->name) : has_twin_in_unit(&found->entry);
}

/* `user` is the unit that has the code. */
static struct source_frame describe(struct dw_describer *describer, const struct dw_entry *entry,
                                    const struct dw_unit *user)
{
    struct declaration found = {.entry = *entry};
    follow_origins(describer, &found);
    struct source_frame frame = {.identity = identity_of(found.entry.unit, found.entry.position)};
    /* The units that dwz makes have no language. */
    frame.language = (uint8_t)(language_of(found.entry.unit) ?: language_of(user));
    /* In C, a linkage name is an internal alias such as __GI_strlen. */
    if (found.linkage_name && (!found.name || text_starts_with(found.linkage_name, "_Z") ||
                               text_starts_with(found.linkage_name, "_R"))) {
        frame.name = intern(describer, found.linkage_name);
        frame.has_linkage_name = true;
    } else if (found.name) {
        describe_by_scopes(describer, &found, &frame);
    }
    if (frame.language == SOURCE_RUST)
        frame.detail = intern(describer, found.name);
    if (found.definition.file)
        frame.definition = found.definition;
    return frame;
}

struct source_frame dw_describe_function(struct dw_describer *describer,
                                         const struct dw_entry *entry)
{
    size_t position;
    struct dw_unit *unit = dw_target(entry, FIELD_ORIGIN, &position);
    /* A definition that refers to its declaration may add its own place or linkage name. */
    if (!unit || dw_has(entry, FIELD_DECL_FILE) || dw_has(entry, FIELD_DECL_LINE) ||
        dw_has(entry, FIELD_LINKAGE_NAME))
        return describe(describer, entry, entry->unit);
    const uint64_t key = identity_of(unit, position);
    const uint32_t known = id_map_get(&describer->function_by_origin, key);
    if (known < describer->functions.count)
        return describer->functions.items[known];
    struct dw_entry origin;
    if (!dw_entry_at(unit, position, &origin))
        return describe(describer, entry, entry->unit);
    id_map_put(&describer->function_by_origin, key, (uint32_t)describer->functions.count);
    vec_push(&describer->functions, describe(describer, &origin, entry->unit));
    return *vec_last(&describer->functions);
}
