#include "symbolize/unwind/unwinder.h"

#include "symbolize/code/module_code.h"
#include "symbolize/runtimes/go/frames.h"
#include "symbolize/unwind/call_site.h"
#include "symbolize/unwind/thread_root.h"

enum {
    HASHED_CONTENTS = 64, /* bytes; compilers keep arguments and spilled values at that end */
    USUAL_STATES = 32,
};

uint32_t unwinder_find(const struct unwinder *unwinder, uint64_t runtime_address,
                       bool is_return_address)
{
    return locations_user(unwinder->request->locations, unwinder->view,
                          unwinder_strip(unwinder, runtime_address), is_return_address);
}

/*
 * Where Go's code that borrows a stack has no frame, frame pointers pass over its caller. The next
 * caller's instruction tells which function that is, if it is a direct call.
 */
static void push_skipped_go_frame(struct unwinder *unwinder, uint32_t caller_id)
{
    struct locations *locations = unwinder->request->locations;
    const struct location callee = *unwinder_outermost(unwinder);
    const struct location caller = *unwinder_location(unwinder, caller_id);
    const struct call_site call = call_before(&caller);
    const uint64_t target = caller.file_offset + (uint64_t)call.distance;
    if (call.kind == CALL_INDIRECT || (call.kind == CALL_NONE && caller.go_role))
        vec_push(unwinder->stack, locations_unknown(locations));
    else if (call.kind == CALL_DIRECT && caller.module == callee.module &&
             target != module_function_at(callee.module, callee.file_offset).file_offset)
        vec_push(unwinder->stack,
                 locations_at(locations, caller.module, target, LOCATION_INSTRUCTION));
}

const struct location *unwinder_push(struct unwinder *unwinder, uint64_t runtime_address,
                                     bool is_return_address)
{
    const uint32_t id = unwinder_find(unwinder, runtime_address, is_return_address);
    if (is_return_address && unwinder_location(unwinder, id)->module->kind == MODULE_UNMAPPED)
        return NULL;
    if (!unwinder_location(unwinder, id)->is_examined)
        locations_examine(unwinder->request->locations, id);
    if (is_return_address && unwinder_outermost(unwinder)->go_role == GO_BORROWS_STACK)
        push_skipped_go_frame(unwinder, id);
    vec_push(unwinder->stack, id);
    return unwinder_location(unwinder, id);
}

static uint32_t hash_registers(const struct frame_state *state, uint32_t preserved)
{
    uint64_t hash = 0;
    for (uint32_t left = preserved & state->known; left; left &= left - 1)
        hash = hash_u64(hash ^ state->registers[__builtin_ctz(left)]) + 1;
    return (uint32_t)hash;
}

static uint32_t hash_contents(const struct stack_dump *dump, uint64_t runtime_address)
{
    struct cursor cursor = cursor_at(dump->bytes, runtime_address - dump->runtime_address);
    const struct bytes contents = cursor_bytes(&cursor, HASHED_CONTENTS);
    uint64_t hash = 0;
    for (size_t i = 0; i < contents.size / sizeof hash; i++)
        hash = hash_u64(hash ^ bytes_u64_at(contents, i)) + 1;
    return (uint32_t)hash;
}

void unwinder_note_state(struct unwinder *unwinder, const struct frame_state *state, bool is_leaf)
{
    if (unwinder->keeps_states) {
        frame_states *states = &unwinder->states;
        vec_reserve(states, USUAL_STATES);
        vec_resize(states, unwinder->stack->count - 1);
        vec_reserve(states, unwinder->stack->count);
        states->items[states->count++] = *state;
    }
    const struct arch_registers numbers = arch_registers(unwinder->request->arch);
    uint64_t address;
    if (!unwinder->sighted || is_leaf ||
        !(frame_state_get(state, numbers.stack_pointer, &address) ||
          frame_state_get(state, numbers.frame_pointer, &address)))
        return;
    if (unwinder->stack->count != unwinder->sighted_depth + 1)
        unwinder->sighted->frames.count = 0;
    unwinder->sighted_depth = unwinder->stack->count;
    vec_push(&unwinder->sighted->frames,
             (struct sighting){address, *vec_last(unwinder->stack),
                               hash_registers(state, numbers.preserved),
                               hash_contents(&unwinder->dump, address)});
}

void unwinder_cut_to(struct unwinder *unwinder, size_t depth)
{
    unwinder->stack->count = depth;
    unwinder->states.count = MIN_OF(unwinder->states.count, depth);
    if (unwinder->sighted && unwinder->sighted_depth > depth) {
        sightings *frames = &unwinder->sighted->frames;
        frames->count -= MIN_OF(frames->count, unwinder->sighted_depth - depth);
        unwinder->sighted_depth = depth;
    }
}

bool unwinder_is_at_thread_start(const struct unwinder *unwinder)
{
    const u32_vec *stack = unwinder->stack;
    return chain_ends_at_thread_start(
        unwinder_outermost(unwinder),
        stack->count > 1 ? unwinder_location(unwinder, stack->items[stack->count - 2]) : NULL);
}

bool unwinder_has_full_dump(const struct unwinder *unwinder)
{
    enum {
        OTHER_FIELDS = 4096 /* which take from the dump, if the record would be too long */
    };
    return unwinder->dump.bytes.size + OTHER_FIELDS > unwinder->request->attr->sample_stack_user;
}

void unwinder_end_sighting(struct unwinder *unwinder, bool is_whole)
{
    struct sighted_stack *sighted = unwinder->sighted;
    if (!sighted)
        return;
    /* A call whose bytes are not all in the dump would look like another call. */
    const uint64_t end = unwinder->dump.runtime_address + unwinder->dump.bytes.size;
    while (!is_whole && sighted->frames.count &&
           vec_last(&sighted->frames)->stack_address + HASHED_CONTENTS > end) {
        sighted->frames.count--;
        unwinder->sighted_depth--;
    }
    sighted->outer_count = (uint32_t)(unwinder->stack->count - unwinder->sighted_depth);
    sighted->is_whole = is_whole;
    sighted->is_cut = !is_whole && unwinder->is_cut && unwinder_has_full_dump(unwinder);
}
