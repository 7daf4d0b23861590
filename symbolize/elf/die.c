#include "symbolize/elf/die.h"

#include "core/text.h"

#include <dwarf.h>

enum {
    MAX_REFERENCES = 16,
    MAX_SCOPES = 64
};

/* Drops "." and folds "..", so that one header has one name in every unit. */
static void append_components(byte_buffer *out, const char *path)
{
    while (*path) {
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

const char *die_unit_path(Dwarf_Die *unit, const char *path, struct string_pool *pool)
{
    if (!path)
        return NULL;
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
    /* libdw has already put the folder in front of some paths, even a relative one. */
    const bool needs_folder =
        folder && *path != '/' && !(text_starts_with(path, folder) && path[strlen(folder)] == '/');
    AUTO_BUFFER byte_buffer joined = {0};
    if (*(needs_folder ? folder : path) == '/')
        buffer_append_u8(&joined, '/');
    if (needs_folder)
        append_components(&joined, folder);
    append_components(&joined, path);
    return string_pool_intern(pool, buffer_text(&joined));
}

static struct source_position read_position(Dwarf_Die *die, unsigned file_attribute,
                                            unsigned line_attribute, struct string_pool *pool)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    Dwarf_Half version;
    /* The index is into the table of the unit that holds the attribute, which may be another. */
    if (dwarf_formudata(dwarf_attr_integrate(die, file_attribute, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, NULL) != 0)
        return (struct source_position){0};
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr_integrate(die, line_attribute, &attribute), &line);
    return (struct source_position){
        die_unit_path(&unit, dwarf_filesrc(files, index, NULL, NULL), pool), (uint32_t)line};
}

struct source_position die_call_position(Dwarf_Die *die, struct string_pool *pool)
{
    return read_position(die, DW_AT_call_file, DW_AT_call_line, pool);
}

/* The entry that declares the function, which is where its scope shows. */
static Dwarf_Die find_declaration(Dwarf_Die die)
{
    for (int i = 0; i < MAX_REFERENCES; i++) {
        Dwarf_Attribute reference;
        Dwarf_Die next;
        if ((!dwarf_attr(&die, DW_AT_abstract_origin, &reference) &&
             !dwarf_attr(&die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &next))
            break;
        die = next;
    }
    return die;
}

static void append_scope(byte_buffer *out, Dwarf_Die *scope)
{
    const int tag = dwarf_tag(scope);
    if (tag == DW_TAG_lexical_block)
        return;
    const char *name = dwarf_diename(scope);
    if (!name)
        name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed}";
    buffer_printf(out, "%s::", name);
}

/* Entries have no link to their parent, so this descends from the unit by offset. */
static void append_scopes(byte_buffer *out, Dwarf_Die *unit, Dwarf_Die *declaration)
{
    const Dwarf_Off wanted = dwarf_dieoffset(declaration);
    Dwarf_Die scope = *unit;
    for (int depth = 0; depth < MAX_SCOPES && dwarf_child(&scope, &scope) == 0; depth++) {
        for (Dwarf_Die next;
             dwarf_siblingof(&scope, &next) == 0 && dwarf_dieoffset(&next) <= wanted;)
            scope = next;
        if (dwarf_dieoffset(&scope) >= wanted)
            return;
        append_scope(out, &scope);
    }
}

static bool has_scopes(Dwarf_Die *unit)
{
    const int language = dwarf_srclang(unit);
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

struct source_frame die_describe_function(Dwarf_Die *die, struct string_pool *pool)
{
    Dwarf_Die declaration = find_declaration(*die);
    struct source_frame frame = {
        .identity = (uintptr_t)declaration.addr,
        .definition = read_position(die, DW_AT_decl_file, DW_AT_decl_line, pool),
    };
    Dwarf_Attribute attribute;
    const char *linkage_name =
        dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    if (!linkage_name)
        linkage_name =
            dwarf_formstring(dwarf_attr_integrate(die, DW_AT_MIPS_linkage_name, &attribute));
    const char *name = dwarf_diename(die);
    /* In C, a linkage name is an internal alias such as __GI_strlen. */
    if (linkage_name &&
        (!name || text_starts_with(linkage_name, "_Z") || text_starts_with(linkage_name, "_R"))) {
        frame.name = string_pool_intern(pool, linkage_name);
        frame.has_linkage_name = true;
    } else if (name) {
        AUTO_BUFFER byte_buffer qualified = {0};
        Dwarf_Die unit;
        if (dwarf_diecu(&declaration, &unit, NULL, NULL) && has_scopes(&unit))
            append_scopes(&qualified, &unit, &declaration);
        buffer_append_text(&qualified, name);
        frame.name = string_pool_intern(pool, buffer_text(&qualified));
    }
    return frame;
}
