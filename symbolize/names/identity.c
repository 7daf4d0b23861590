#include "symbolize/names/identity.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"
#include "symbolize/names/demangle.h"
#include "symbolize/names/ocaml.h"
#include "symbolize/names/source_name.h"

#include <ctype.h>
#include <inttypes.h>

static const struct function_facts *recall(const struct identifier *identifier, uint64_t key)
{
    const uint32_t id = id_map_get(&identifier->known_by_key, key);
    return id < identifier->known.count ? identifier->known.items[id] : NULL;
}

static const struct function_facts *remember(struct identifier *identifier, uint64_t key,
                                             const struct function_facts *facts)
{
    if (recall(identifier, key) == facts)
        return facts;
    id_map_put(&identifier->known_by_key, key, (uint32_t)identifier->known.count);
    vec_push(&identifier->known, facts);
    return facts;
}

/* Equal for the entries that several units have for a function from a header. */
static uint64_t entry_key(const struct source_frame *entry)
{
    if (entry->has_twin || (!entry->has_linkage_name && !entry->definition.file))
        return entry->identity;
    return hash_combine(hash_combine(hash_combine((uintptr_t)entry->name, (uintptr_t)entry->detail),
                                     (uintptr_t)entry->definition.file),
                        id_pair(entry->definition.line, entry->definition.column));
}

static const char *readable(const struct identifier *identifier, const char *symbol)
{
    return identifier->raw_names ? string_pool_intern(identifier->strings, symbol)
                                 : source_name(identifier->strings, symbol);
}

static const char *by_entry(const struct identifier *identifier, const struct source_frame *entry)
{
    return string_pool_printf(identifier->strings, "%" PRIx64, entry->identity);
}

static const char *by_definition(const struct identifier *identifier,
                                 const struct source_frame *entry)
{
    if (entry->has_twin)
        return by_entry(identifier, entry);
    if (entry->language == SOURCE_OTHER || entry->language == SOURCE_GO)
        return NULL;
    return string_pool_printf(identifier->strings, "%s:%" PRIu32 ":%u", entry->detail ?: "",
                              entry->definition.line,
                              entry->language == SOURCE_C ? 0U : entry->definition.column);
}

/* The older mangling leaves out type arguments and the numbers of closures, which DWARF has. */
static const char *rust_signature(struct string_pool *strings, const char *name, const char *detail)
{
    static const char closure[] = "{{closure}}";
    if (text_ends_with(name, closure))
        return string_pool_printf(strings, "%.*s%s", (int)(strlen(name) - strlen(closure)), name,
                                  detail);
    return strchr(detail, '<') && !text_ends_with(name, ">")
               ? string_pool_printf(strings, "%s%s", name, strchr(detail, '<'))
               : NULL;
}

/* False if the symbol is not Rust's. */
static bool identify_rust(const struct identifier *identifier, const char *symbol,
                          const struct source_frame *entry, struct function_facts *facts)
{
    AUTO_FREE char *stem = xstrndup(symbol, symbol_stem_length(symbol));
    AUTO_BUFFER byte_buffer in_full = {0};
    if (!demangle_rust_with_hashes(stem, &in_full))
        return false;
    const bool is_described =
        entry && entry->detail && text_starts_with(stem, "_Z") &&
        (entry->has_linkage_name ? text_starts_with(entry->name, stem) : !facts->aliases);
    /* Each crate that instantiates a generic function gives it another hash. */
    facts->distinction = is_described && entry->has_linkage_name && strchr(entry->detail, '<')
                             ? by_definition(identifier, entry)
                             : string_pool_intern(identifier->strings, buffer_text(&in_full));
    if (is_described && !identifier->raw_names)
        facts->signature = rust_signature(identifier->strings, facts->name, entry->detail);
    return true;
}

static bool is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

/* Cheaply, by the mangling of anonymous namespaces, clang's lambdas and static functions. */
static bool has_unit_local_arguments(const char *symbol, const char *name)
{
    const char *within_static = strstr(symbol + 2, "ZL");
    return strchr(name, '<') && (strstr(symbol, "12_GLOBAL__N_") || strstr(symbol, "$_") ||
                                 (within_static && isdigit((unsigned char)within_static[2])));
}

static const char *aliases_of(const struct identifier *identifier, const struct elf_symbol *symbol,
                              const char *name)
{
    CLEANUP(id_map_free) struct id_map listed = {0};
    id_map_put(&listed, (uintptr_t)source_name(identifier->strings, name), 0);
    AUTO_BUFFER byte_buffer aliases = {0};
    for (const struct elf_symbol *alias = symbol - symbol->alias_count; alias < symbol; alias++) {
        const char *plain = source_name(identifier->strings, alias->name);
        if (id_map_get(&listed, (uintptr_t)plain) == NO_ID)
            buffer_printf(&aliases, "%s%c", identifier->raw_names ? alias->name : plain, ALIAS_END);
        id_map_put(&listed, (uintptr_t)plain, 0);
    }
    return aliases.count ? string_pool_intern(identifier->strings, buffer_text(&aliases)) : NULL;
}

static void place_by_symbols(struct identifier *identifier, const struct elf_symbol *symbol,
                             struct function_facts *facts)
{
    const struct symbol_home home = namesakes_find_home(&identifier->namesakes, symbol);
    facts->origin = home.unit ? string_pool_intern(identifier->strings, path_base_name(home.unit))
                              : string_pool_printf(identifier->strings, "0x%" PRIx64,
                                                   home.symbol->link_address);
    if (home.needs_place)
        facts->distinction = home.unit ?: facts->origin;
}

