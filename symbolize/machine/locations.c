#include "symbolize/machine/locations.h"

#include "symbolize/elf/debug_info.h"
#include "symbolize/jit/frames.h"
#include "symbolize/runtimes/go/frames.h"
#include "symbolize/unwind/module_rules.h"
#include "symbolize/unwind/signal_frame.h"

enum {
    CACHE_SIZE = 1 << 14,
    STRETCH_SIZE = 32,
};

void locations_init(struct locations *locations, struct machine *machine)
{
    *locations = (struct locations){.machine = machine,
                                    .cache = xcalloc(CACHE_SIZE, sizeof *locations->cache)};
    vec_resize(&locations->all, GAP_LOCATION + 1);
    vec_resize(&locations->older, GAP_LOCATION + 1);
}

void locations_free(struct locations *locations)
{
    vec_foreach (own, &locations->by_module) {
        id_map_free(&own->newest_by_stretch);
        vec_free(&own->coverage);
    }
    vec_free(&locations->older);
    vec_free(&locations->by_module);
    vec_foreach (rules, &locations->rules)
        module_rules_destroy(*rules);
    vec_free(&locations->rules);
    vec_free(&locations->all);
    free(locations->cache);
}

void locations_freeze(struct locations *view, const struct locations *locations, jmp_buf *refusal)
{
    struct location_cache_entry *cache = view->cache ?: xcalloc(CACHE_SIZE, sizeof *cache);
    *view = *locations;
    view->cache = cache;
    view->refusal = refusal;
}

struct module_rules *locations_rules(struct locations *locations, struct module *module)
{
    struct module_rules *known =
        module->id < locations->rules.count ? locations->rules.items[module->id] : NULL;
    /* No lock guards the tables of 32-bit code. */
    if (known && known->arch != ARCH_X86_32)
        return known;
    locations_refuse_if_frozen(locations);
    if (module->id >= locations->rules.count)
        vec_resize(&locations->rules, module->id + 1);
    struct module_rules **rules = &locations->rules.items[module->id];
    *rules = *rules ?: module_rules_create(module);
    return *rules;
}

static struct module_locations *locations_of(struct locations *locations,
                                             const struct module *module)
{
    if (module->id >= locations->by_module.count)
        vec_resize(&locations->by_module, module->id + 1);
    return &locations->by_module.items[module->id];
}

static struct location describe(struct locations *locations, struct module *module,
                                uint64_t file_offset, enum location_use use)
{
    /* A call may be a function's last instruction, so the return address may be the next one's. */
    const bool is_return_address = use == LOCATION_RETURN;
    struct location location = {.module = module,
                                .link_address = file_offset - is_return_address,
                                .file_offset = file_offset - is_return_address,
                                .use = (uint8_t)use};
    if (module->jit && !locations->unwinding_is_over)
        location.row = jit_unwind_row(module->jit, location.file_offset, is_return_address);
    const struct elf_image *image = module_image(module);
    location.is_in_image =
        image && elf_image_link_address(image, location.link_address, &location.link_address);
    if (!location.is_in_image)
        return location;

    struct module_rules *rules = locations_rules(locations, module);
    const bool returns_from_signal = is_signal_return(
        rules->arch, elf_image_bytes_at(image, location.link_address + is_return_address));
    if (locations->unwinding_is_over && !returns_from_signal && rules->arch != ARCH_X86_32 &&
        !module_marks_signal_frames(module))
        return location;
    const struct cfi_function **last = &locations_of(locations, module)->last_function;
    if (!*last || location.link_address < (*last)->link_address ||
        location.link_address >= (*last)->link_end)
        *last = module_rules_function(rules, location.link_address);
    const struct cfi_function *function = *last;
    location.row = function ? cfi_function_row(function, location.link_address) : NULL;
    location.is_signal_trampoline = location.row && location.row->is_signal_frame;
    if ((!function || rules->is_go || rules->arch == ARCH_ARM64) && returns_from_signal) {
        location.row = NULL;
        location.is_signal_trampoline = true;
    }
    /* A handler returns to the trampoline's start, though nothing there has called it. */
    if (location.is_signal_trampoline)
        location.link_address += is_return_address;
    return location;
}

