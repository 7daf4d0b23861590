#include "symbolize/unwind/unwind.h"

#include "symbolize/unwind/frame_chain.h"
#include "symbolize/unwind/precise.h"
#include "symbolize/unwind/walk.h"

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

static void use_precise_leaf(struct unwinder *unwinder)
{
    const struct unwind_request *request = unwinder->request;
    const uint64_t runtime_address = request->sample->runtime_address;
    struct locations *locations = request->locations;
    u32_vec *stack = unwinder->stack;
    if (is_in_kernel(request))
        stack_use_precise_leaf(locations, locations_kernel(locations, runtime_address, false),
                               stack, unwinder->kernel_depth);
    else if (request->sample->cpu_mode == PERF_RECORD_MISC_USER)
        stack_use_precise_leaf(locations,
                               locations_user_leaf(locations, unwinder->view,
                                                   unwinder_strip(unwinder, runtime_address)),
                               stack, stack->count);
}

/* Finds the native frames. */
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
    const size_t unwound_count = stack->count;
    if (sample->is_precise)
        use_precise_leaf(unwinder);
    if (unwinder->keeps_states)
        align_states(&unwinder->states, unwound_count, stack->count);
}

static void mark_truncated(u32_vec *stack, struct sighted_stack *sighted, bool has_scripts)
{
    /* Script frames whose hosts are cut off would end up under the wrong native frames. */
    if (sighted && has_scripts)
        sighted->frames.count = 0;
    vec_push(stack, TRUNCATED_LOCATION);
}

/* `states` is NULL if the sample has no scripts. */
static void complete_stack(const struct unwind_request *request, frame_states *states,
                           bool is_whole, u32_vec *stack, struct sighted_stack *sighted)
{
    CLEANUP(loom_free) struct loom loom = {0};
    if (!(states ? weave_scripts(request, &loom, states, is_whole, stack) : is_whole))
        mark_truncated(stack, sighted, states != NULL);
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
    complete_stack(&of_process, unwinder.keeps_states ? &unwinder.states : NULL, unwinder.is_whole,
                   stack, sighted);
    vec_free(&unwinder.states);
}

void early_stack_free(struct early_stack *early)
{
    vec_free(&early->stack);
    vec_free(&early->sighted.frames);
    vec_free(&early->states);
}

void early_unwinder_free(struct early_unwinder *storage)
{
    vec_free(&storage->unwinder.states);
    loom_free(&storage->loom);
    vec_free(&storage->scripts.frames);
}

static enum early_progress leave_weaving(const frame_states *states, struct early_stack *early)
{
    enum {
        MAX_STATES = 128 /* as those of a whole batch of samples are in memory at once */
    };
    if (states->count > MAX_STATES)
        return EARLY_GIVEN_UP;
    vec_reserve(&early->states, states->count);
    early->states.count = states->count;
    memcpy(early->states.items, states->items, states->count * sizeof *states->items);
    return EARLY_WALKED;
}

static enum early_progress try_early(struct early_unwinder *storage,
                                     const struct unwind_request *request,
                                     struct script_escort escort, struct early_stack *early)
{
    struct unwinder *unwinder = &storage->unwinder;
    *unwinder = (struct unwinder){.request = request,
                                  .stack = &early->stack,
                                  .keeps_states = escort.count > 0,
                                  .states = unwinder->states,
                                  .sighted = &early->sighted};
    unwinder->states.count = 0;
    walk_sample(unwinder);
    early->is_whole = unwinder->is_whole;
    if (escort.count) {
        if (escort.count > 1 ||
            !script_table_preview(&request->locations->machine->scripts, escort.last,
                                  &storage->scripts) ||
            !can_weave_early(request, &storage->scripts, &early->stack))
            return leave_weaving(&unwinder->states, early);
        early->is_whole = weave_early(request, &storage->loom, &unwinder->states, early->is_whole,
                                      &early->stack, &storage->scripts, &early->tally);
    }
    if (!early->is_whole)
        mark_truncated(&early->stack, &early->sighted, escort.count > 0);
    return EARLY_UNWOUND;
}

void unwind_early(struct early_unwinder *storage, const struct unwind_request *request,
                  struct script_escort escort, struct early_stack *early)
{
    const struct unwind_request of_process = request_of_process(request);
    early->progress = EARLY_GIVEN_UP;
    early->tally = (struct weave_tally){0};
    early->revision = request->locations->revision;
    if (setjmp(*request->locations->refusal) == 0)
        early->progress = (uint8_t)try_early(storage, &of_process, escort, early);
}

bool early_stack_stands(const struct early_stack *early, const struct unwind_request *request)
{
    return early->progress != EARLY_GIVEN_UP && early->revision == request->locations->revision &&
           (early->progress == EARLY_WALKED || !sample_has_scripts(request));
}

void early_stack_complete(struct early_stack *early, const struct unwind_request *request)
{
    if (early->progress == EARLY_UNWOUND) {
        weave_tally_add(&request->locations->machine->scripts, early->tally);
        return;
    }
    const struct unwind_request of_process = request_of_process(request);
    complete_stack(&of_process, sample_has_scripts(request) ? &early->states : NULL,
                   early->is_whole, &early->stack, &early->sighted);
}