static struct function_facts describe_symbol(struct identifier *identifier,
                                             const struct elf_symbol *symbol,
                                             const struct source_frame *entry)
{
    struct function_facts facts = {
        .name = readable(identifier, symbol->name),
        .aliases = symbol->alias_count ? aliases_of(identifier, symbol, symbol->name) : NULL,
        .origin = string_pool_printf(identifier->strings, "0x%" PRIx64, symbol->link_address),
    };
    if (is_ocaml_symbol(symbol->name)) {
        facts.distinction = symbol->name;
        return facts;
    }
    const bool is_cxx = is_mangled(symbol->name);
    if (is_cxx && identify_rust(identifier, symbol->name, entry, &facts))
        return facts;
    const bool is_defined = entry && entry->definition.file;
    const bool is_unit_local = is_cxx && has_unit_local_arguments(symbol->name, facts.name);
    if (is_unit_local && entry && entry->has_linkage_name)
        facts.distinction = by_entry(identifier, entry);
    else if (is_unit_local || !is_defined)
        place_by_symbols(identifier, symbol, &facts);
    else if (!is_cxx)
        facts.distinction = by_definition(identifier, entry);
    return facts;
}

const struct function_facts *identify_symbol(struct identifier *identifier,
                                             const struct elf_symbol *symbol,
                                             const struct source_frame *entry)
{
    const uint64_t key = hash_combine((uintptr_t)symbol, entry ? entry->identity : 0);
    const struct function_facts *known = recall(identifier, key);
    if (known)
        return known;
    const struct function_facts facts = describe_symbol(identifier, symbol, entry);
    return remember(identifier, key, arena_copy(identifier->arena, &facts, sizeof facts));
}

/* C has one function of a name in a file. */
static uint64_t code_key(const char *name, size_t length, struct source_position code, bool is_c)
{
    return hash_combine(hash_combine(hash_bytes(name, length), (uintptr_t)code.file),
                        is_c ? 0 : code.line);
}

void identifier_offer_symbol(struct identifier *identifier, const struct elf_symbol *symbol,
                             const struct source_frame *entry)
{
    if (entry->has_linkage_name || entry->language == SOURCE_GO)
        return;
    const struct function_facts *facts = identify_symbol(identifier, symbol, entry);
    /* Folded code has the entry of any one of its functions. */
    if (facts->aliases)
        return;
    if (entry->name && (is_mangled(symbol->name) || text_equal(facts->name, entry->name)))
        remember(identifier, entry_key(entry), facts);
    /* With line tables alone, clang leaves most functions without an entry. */
    if (entry->definition.file || !entry->position.line || strchr(facts->name, '<'))
        return;
    const size_t end = function_name_parameters(facts->name);
    const char *colon = memrchr(facts->name, ':', end);
    const char *own = colon ? colon + 1 : facts->name;
    remember(identifier,
             code_key(own, (size_t)(facts->name + end - own), entry->position,
                      !is_mangled(symbol->name)),
             facts);
}

void identifier_offer_copy(struct identifier *identifier, const struct source_frame *entry)
{
    if (!entry->name || entry->has_linkage_name || entry->definition.file || !entry->position.line)
        return;
    const struct function_facts *facts =
        recall(identifier, code_key(entry->name, strlen(entry->name), entry->position,
                                    entry->language == SOURCE_C));
    const struct function_facts *known = identify_entry(identifier, entry);
    if (facts && !entry->has_twin && known->name == entry->name)
        remember(identifier, entry_key(entry), facts);
}

static const char *cxx_signature(struct string_pool *strings, const struct source_frame *entry)
{
    static const char call[] = "{unnamed}::operator()";
    const char *at = strstr(entry->name, call);
    AUTO_BUFFER byte_buffer text = {0};
    const char *rest = entry->name;
    for (; at; rest = at + strlen(call), at = strstr(rest, call))
        buffer_printf(&text, "%.*s{lambda}::operator()", (int)(at - rest), rest);
    return string_pool_printf(strings, "%s%s%s", buffer_text(&text), rest, entry->detail);
}

static struct function_facts describe_entry(const struct identifier *identifier,
                                            const struct source_frame *entry)
{
    struct function_facts facts = {.name = entry->name};
    if (entry->has_linkage_name) {
        facts.name = readable(identifier, entry->name);
        if (is_mangled(entry->name) && !identify_rust(identifier, entry->name, entry, &facts) &&
            has_unit_local_arguments(entry->name, facts.name))
            facts.distinction = by_entry(identifier, entry);
        return facts;
    }
    if (entry->language == SOURCE_CXX && entry->detail)
        facts.signature = cxx_signature(identifier->strings, entry);
    if (entry->definition.file || entry->has_twin)
        facts.distinction = by_definition(identifier, entry);
    /* With line tables alone, where its code lies stands in for where it is defined. */
    if (!entry->definition.file && entry->position.line && entry->language != SOURCE_OTHER) {
        facts.distinction = facts.distinction ?: entry->position.file;
        facts.origin =
            string_pool_printf(identifier->strings, "%s:%" PRIu32,
                               path_base_name(entry->position.file), entry->position.line);
    }
    return facts;
}

const struct function_facts *identify_entry(struct identifier *identifier,
                                            const struct source_frame *entry)
{
    if (!entry->name)
        return NULL;
    const uint64_t key = entry_key(entry);
    const struct function_facts *known = recall(identifier, key);
    if (known)
        return known;
    const struct function_facts facts = describe_entry(identifier, entry);
    return remember(identifier, key, arena_copy(identifier->arena, &facts, sizeof facts));
}

void identifier_free(struct identifier *identifier)
{
    namesakes_free(&identifier->namesakes);
    id_map_free(&identifier->known_by_key);
    vec_free(&identifier->known);
}
