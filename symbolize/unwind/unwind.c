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
    if (old_count == new_count)
        return;
    const size_t kept = MIN_OF(old_count, new_count);
    memmove(states->items + new_count - kept, states->items + old_count - kept,
            (kept + 1) * sizeof *states->items);
    memset(states->items, 0, (new_count - kept) * sizeof *states->items);
}

static struct unwind_request request_of_process(const struct unwind_request *of_machine)
{
    struct unwind_request request = *of_machine;
    if (request.arch == ARCH_X86_64 && request.sample->user_register_abi == PERF_SAMPLE_REGS_ABI_32)
        request.arch = ARCH_X86_32;
    return request;
}

/* The part that can be done through frozen locations. */
static void walk_sample(struct unwinder *unwinder)
{
    const struct unwind_request *request = unwinder->request;
    const struct perf_sample *sample = request->sample;
    u32_vec *stack = unwinder->stack;
    stack->count = 0;
    if (unwinder->sighted)
        sighted_stack_clear(unwinder->sighted);
    const struct bytes user_chain = split_call_chain(unwinder);
    unwinder->frame_chain = sample->frame_chain.size ? sample->frame_chain : user_chain;
    const bool hit_length_limit = chain_hit_length_limit(unwinder);
    unwinder->view = request->view;
    /* The stack is from when the thread left the kernel, which may have been in a new program. */
    if (unwinder->is_deferred)
        unwinder->view.time = MAX_OF(request->view.time, request->view.space->changed_at);

    const bool in_kernel = is_in_kernel(request);
    /* The thread may have entered the kernel between a precise event and its interrupt. */
    if (sample->is_precise && !in_kernel)
        stack->count = 0;
    if (stack->count == 0 && sample->cpu_mode != PERF_RECORD_MISC_USER)
        vec_push(stack, in_kernel
                            ? locations_kernel(request->locations, sample->runtime_address, false)
                            : locations_unknown(request->locations));
    unwinder->kernel_depth = stack->count;
    unwinder->is_whole = push_user_frames(unwinder, hit_length_limit);
    unwinder_end_sighting(unwinder, unwinder->is_whole);
}

static void complete_stack(struct unwinder *unwinder, bool has_scripts)
{
    const struct unwind_request *request = unwinder->request;
    const struct perf_sample *sample = request->sample;
    struct locations *locations = request->locations;
    u32_vec *stack = unwinder->stack;
    const size_t unwound_count = stack->count;
    if (sample->is_precise && is_in_kernel(request))
        stack_use_precise_leaf(locations,
                               locations_kernel(locations, sample->runtime_address, false), stack,
                               unwinder->kernel_depth);
    else if (sample->is_precise && sample->cpu_mode == PERF_RECORD_MISC_USER)
        stack_use_precise_leaf(locations, unwinder_find(unwinder, sample->runtime_address, false),
                               stack, stack->count);
    bool is_whole = unwinder->is_whole;
    if (has_scripts) {
        align_states(&unwinder->states, unwound_count, stack->count);
        is_whole = weave_scripts(request, &unwinder->states, is_whole, stack);
    }
    /* Script frames whose hosts are cut off would end up under the wrong native frames. */
    if (unwinder->sighted && !is_whole && has_scripts)
        unwinder->sighted->frames.count = 0;
    if (!is_whole)
        vec_push(stack, TRUNCATED_LOCATION);
}

void unwind_sample(const struct unwind_request *request, u32_vec *stack)
{
    unwind_and_sight(request, stack, NULL);
}

void unwind_and_sight(const struct unwind_request *request, u32_vec *stack,
                      struct sighted_stack *sighted)
{
    const struct unwind_request of_process = request_of_process(request);
    struct unwinder unwinder = {.request = &of_process,
                                .stack = stack,
                                .keeps_states = sample_has_scripts(request),
                                .sighted = sighted};
    walk_sample(&unwinder);
    complete_stack(&unwinder, unwinder.keeps_states);
    vec_free(&unwinder.states);
}

struct early_walk {
    struct unwind_request request;
    struct unwinder unwinder;
    u32_vec stack;
    struct sighted_stack sighted;
    uint64_t revision; /* of the locations */
    bool has_ended;
};

struct early_walk *early_walk_create(void)
{
    return xcalloc(1, sizeof(struct early_walk));
}

void early_walk_destroy(struct early_walk *walk)
{
    if (!walk)
        return;
    vec_free(&walk->unwinder.states);
    vec_free(&walk->stack);
    vec_free(&walk->sighted.frames);
    free(walk);
}

void early_walk_try(struct early_walk *walk, const struct unwind_request *request)
{
    walk->has_ended = false;
    walk->revision = request->locations->revision;
    walk->request = request_of_process(request);
    /* A sample's own scripts are not known until the records just before it are read. */
    walk->unwinder =
        (struct unwinder){.request = &walk->request,
                          .stack = &walk->stack,
                          .keeps_states = request->locations->machine->scripts.stack_count > 0,
                          .states = walk->unwinder.states,
                          .sighted = &walk->sighted};
    walk->unwinder.states.count = 0;
    if (setjmp(*request->locations->refusal))
        return;
    walk_sample(&walk->unwinder);
    walk->has_ended = true;
}

bool early_walk_complete(struct early_walk *walk, const struct unwind_request *request,
                         u32_vec *stack, struct sighted_stack *sighted)
{
    if (!walk->has_ended || walk->revision != request->locations->revision)
        return false;
    const bool has_scripts = sample_has_scripts(request);
    if (has_scripts && !walk->unwinder.keeps_states)
        return false;
    walk->request = request_of_process(request);
    complete_stack(&walk->unwinder, has_scripts);
    walk->has_ended = false;

    const u32_vec spare_stack = *stack;
    const struct sighted_stack spare_sighted = *sighted;
    *stack = walk->stack;
    *sighted = walk->sighted;
    walk->stack = spare_stack;
    walk->sighted = spare_sighted;
    return true;
}