static bool is_in_entry_stub(const struct location *location)
{
    enum {
        ENTRY_STUB_SIZE = 128
    };
    const uint64_t entry = location->module->image->entry_link_address;
    if (!entry || location->link_address - entry >= ENTRY_STUB_SIZE)
        return false;
    const struct elf_symbol *symbol = module_symbol(location->module, location->link_address);
    return symbol && symbol->is_sized ? symbol->link_address <= entry
                                      : location->use == LOCATION_RETURN;
}

void locations_examine(struct locations *locations, uint32_t id)
{
    locations_refuse_if_frozen(locations);
    struct location *location = &locations->all.items[id];
    location->is_examined = true;
    if (!location->is_in_image || location->is_signal_trampoline)
        return;
    struct module_rules *rules = locations_rules(locations, location->module);
    if (rules->is_go) {
        const struct elf_symbol *symbol = module_symbol(location->module, location->link_address);
        location->go_role = (uint8_t)go_role_of(symbol ? symbol->name : NULL);
    }
    location->starts_stack =
        location->go_role == GO_STARTS_STACK || location->go_role == GO_LEAVES_STACK ||
        location->go_role == GO_RESUMES_STACK || (!location->row && is_in_entry_stub(location));
    location->is_runtime_stub = !location->row && rules->generates_code;
    if (location->starts_stack || location->is_runtime_stub || rules->arch == ARCH_OTHER)
        return;
    const enum blankness blankness =
        location->row ? module_rules_blankness(rules, location->link_address) : RULES_ARE_SUSPECT;
    location->needs_check =
        blankness == RULES_MAY_BE_BLANK || (location->use != LOCATION_RETURN && !rules->is_go);
    if (blankness == RULES_ARE_SUSPECT)
        locations_derive(locations, id);
}

void locations_derive(struct locations *locations, uint32_t id)
{
    locations_refuse_if_frozen(locations);
    struct location *location = &locations->all.items[id];
    struct module_rules *rules = locations_rules(locations, location->module);
    location->needs_check = false;
    const struct derived_frame frame =
        derive_frame(&rules->deriver, (struct frame_place){location->link_address,
                                                           location->use == LOCATION_RETURN});
    if (location->row && (!frame.row || cfi_row_is_bare(frame.row, rules->arch)))
        return;
    location->row = frame.row;
    location->is_derived = true;
    location->has_way_out = frame.has_way_out;
    location->never_returns = frame.never_returns;
}

/* No address needs its top two bits: they are copies of the bit below. */
static uint64_t key_of(uint64_t address, enum location_use use)
{
    return address << 2 | use;
}

static uint32_t find_in_stretch(const struct locations *locations, uint32_t newest,
                                uint64_t file_offset, enum location_use use)
{
    uint32_t id = newest;
    for (; id != NO_ID; id = locations->older.items[id]) {
        const struct location *known = &locations->all.items[id];
        if (known->file_offset == file_offset - (use == LOCATION_RETURN) && known->use == use)
            break;
    }
    return id;
}

static uint32_t find_known(const struct locations *view, const struct module *module,
                           uint64_t file_offset, enum location_use use)
{
    const uint32_t newest = module->id < view->by_module.count
                                ? id_map_get(&view->by_module.items[module->id].newest_by_stretch,
                                             file_offset / STRETCH_SIZE)
                                : NO_ID;
    return find_in_stretch(view, newest, file_offset, use);
}

static uint32_t frozen_at(const struct locations *view, const struct module *module,
                          uint64_t file_offset, enum location_use use)
{
    const uint32_t id = find_known(view, module, file_offset, use);
    if (id == NO_ID || (view->all.items[id].is_in_image && !view->all.items[id].is_examined))
        locations_refuse_if_frozen(view);
    return id;
}

uint32_t locations_at(struct locations *locations, struct module *module, uint64_t file_offset,
                      enum location_use use)
{
    if (locations->refusal)
        return frozen_at(locations, module, file_offset, use);
    struct id_map *stretches = &locations_of(locations, module)->newest_by_stretch;
    const uint32_t newest = id_map_get(stretches, file_offset / STRETCH_SIZE);
    uint32_t id = find_in_stretch(locations, newest, file_offset, use);
    if (id == NO_ID) {
        id = (uint32_t)locations->all.count;
        vec_push(&locations->all, describe(locations, module, file_offset, use));
        vec_push(&locations->older, newest);
        id_map_put(stretches, file_offset / STRETCH_SIZE, id);
    }
    return id;
}

