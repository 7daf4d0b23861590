#include "symbolize/unwind/stack_start.h"

#include "symbolize/unwind/call_site.h"

enum {
    PAGE_SIZE = 4096,
    PLANTED_REACH = 4, /* frames that an unwinder may make up from what lies beyond */
};

/* Whether what its row takes for the return address is what it would return to. */
static bool has_sure_row(const struct location *location)
{
    return location->row && !location->is_signal_trampoline &&
           (location->use != LOCATION_RETURN || location_follows_call(location)) &&
           (!location->is_derived || location->has_way_out || location->never_returns);
}

static bool never_returns(const struct unwinder *unwinder, const struct location *location)
{
    if (location->is_derived || !location->is_in_image)
        return location->never_returns;
    struct module_rules *rules = locations_rules(unwinder->request->locations, location->module);
    const struct cfi_function *function = module_rules_function(rules, location->link_address);
    return function && function->row_count > 1 && !cfi_function_has_epilogue(function);
}

bool starts_without_caller(const struct unwinder *unwinder, uint64_t return_address)
{
    const struct location *outermost = unwinder_outermost(unwinder);
    if (!has_sure_row(outermost) || !outermost->is_in_image)
        return false;
    /* Any other value may be in code that the recording does not know of. */
    const bool is_no_address = return_address < PAGE_SIZE || return_address >> 56;
    return never_returns(unwinder, outermost) ? is_no_address || !outermost->is_derived
                                              : is_no_address && !outermost->is_derived;
}

bool starts_at_end_of_memory(const struct unwinder *unwinder, uint64_t cfa)
{
    /* The next page is not there, and a call would have written to it. */
    const struct stack_dump *dump = &unwinder->dump;
    const uint64_t end = dump->runtime_address + dump->bytes.size;
    const uint64_t pushed = arch_registers(unwinder->request->arch).pushed_by_call;
    return pushed && dump->bytes.size && end % PAGE_SIZE == 0 && cfa == end + pushed &&
           !unwinder_has_full_dump(unwinder) && has_sure_row(unwinder_outermost(unwinder));
}

bool is_starting_stub(const struct unwinder *unwinder, const struct location *location)
{
    if (!location->is_in_image || location->has_way_out ||
        call_before(location).kind != CALL_INDIRECT)
        return false;
    locations_refuse_if_frozen(unwinder->request->locations);
    struct module_rules *rules = locations_rules(unwinder->request->locations, location->module);
    return call_ends_in_trap(&rules->deriver, location_place(location));
}

bool cut_at_planted_frame(struct unwinder *unwinder)
{
    u32_vec *stack = unwinder->stack;
    for (size_t i = stack->count - MIN_OF(stack->count - 1, PLANTED_REACH); i < stack->count; i++) {
        const struct location frame = *unwinder_location(unwinder, stack->items[i]);
        if (frame.use != LOCATION_RETURN || !frame.is_in_image || frame.is_runtime_stub ||
            frame.go_role || location_may_be_returned_to(&frame))
            continue;
        if (!has_sure_row(unwinder_location(unwinder, stack->items[i - 1])))
            return false;
        /* It stands for itself, and not for a call before it. */
        const bool was_sighted = unwinder->sighted && unwinder->sighted_depth > i;
        unwinder_cut_to(unwinder, i + 1);
        stack->items[i] = locations_at(unwinder->request->locations, frame.module,
                                       frame.file_offset + 1, LOCATION_INSTRUCTION);
        if (was_sighted && unwinder->sighted->frames.count)
            vec_last(&unwinder->sighted->frames)->location = stack->items[i];
        return true;
    }
    return false;
}
