#include "symbolize/names/module_names.h"

#include "core/base/text.h"
#include "symbolize/elf/go/source.h"
#include "symbolize/names/kernel_symbols.h"
#include "symbolize/names/ocaml.h"
#include "symbolize/names/runtime_frames.h"
#include "symbolize/names/script_frames.h"
#include "symbolize/names/source_name.h"

#include <inttypes.h>

struct namer {
    struct module_names *names;
    struct source_answers source;
    struct identifier identifier;
    /* The last function that only its unwind rules tell of, and the name made for it. */
    const struct cfi_function *unnamed;
    const char *made_name;
};

static void start_range(struct module_names *names, uint32_t count)
{
    vec_push(&names->ranges, (struct frame_range){(uint32_t)names->frames.count, count});
}

/* All that has no name in a module is one function, named after the module. */
static void add_nameless(struct module_names *names)
{
    const char *module = names->module->name;
    start_range(names, 1);
    vec_push(&names->frames,
             (struct named_frame){
                 .function =
                     *module == '[' ? module : string_pool_printf(&names->strings, "[%s]", module),
                 .module = module,
             });
}

static void name_kernel(struct namer *namer)
{
    struct module_names *names = namer->names;
    CLEANUP(kallsyms_free) struct kallsyms table = {0};
    const char *problem = kernel_symbols_load(names->machine, &table);
    if (problem)
        notices_add(&names->module->notices, "kernel functions have no names: %s", problem);
    /* The table says neither which symbols are static, nor in which files. */
    symbol_table symbols = {0};
    vec_foreach (symbol, &table.symbols)
        vec_push(&symbols, (struct elf_symbol){.link_address = symbol->runtime_address,
                                               .name = symbol->name,
                                               .index = (uint32_t)symbols.count,
                                               .is_static = true});
    namer->identifier.namesakes.symbols = &symbols;
    vec_foreach (location, &names->locations) {
        const struct kernel_symbol *symbol = kallsyms_find(&table, (*location)->link_address);
        if (!symbol) {
            add_nameless(names);
            continue;
        }
        const char *module = symbol->module ? symbol->module : names->module->name;
        const struct function_facts *facts =
            identify_symbol(&namer->identifier, &symbols.items[symbol - table.symbols.items], NULL);
        start_range(names, 1);
        vec_push(&names->frames,
                 (struct named_frame){.function = facts->name,
                                      .facts = facts,
                                      .module = string_pool_intern(&names->strings, module)});
    }
    namer->identifier.namesakes.symbols = NULL;
    vec_free(&symbols);
}

/* OCaml's DWARF has only lines. That of a function's first instruction is its definition's. */
static void define_ocaml_functions(struct namer *namer)
{
    struct module_names *names = namer->names;
    u64_vec starts = {0};
    u32_vec frames = {0};
    for (size_t i = 0; i < names->locations.count; i++) {
        const struct frame_range range = namer->source.ranges.items[i];
        if (!range.count || namer->source.frames.items[range.first].definition.file)
            continue;
        const struct elf_symbol *symbol =
            module_symbol(names->module, names->locations.items[i]->link_address);
        if (!symbol || !is_ocaml_symbol(symbol->name) ||
            (starts.count && symbol->link_address < *vec_last(&starts)))
            continue;
        vec_push(&starts, symbol->link_address);
        vec_push(&frames, range.first);
    }
    CLEANUP(source_answers_free) struct source_answers answers = {0};
    source_resolve(starts.count ? module_debug_info(names->module) : NULL, &starts, &names->strings,
                   &answers);
    for (size_t i = 0; i < frames.count; i++)
        if (answers.ranges.items[i].count)
            namer->source.frames.items[frames.items[i]].definition =
                answers.frames.items[answers.ranges.items[i].first].position;
    vec_free(&starts);
    vec_free(&frames);
}

static bool repeats_source(const struct namer *namer, size_t index)
{
    return index && frame_range_equal(namer->source.ranges.items[index],
                                      namer->source.ranges.items[index - 1]);
}

static void read_source(struct namer *namer)
{
    struct module_names *names = namer->names;
    u64_vec link_addresses = {0};
    vec_foreach (location, &names->locations)
        vec_push(&link_addresses, (*location)->link_address);
    const bool has_dwarf =
        module_resolve_source(names->module, &link_addresses, &names->strings, &namer->source);
    go_resolve(module_go_table(names->module), &link_addresses, &names->strings, &namer->source);
    if (has_dwarf)
        define_ocaml_functions(namer);

    namer->identifier.namesakes.symbols = &names->module->symbols;
    const struct elf_symbol *offered = NULL;
    for (size_t i = 0; has_dwarf && i < link_addresses.count; i++) {
        const struct frame_range range = namer->source.ranges.items[i];
        const struct elf_symbol *symbol =
            range.count ? module_symbol(names->module, link_addresses.items[i]) : NULL;
        if (symbol && (symbol != offered || !repeats_source(namer, i)))
            identifier_offer_symbol(&namer->identifier, symbol,
                                    &namer->source.frames.items[range.first]);
        offered = symbol;
    }
    for (size_t i = 0; i < link_addresses.count; i++) {
        const struct frame_range range = namer->source.ranges.items[i];
        for (uint32_t level = 1; level < range.count && !repeats_source(namer, i); level++)
            identifier_offer_copy(&namer->identifier,
                                  &namer->source.frames.items[range.first + level]);
    }
    vec_free(&link_addresses);
}

