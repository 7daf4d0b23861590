#include "symbolize/unwind/unwind.h"

#include "symbolize/unwind/frame_chain.h"
#include "symbolize/unwind/precise.h"
#include "symbolize/unwind/walk.h"
#include "symbolize/unwind/weave.h"

/* Pushes the frames that are not the user's, and returns the user's part of the call chain. */
static struct bytes split_call_chain(struct unwinder *unwinder)
{
    struct locations *locations = unwinder->request->locations;
    struct cursor chain = cursor_over(unwinder->request->sample->call_chain);
    const uint16_t mode = unwinder->request->sample->cpu_mode;
    uint64_t context = mode == PERF_RECORD_MISC_KERNEL ? (uint64_t)PERF_CONTEXT_KERNEL
                                                       : (uint64_t)PERF_CONTEXT_USER;
    while (cursor_remaining(&chain)) {
        struct cursor before = chain;
        const uint64_t entry = cursor_u64(&chain);
        if (entry == PERF_CHAIN_USER_DEFERRED) {
            unwinder->is_deferred = true;
            cursor_u64(&chain); /* the cookie */
        }
        if (entry >= (uint64_t)PERF_CONTEXT_MAX)
            context = entry;
        else if (context == (uint64_t)PERF_CONTEXT_USER)
            return cursor_rest(&before);
        else if (context == (uint64_t)PERF_CONTEXT_KERNEL)
            vec_push(unwinder->stack,
                     locations_kernel(locations, entry, unwinder->stack->count > 0));
    }
    return (struct bytes){0};
}

static bool has_dump(struct unwinder *unwinder)
{
    const struct unwind_request *request = unwinder->request;
    if (!(request->attr->sample_type & PERF_SAMPLE_STACK_USER) || request->arch == ARCH_OTHER ||
        request->sample->user_register_abi !=
            (request->arch == ARCH_X86_32 ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64) ||
        !frame_state_from_sample(&unwinder->sampled, request->arch, request->attr->sample_regs_user,
                                 request->sample->user_registers))
        return false;
    unwinder->dump = (struct stack_dump){
        unwinder->sampled.registers[arch_registers(request->arch).stack_pointer],
        request->sample->user_stack, request->arch == ARCH_X86_32};
    return true;
}

/* Within exec, a thread still has the registers of a program whose memory is gone. */
static bool is_between_programs(const struct unwinder *unwinder)
{
    return unwinder->stack->count > 0 &&
           unwinder_peek(unwinder, unwinder->sampled.pc, false).module->kind == MODULE_UNMAPPED;
}

static bool chain_hit_length_limit(const struct unwinder *unwinder)
{
    enum {
        DEFAULT_CHAIN_LIMIT = 127
    };
    const size_t limit = unwinder->request->attr->sample_max_stack ?: DEFAULT_CHAIN_LIMIT;
    return !unwinder->is_deferred && unwinder->stack->count + frame_chain_length(unwinder) == limit;
}

/* Returns whether the stack can be taken as whole. */
static bool push_user_frames(struct unwinder *unwinder, bool hit_length_limit)
{
    const struct unwind_request *request = unwinder->request;
    if (has_dump(unwinder))
        return is_between_programs(unwinder) || walk_dump(unwinder);
    if (frame_chain_length(unwinder))
        return frame_chain_follow(unwinder, hit_length_limit);
    if (unwinder->stack->count > 0)
        return !unwinder->is_deferred;
    unwinder_push(unwinder, request->sample->runtime_address, false);
    return !unwinder->is_deferred && !(request->attr->sample_type & PERF_SAMPLE_STACK_USER);
}

/* Linux 4.4 can give a precise address in user code the mode of the interrupt. That has no name. */
static bool is_in_kernel(const struct unwind_request *request)
{
    const struct perf_sample *sample = request->sample;
    const bool has_64_bits = request->arch != ARCH_OTHER || sample->runtime_address > UINT32_MAX;
    return sample->cpu_mode == PERF_RECORD_MISC_KERNEL &&
           !(sample->is_precise && has_64_bits && sample->runtime_address >> 63 == 0);
}

/* A precise leaf may have added a frame, or taken some away. */
static void align_states(frame_states *states, size_t old_count, size_t new_count)
{
    vec_resize(states, MAX_OF(old_count, new_count) + 1);
    const size_t kept = MIN_OF(old_count, new_count);
    memmove(states->items + new_count - kept, states->items + old_count - kept,
            (kept + 1) * sizeof *states->items);
    memset(states->items, 0, (new_count - kept) * sizeof *states->items);
}

void unwind_sample(const struct unwind_request *request, u32_vec *stack)
{
    unwind_and_sight(request, stack, NULL);
}

void unwind_and_sight(const struct unwind_request *of_machine, u32_vec *stack,
                      struct sighted_stack *sighted)
{
    struct unwind_request of_process = *of_machine;
    if (of_machine->arch == ARCH_X86_64 &&
        of_machine->sample->user_register_abi == PERF_SAMPLE_REGS_ABI_32)
        of_process.arch = ARCH_X86_32;
    const struct unwind_request *request = &of_process;
    const struct perf_sample *sample = request->sample;
    struct locations *locations = request->locations;
    struct unwinder unwinder = {
        .request = request, .stack = stack, .view = request->view, .sighted = sighted};
    stack->count = 0;
    if (sighted)
        sighted_stack_clear(sighted);
    const struct bytes user_chain = split_call_chain(&unwinder);
    unwinder.frame_chain = sample->frame_chain.size ? sample->frame_chain : user_chain;
    const bool hit_length_limit = chain_hit_length_limit(&unwinder);
    /* The stack is from when the thread left the kernel, which may have been in a new program. */
    if (unwinder.is_deferred)
        unwinder.view.time = MAX_OF(request->view.time, request->view.space->changed_at);

    const bool in_user_code = sample->cpu_mode == PERF_RECORD_MISC_USER;
    const bool in_kernel = is_in_kernel(request);
    /* The thread may have entered the kernel between a precise event and its interrupt. */
    if (sample->is_precise && !in_kernel)
        stack->count = 0;
    if (stack->count == 0 && !in_user_code)
        vec_push(stack, in_kernel ? locations_kernel(locations, sample->runtime_address, false)
                                  : locations_unknown(locations));
    const size_t kernel_depth = stack->count;
    unwinder.keeps_states = sample_has_scripts(request);
    bool is_whole = push_user_frames(&unwinder, hit_length_limit);
    const size_t unwound_count = stack->count;
    unwinder_end_sighting(&unwinder, is_whole);

    if (sample->is_precise && in_kernel)
        stack_use_precise_leaf(locations,
                               locations_kernel(locations, sample->runtime_address, false), stack,
                               kernel_depth);
    else if (sample->is_precise && in_user_code)
        stack_use_precise_leaf(locations, unwinder_find(&unwinder, sample->runtime_address, false),
                               stack, stack->count);
    if (unwinder.keeps_states) {
        align_states(&unwinder.states, unwound_count, stack->count);
        is_whole = weave_scripts(request, &unwinder.states, is_whole, stack);
        vec_free(&unwinder.states);
    }
    /* Script frames whose hosts are cut off would end up under the wrong native frames. */
    if (sighted && !is_whole && unwinder.keeps_states)
        sighted->frames.count = 0;
    if (!is_whole)
        vec_push(stack, TRUNCATED_LOCATION);
}
