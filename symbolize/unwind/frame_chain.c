#include "symbolize/unwind/frame_chain.h"

#include "symbolize/runtimes/go/frames.h"

/* Generated code and Go keep frame pointers. A binary's other code has to show that it does. */
static bool keeps_frame_record(const struct unwinder *unwinder, const struct location *location,
                               bool is_leaf)
{
    const enum arch arch = unwinder->request->arch;
    if (location->go_role == GO_BORROWS_STACK || (location->go_role && !is_leaf))
        return arch != ARCH_X86_32;
    return location->row ? cfi_row_has_frame_record(location->row, arch) : !location->is_derived;
}

static const struct location *push_from_chain(struct unwinder *unwinder, size_t index)
{
    return unwinder_push(unwinder, bytes_u64_at(unwinder->frame_chain, index), index > 0);
}

bool frame_chain_finish(struct unwinder *unwinder, const struct frame_state *state)
{
    const uint8_t frame_pointer = arch_registers(unwinder->request->arch).frame_pointer;
    const size_t length = frame_chain_length(unwinder);
    uint64_t wanted;
    uint64_t record;
    if (!frame_state_get(state, frame_pointer, &wanted) ||
        !frame_state_get(&unwinder->sampled, frame_pointer, &record))
        return false;
    size_t next = 1;
    for (; next < length && record != wanted; next++) {
        if (next == 1 && unwinder->second_record)
            record = unwinder->second_record;
        else if (!stack_dump_read(&unwinder->dump, record, &record))
            return false;
    }

    const size_t depth_before = unwinder->stack->count;
    const struct location *location = unwinder_outermost(unwinder);
    while (location && !location->starts_stack && next < length &&
           keeps_frame_record(unwinder, location, location->use != LOCATION_RETURN))
        location = push_from_chain(unwinder, next++);
    return unwinder->stack->count > depth_before && unwinder_is_at_thread_start(unwinder);
}

/* On arm64 a leaf keeps its return address in a register, and so the chain skips its caller. */
static void push_caller_of_leaf(struct unwinder *unwinder)
{
    const struct unwind_request *request = unwinder->request;
    const struct location *leaf = unwinder_outermost(unwinder);
    const uint64_t mask = request->attr->sample_regs_user;
    const uint64_t link_bit = UINT64_C(1) << arch_registers(ARCH_ARM64).return_address;
    const size_t index = (size_t)__builtin_popcountll(mask & (link_bit - 1));
    if (request->arch == ARCH_ARM64 && (mask & link_bit) &&
        index < request->sample->user_registers.size / sizeof(uint64_t) && leaf->row &&
        !leaf->starts_stack && !cfi_row_rule(leaf->row, leaf->row->return_register))
        unwinder_push(unwinder, bytes_u64_at(request->sample->user_registers, index), true);
}

bool frame_chain_follow(struct unwinder *unwinder, bool hit_length_limit)
{
    const size_t length = frame_chain_length(unwinder);
    size_t taken = 0;
    while (taken < length && push_from_chain(unwinder, taken)) {
        if (taken++ == 0)
            push_caller_of_leaf(unwinder);
        if (unwinder_outermost(unwinder)->starts_stack)
            return true;
    }
    if (taken == length && hit_length_limit)
        return false;
    /* Without the binary there is nothing to judge by. */
    return !unwinder_outermost(unwinder)->is_in_image || unwinder_is_at_thread_start(unwinder);
}