static struct named_frame frame_of(const struct function_facts *facts)
{
    return (struct named_frame){.function = facts ? facts->name : UNKNOWN_NAME, .facts = facts};
}

/* The symbol comes before DWARF's name, which for an exported function is often an inner alias. */
static struct named_frame outermost_frame(struct namer *namer, const struct location *location,
                                          const struct source_frame *entry)
{
    struct module *module = location->module;
    struct string_pool *strings = &namer->names->strings;
    const struct elf_symbol *symbol = module_plt_stub(module, location->link_address);
    if (symbol)
        return (struct named_frame){
            .function = string_pool_printf(
                strings, "%s@plt",
                namer->names->raw_names ? symbol->name : source_name(strings, symbol->name))};
    /* From Go 1.18 to 1.20, only a symbol has the type arguments. */
    if (entry && entry->language == SOURCE_GO && !namer->names->raw_names &&
        !strstr(entry->name, "[...]"))
        return frame_of(identify_entry(&namer->identifier, entry));
    symbol = module_symbol(module, location->link_address);
    if (symbol)
        return frame_of(identify_symbol(&namer->identifier, symbol, entry));
    if (entry && entry->name)
        return frame_of(identify_entry(&namer->identifier, entry));
    if (location->is_signal_trampoline)
        return (struct named_frame){.function = "[signal return]"};
    const struct cfi_function *function = module_cfi(module, location->link_address);
    if (function && function != namer->unnamed) {
        namer->unnamed = function;
        namer->made_name =
            string_pool_printf(strings, "%s+0x%" PRIx64, module->name, function->link_address);
    }
    return (struct named_frame){.function = function ? namer->made_name : NULL};
}

static bool is_like_previous(const struct namer *namer, size_t index,
                             const struct named_frame *outermost)
{
    const struct module_names *names = namer->names;
    if (!repeats_source(namer, index))
        return false;
    const struct named_frame *previous = &names->frames.items[vec_last(&names->ranges)->first];
    return previous->function == outermost->function && previous->facts == outermost->facts;
}

static void name_location(struct namer *namer, size_t index)
{
    struct module_names *names = namer->names;
    const struct location *location = names->locations.items[index];
    const struct frame_range range = namer->source.ranges.items[index];
    const struct source_frame *entries =
        range.count ? &namer->source.frames.items[range.first] : NULL;
    struct named_frame frame =
        location->is_in_image ? outermost_frame(namer, location, entries) : (struct named_frame){0};
    if (!frame.function) {
        add_nameless(names);
        return;
    }
    if (is_like_previous(namer, index, &frame)) {
        vec_push(&names->ranges, *vec_last(&names->ranges));
        return;
    }
    start_range(names, MAX_OF(range.count, 1));
    for (size_t i = 0; i < MAX_OF(range.count, 1); i++) {
        frame = i == 0 ? frame : frame_of(identify_entry(&namer->identifier, &entries[i]));
        frame.module = names->module->name;
        if (entries) {
            frame.definition = entries[i].definition;
            frame.position = entries[i].position;
        }
        vec_push(&names->frames, frame);
    }
}

void name_module(struct module_names *names)
{
    struct namer namer = {.names = names,
                          .identifier = {.strings = &names->strings,
                                         .arena = &names->facts,
                                         .raw_names = names->raw_names}};
    if (names->module->kind == MODULE_KERNEL) {
        name_kernel(&namer);
    } else if (names->module->kind == MODULE_SCRIPT) {
        name_script_places(names);
    } else if (names->module->jit) {
        name_generated_code(names);
    } else {
        read_source(&namer);
        /* Room that stays unused is never touched. */
        vec_reserve(&names->frames, namer.source.frames.count + names->locations.count);
        vec_reserve(&names->ranges, names->locations.count);
        for (size_t i = 0; i < names->locations.count; i++)
            name_location(&namer, i);
        rename_compiled_code(names);
    }
    const struct runtime *owner = runtime_owning(names->module->path);
    names->runtime = owner ? owner->name : NULL;
    if (names->module->kind == MODULE_ANONYMOUS)
        jit_advise(&names->machine->jit, &names->module->notices);
    source_answers_free(&namer.source);
    identifier_free(&namer.identifier);
}

void module_names_free(struct module_names *names)
{
    vec_free(&names->locations);
    vec_free(&names->ranges);
    vec_free(&names->frames);
    string_pool_free(&names->strings);
    arena_free(&names->facts);
}