/* Listing the units of any more would mean waiting for them to be inflated, and to no end. */
static bool has_little_dwarf(const struct module *module)
{
    enum {
        LEAST_CODE_RATIO = 4
    };
    const struct dw_file *file = &module->debug_info->file;
    return !file->stream && file->expansions[DEBUG_INFO].stored.expanded_size <
                                elf_image_section(module->image, ".text").size / LEAST_CODE_RATIO;
}

static void find_coverage(struct module_locations *own, struct module *module)
{
    own->has_coverage = true;
    const struct debug_info *info = has_little_dwarf(module) ? module_debug_info(module) : NULL;
    if (info)
        own->coverage = source_coverage_of(info);
    else
        vec_push(&own->coverage, (struct covered_code){0, UINT64_MAX});
}

bool locations_may_merge(struct locations *locations, struct module *module,
                         struct instruction_run run)
{
    if (module->kind != MODULE_FILE || !module_image(module) ||
        module_go_table(module)->function_count)
        return false;
    if (!module->debug_info)
        return true;
    struct module_locations *own = locations_of(locations, module);
    if (!own->has_coverage)
        find_coverage(own, module);
    uint64_t first;
    return elf_image_link_address(module->image, run.first_file_offset, &first) &&
           !source_covers_any(&own->coverage, first,
                              first + (run.last_file_offset - run.first_file_offset));
}

static const struct mapping *find_mapping(const struct locations *locations, struct space_view view,
                                          uint64_t runtime_address, bool is_return_address)
{
    const struct mapping *mapping = address_space_find(view.space, runtime_address, view.time);
    /* Given such a mapping, the overlay notes it in the process if the code has no name. */
    const bool is_withheld = locations->refusal && mapping && mapping->may_be_generated;
    mapping = jit_overlay(view.space, is_withheld ? NULL : mapping,
                          runtime_address - is_return_address, view.time, TIME_IS_EXACT);
    if (is_withheld && !mapping)
        locations_refuse_if_frozen(locations);
    return mapping;
}

static uint64_t file_offset_in(const struct mapping *mapping, uint64_t runtime_address)
{
    return runtime_address - mapping->runtime_address + mapping->file_offset;
}

uint32_t locations_user(struct locations *locations, struct space_view view,
                        uint64_t runtime_address, bool is_return_address)
{
    const enum location_use use = is_return_address ? LOCATION_RETURN : LOCATION_INSTRUCTION;
    const uint64_t key = key_of(runtime_address, use);
    const uint64_t version = view.space->version;
    const bool is_current =
        version && view.time >= view.space->changed_at && runtime_address >> 62 == 0;
    struct location_cache_entry *entry =
        &locations->cache[hash_u64(key ^ version << 48) % CACHE_SIZE];
    if (is_current && entry->space_version == version && entry->key == key)
        return entry->location;

    const struct mapping *mapping =
        find_mapping(locations, view, runtime_address, is_return_address);
    const uint32_t location = mapping ? locations_at(locations, mapping->module,
                                                     file_offset_in(mapping, runtime_address), use)
                                      : locations_unknown(locations);
    /* Generated code changes without a word from the kernel. */
    if (is_current && mapping && !mapping->may_be_generated)
        *entry = (struct location_cache_entry){version, key, location};
    return location;
}

uint32_t locations_user_leaf(struct locations *locations, struct space_view view,
                             uint64_t runtime_address)
{
    const struct mapping *mapping =
        locations->refusal ? find_mapping(locations, view, runtime_address, false) : NULL;
    const uint32_t known =
        mapping ? find_known(locations, mapping->module, file_offset_in(mapping, runtime_address),
                             LOCATION_INSTRUCTION)
                : NO_ID;
    return known != NO_ID ? known : locations_user(locations, view, runtime_address, false);
}

uint32_t locations_kernel(struct locations *locations, uint64_t runtime_address,
                          bool is_return_address)
{
    return locations_at(locations, locations->machine->kernel, runtime_address,
                        is_return_address ? LOCATION_RETURN : LOCATION_INSTRUCTION);
}

uint32_t locations_unknown(struct locations *locations)
{
    return locations_at(locations, locations->machine->unmapped, 0, LOCATION_INSTRUCTION);
}
