#include "symbolize/unwind/join/rivals.h"

#include "core/base/sort.h"
#include "symbolize/code/module_code.h"
#include "symbolize/unwind/call_site.h"
#include "symbolize/unwind/prologue.h"
#include "symbolize/unwind/thread_root.h"

enum {
    MAX_SEARCHED_CODE = 8 * MIB,
    MAX_DETOUR = 4, /* frames, after which a rival must be back among the witnessed ones */
    MAX_TRIED_CALLS = 256,
    UNKNOWN_ADDRESS = 0,
};

void rivals_free(struct rivals *rivals)
{
    vec_foreach (index, &rivals->by_module)
        vec_free(&index->calls);
    vec_free(&rivals->by_module);
}

static uint64_t target_of(const void *call)
{
    return ((const struct direct_call *)call)->target;
}

/* On x86, other bytes look like calls too, but hardly ever of a function's very start. */
static void index_calls(struct call_index *index, struct bytes code, bool is_arm64)
{
    for (size_t at = 0; at < code.size; at += is_arm64 ? 4 : 1) {
        struct instruction call = {.size = 5, .flow = FLOW_CALL};
        struct cursor cursor = cursor_at(code, at);
        if (is_arm64)
            instruction_decode(SET_ARM64, cursor_rest(&cursor), &call);
        else if (cursor_u8(&cursor) == 0xe8)
            call.distance = call.size + (int64_t)cursor_i32(&cursor);
        else
            continue;
        if (call.flow == FLOW_CALL && at + (uint64_t)call.distance < code.size)
            vec_push(&index->calls, (struct direct_call){(uint32_t)(at + (uint64_t)call.distance),
                                                         (uint32_t)(at + call.size)});
    }
    vec_sort_by_key(&index->calls, target_of);
}

static const struct call_index *index_of(struct rivals *rivals, const struct location *location)
{
    struct module *module = location->module;
    if (module->id >= rivals->by_module.count)
        vec_resize(&rivals->by_module, module->id + 1);
    struct call_index *index = &rivals->by_module.items[module->id];
    if (!index->is_built) {
        const struct code_span span = module_code_around(module, location->file_offset);
        *index = (struct call_index){.is_built = true, .file_offset = span.file_offset};
        if (span.bytes.size <= MAX_SEARCHED_CODE)
            index_calls(index, span.bytes, module_arch(module) == ARCH_ARM64);
    }
    return index;
}

struct placed_function {
    uint64_t file_offset;
    uint64_t stack_address;
    bool calls_indirectly;
};

struct search {
    struct locations *locations;
    struct module *module;
    const struct call_index *index;
    struct placed_function witnessed[MAX_DETOUR]; /* the callers, from the nearest */
    size_t witnessed_count;
    unsigned tried_count;
};

/* The stack address of the caller of a frame that has this one. */
static uint64_t address_above(const struct location *site, uint64_t stack_address)
{
    const struct cfi_row *row = site->row;
    uint64_t depth = 0;
    if (stack_address == UNKNOWN_ADDRESS || !row || row->cfa.kind != CFI_FROM_REGISTER ||
        (row->cfa.source != arch_registers(module_arch(site->module)).stack_pointer &&
         !prologue_frame_depth(site, &depth)))
        return UNKNOWN_ADDRESS;
    return stack_address + depth + (uint64_t)row->cfa.offset;
}

static bool is_at(const struct placed_function *function, uint64_t stack_address)
{
    return stack_address == UNKNOWN_ADDRESS || stack_address == function->stack_address;
}

/* Whether some caller of the function, with its frame at that address, leads to a witnessed one. */
static bool has_detour(struct search *search, uint64_t function, uint64_t stack_address,
                       unsigned length)
{
    const struct call_index *index = search->index;
    const uint64_t target = function - index->file_offset;
    size_t at = vec_count_at_most(&index->calls, target, target);
    if (at == 0 || index->calls.items[at - 1].target != target) {
        for (size_t i = 1; length > 0 && i < search->witnessed_count; i++)
            if (search->witnessed[i].calls_indirectly &&
                is_at(&search->witnessed[i], stack_address))
                return true;
    }
    while (at-- > 0 && index->calls.items[at].target == target &&
           search->tried_count++ < MAX_TRIED_CALLS) {
        const uint64_t file_offset = index->file_offset + index->calls.items[at].return_offset;
        const struct function_start caller = module_function_at(search->module, file_offset - 1);
        /* Another call from the witnessed function would only change a line number. */
        if (!caller.is_known ||
            (length == 0 && caller.file_offset == search->witnessed[0].file_offset))
            continue;
        for (size_t i = 1; i < search->witnessed_count; i++)
            if (search->witnessed[i].file_offset == caller.file_offset && length > 0 &&
                is_at(&search->witnessed[i], stack_address))
                return true;
        const uint32_t id =
            locations_at(search->locations, search->module, file_offset, LOCATION_RETURN);
        const uint64_t above = address_above(&search->locations->all.items[id], stack_address);
        if (length + 1 < MAX_DETOUR &&
            above <= search->witnessed[search->witnessed_count - 1].stack_address &&
            has_detour(search, caller.file_offset, above, length + 1))
            return true;
    }
    return false;
}

static uint32_t some_caller(const struct witnesses *witnesses, uint32_t group)
{
    const uint32_t span = place_of(witnesses, group)->first_span;
    return span == NO_ID ? NO_ID : witnesses->spans.items[span].calling_place;
}

enum rivalry find_rivals(struct rivals *rivals, const struct witnesses *witnesses, uint32_t group)
{
    const struct location *all = rivals->locations->all.items;
    const struct location *callee = &all[place_of(witnesses, group)->location];
    if (chain_ends_at_thread_start(callee, NULL))
        return RIVALS_IMPOSSIBLE;
    const struct function_start start = module_function_at(callee->module, callee->file_offset);
    if (!callee->is_in_image || !start.is_known)
        return RIVALS_UNKNOWN;
    struct search search = {.locations = rivals->locations,
                            .module = callee->module,
                            .index = index_of(rivals, callee)};
    if (search.index->calls.count == 0)
        return RIVALS_UNKNOWN;
    bool is_called_directly = false;
    for (uint32_t id = witnesses->groups.items[group].caller;
         is_group(id) && search.witnessed_count < MAX_DETOUR; id = some_caller(witnesses, id)) {
        const struct location *site = &all[place_of(witnesses, id)->location];
        if (site->module != search.module)
            break;
        const struct call_site call = call_before(site);
        if (search.witnessed_count == 0)
            is_called_directly = call.kind == CALL_DIRECT &&
                                 site->file_offset + (uint64_t)call.distance == start.file_offset;
        search.witnessed[search.witnessed_count++] = (struct placed_function){
            module_function_at(site->module, site->file_offset).file_offset,
            place_of(witnesses, id)->stack_address, call.kind == CALL_INDIRECT};
    }
    if (search.witnessed_count == 1 &&
        some_caller(witnesses, witnesses->groups.items[group].caller) == NO_ID)
        return RIVALS_UNKNOWN;
    if (search.witnessed_count > 1 &&
        has_detour(&search, start.file_offset, search.witnessed[0].stack_address, 0))
        return RIVALS_EXIST;
    return is_called_directly && search.tried_count <= MAX_TRIED_CALLS ? RIVALS_NONE
                                                                       : RIVALS_UNKNOWN;
}
