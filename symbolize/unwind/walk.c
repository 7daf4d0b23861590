#include "symbolize/unwind/walk.h"

#include "symbolize/code/module_code.h"
#include "symbolize/runtimes/go/frames.h"
#include "symbolize/unwind/bare_frame.h"
#include "symbolize/unwind/call_site.h"
#include "symbolize/unwind/frame_chain.h"
#include "symbolize/unwind/prologue.h"
#include "symbolize/unwind/signal_frame.h"
#include "symbolize/unwind/stack_start.h"

enum {
    MAX_EMPTY_FRAMES = 16, /* that take no room in the dump; this only ends loops */
    MAX_GUESSES = 4,
    MAX_SCANNED_WORDS = 512,
};

enum outcome {
    GOES_ON, /* the state is now the caller's */
    ENDS_WHOLE,
    ENDS_TRUNCATED,
    UNDECIDED, /* the state is unchanged, and another way may be tried */
};

static enum outcome ending(bool is_whole)
{
    return is_whole ? ENDS_WHOLE : ENDS_TRUNCATED;
}

static struct arch_registers numbers_of(const struct unwinder *unwinder)
{
    return arch_registers(unwinder->request->arch);
}

static bool is_beyond_dump(const struct unwinder *unwinder, uint64_t runtime_address)
{
    enum {
        FARTHEST = 1 << 26
    };
    const struct stack_dump *dump = &unwinder->dump;
    return runtime_address - (dump->runtime_address + dump->bytes.size) < FARTHEST;
}

static bool step_by_frame_pointer(struct unwinder *unwinder, struct frame_state *state)
{
    const struct arch_registers numbers = numbers_of(unwinder);
    const uint64_t word = numbers.word_size;
    uint64_t record, stack_pointer, saved, return_address;
    if (!frame_state_get(state, numbers.frame_pointer, &record) || record % word ||
        (frame_state_get(state, numbers.stack_pointer, &stack_pointer) && record < stack_pointer))
        return false;
    unwinder->is_cut = is_beyond_dump(unwinder, record + word);
    if (!stack_dump_read(&unwinder->dump, record, &saved) || saved == record ||
        !stack_dump_read(&unwinder->dump, record + word, &return_address))
        return false;
    state->pc = return_address;
    state->known = 0;
    frame_state_set(state, numbers.frame_pointer, saved);
    /* On arm64 the record may be anywhere in its frame. */
    if (numbers.pushed_by_call)
        frame_state_set(state, numbers.stack_pointer, record + 2 * word);
    return true;
}

static enum outcome walk_from(struct unwinder *unwinder, struct frame_state state,
                              bool is_return_address);

/*
 * A runtime's stub may have no frame, and its return address is then still where the call put it.
 * The guess stands if it leads on through code that has rules.
 */
static enum outcome try_without_frame(struct unwinder *unwinder, struct frame_state state)
{
    enum {
        CONVINCING_FRAMES = 3
    };
    const struct arch_registers numbers = numbers_of(unwinder);
    uint64_t *top = &state.registers[numbers.stack_pointer];
    if (unwinder->guesses++ >= MAX_GUESSES ||
        !(numbers.pushed_by_call ? stack_dump_read(&unwinder->dump, *top, &state.pc)
                                 : frame_state_get(&state, numbers.return_address, &state.pc)))
        return UNDECIDED;
    *top += numbers.pushed_by_call;
    const struct location caller = unwinder_peek(unwinder, state.pc, true);
    if (!caller.row || caller.is_derived || !location_follows_call(&caller))
        return UNDECIDED;

    const size_t depth = unwinder->stack->count;
    const enum outcome outcome = walk_from(unwinder, state, true);
    if (outcome == ENDS_WHOLE || unwinder->stack->count >= depth + CONVINCING_FRAMES)
        return outcome;
    unwinder_cut_to(unwinder, depth);
    return UNDECIDED;
}

/*
 * The stack of a sleeping thread comes with no frame pointer. The prologue tells where that should
 * point, and is believed if a return address is there.
 */
static void recover_frame_pointer(const struct unwinder *unwinder, struct frame_state *state)
{
    const struct arch_registers numbers = numbers_of(unwinder);
    uint64_t record, depth, return_address;
    if (!frame_state_get(state, numbers.stack_pointer, &record) ||
        !prologue_frame_depth(unwinder_outermost(unwinder), &depth) ||
        !stack_dump_read(&unwinder->dump, record + depth + numbers.word_size, &return_address))
        return;
    const struct location caller = unwinder_peek(unwinder, return_address, true);
    if (location_follows_call(&caller))
        frame_state_set(state, numbers.frame_pointer, record + depth);
}

/*
 * Go's rules leave out the frame pointer. On arm64 its record is just below the frame. On x86 it is
 * at the top, but around a call of duffzero or duffcopy a second one is put below the frame.
 */
static void follow_go_record(struct unwinder *unwinder, const struct frame_state *callee,
                             struct frame_state *caller)
{
    const struct arch_registers numbers = numbers_of(unwinder);
    const uint64_t top = callee->registers[numbers.stack_pointer];
    const uint64_t cfa = caller->registers[numbers.stack_pointer];
    const uint64_t word = numbers.word_size;
    uint64_t record, saved;
    if (!frame_state_get(callee, numbers.frame_pointer, &record) || cfa == top)
        return;
    if (numbers.pushed_by_call && record == top - 2 * word && cfa - top > word &&
        record < unwinder->dump.runtime_address)
        record = unwinder->second_record = cfa - 2 * word;
    if (record != (numbers.pushed_by_call ? cfa - 2 * word : top - word))
        return;
    if (stack_dump_read(&unwinder->dump, record, &saved)) {
        frame_state_set(caller, numbers.frame_pointer, saved);
    } else if (!numbers.pushed_by_call) {
        unwinder->second_record = cfa - word;
        frame_state_set(caller, numbers.frame_pointer, cfa - word);
    }
}

static enum outcome end_beyond_dump(struct unwinder *unwinder, const struct cfi_row *row,
                                    const struct frame_state *state)
{
    uint64_t cfa;
    if (frame_state_cfa(state, unwinder->request->arch, row, &unwinder->dump, &cfa)) {
        if (starts_at_end_of_memory(unwinder, cfa))
            return ENDS_WHOLE;
        unwinder->is_cut = is_beyond_dump(unwinder, cfa);
    }
    return ending(frame_chain_finish(unwinder, state));
}

/* Only an innermost frame can be empty, and only a signal can switch stacks. */
static bool moves_outward(const struct unwinder *unwinder, uint64_t top_before,
                          const struct frame_state *caller, bool is_return_address)
{
    return caller->registers[numbers_of(unwinder).stack_pointer] >= top_before + is_return_address;
}

static enum outcome step_by_table(struct unwinder *unwinder, struct frame_state *state,
                                  bool is_return_address)
{
    const struct arch_registers numbers = numbers_of(unwinder);
    if (!(state->known >> numbers.frame_pointer & 1))
        recover_frame_pointer(unwinder, state);
    const struct location *here = unwinder_outermost(unwinder);
    const uint64_t top_before = state->registers[numbers.stack_pointer];
    switch (frame_state_step(state, unwinder->request->arch, here->row, &unwinder->dump)) {
    case STEP_FAILED:
        return end_beyond_dump(unwinder, here->row, state);
    case STEP_AT_ROOT:
        return ENDS_WHOLE;
    default:
        return here->is_signal_trampoline ||
                       moves_outward(unwinder, top_before, state, is_return_address)
                   ? GOES_ON
                   : ENDS_TRUNCATED;
    }
}

static enum outcome step_by_derived_row(struct unwinder *unwinder, struct frame_state *state)
{
    const struct location here = *unwinder_outermost(unwinder);
    struct frame_state caller = *state;
    if (frame_state_step(&caller, unwinder->request->arch, here.row, &unwinder->dump) != STEP_TAKEN)
        return end_beyond_dump(unwinder, here.row, state);
    /* On arm64, hand-written code may call without a frame, and keep its link in a register. */
    if (!moves_outward(unwinder, state->registers[numbers_of(unwinder).stack_pointer], &caller,
                       false))
        return UNDECIDED;
    const struct location there = unwinder_peek(unwinder, caller.pc, true);
    if (location_may_be_returned_to(&there) || (here.go_role && there.is_in_image)) {
        *state = caller;
        return GOES_ON;
    }
    if (!there.is_in_image)
        return starts_without_caller(unwinder, caller.pc) ? ENDS_WHOLE : UNDECIDED;
    const size_t depth = unwinder->stack->count;
    if (here.has_way_out && unwinder_push(unwinder, caller.pc, true) &&
        cut_at_planted_frame(unwinder))
        return ENDS_WHOLE;
    unwinder_cut_to(unwinder, depth);
    return UNDECIDED;
}

/* Whether the call before `caller` names a function whose way in puts its return address there. */
static bool adopt_entry(struct unwinder *unwinder, const struct frame_state *state,
                        const struct location *caller, uint64_t return_address)
{
    struct location *here = unwinder_outermost(unwinder);
    const struct call_site call = call_before(caller);
    if (call.kind != CALL_DIRECT || caller->module != here->module)
        return false;
    locations_refuse_if_frozen(unwinder->request->locations);
    struct module_rules *rules = locations_rules(unwinder->request->locations, here->module);
    const struct cfi_row *row = derive_frame_from(
        &rules->deriver, caller->link_address + (uint64_t)call.distance, location_place(here));
    struct frame_state next = *state;
    if (!row ||
        frame_state_step(&next, unwinder->request->arch, row, &unwinder->dump) != STEP_TAKEN ||
        next.pc != return_address)
        return false;
    here->row = row;
    unwinder->request->locations->revision++;
    return true;
}

/*
 * For a function with no way out and no known start. Of the words above that follow a call, one
 * may prove to be its own return address. If the first leads to the stack's start, nothing is
 * between.
 */
static enum outcome scan_for_caller(struct unwinder *unwinder, struct frame_state *state)
{
    const struct arch_registers numbers = numbers_of(unwinder);
    uint64_t slot, word;
    if (!frame_state_get(state, numbers.stack_pointer, &slot))
        return UNDECIDED;
    unsigned candidates = 0;
    for (int i = 0; i < MAX_SCANNED_WORDS && candidates < MAX_GUESSES &&
                    stack_dump_read(&unwinder->dump, slot, &word);
         i++, slot += numbers.word_size) {
        const uint32_t id = unwinder_find(unwinder, word, true);
        const struct location *caller = unwinder_location(unwinder, id);
        if (!caller->is_in_image || !location_follows_call(caller))
            continue;
        if (adopt_entry(unwinder, state, caller, word))
            return step_by_derived_row(unwinder, state);
        if (!caller->is_examined)
            locations_examine(unwinder->request->locations, id);
        if (candidates++ == 0 &&
            (caller->starts_stack || (caller->row && cfi_row_is_root(caller->row)) ||
             is_starting_stub(unwinder, caller))) {
            vec_push(unwinder->stack, id);
            return ENDS_WHOLE;
        }
    }
    return UNDECIDED;
}

/* The frame pointer may be a caller's, whose frame is then skipped; so a marker stands for it. */
static enum outcome step_in_doubt(struct unwinder *unwinder, struct frame_state *state)
{
    const struct location here = *unwinder_outermost(unwinder);
    if (unwinder_is_at_thread_start(unwinder))
        return ENDS_WHOLE;
    if (!step_by_frame_pointer(unwinder, state))
        return ENDS_TRUNCATED;
    const struct location there = unwinder_peek(unwinder, state->pc, true);
    if (!location_may_be_returned_to(&there))
        return ENDS_TRUNCATED;
    const struct call_site call = call_before(&there);
    const struct function_start own = module_function_at(here.module, here.file_offset);
    if (call.kind != CALL_DIRECT || there.module != here.module || !own.is_known ||
        there.file_offset + (uint64_t)call.distance != own.file_offset)
        vec_push(unwinder->stack, locations_unknown(unwinder->request->locations));
    return GOES_ON;
}

static enum outcome step_without_table(struct unwinder *unwinder, struct frame_state *state)
{
    enum outcome outcome =
        unwinder_outermost(unwinder)->row ? step_by_derived_row(unwinder, state) : UNDECIDED;
    if (outcome == UNDECIDED && is_starting_stub(unwinder, unwinder_outermost(unwinder)))
        return ENDS_WHOLE;
    if (outcome == UNDECIDED)
        outcome = scan_for_caller(unwinder, state);
    return outcome == UNDECIDED ? step_in_doubt(unwinder, state) : outcome;
}

static enum outcome step_in_generated_code(struct unwinder *unwinder, struct frame_state *state,
                                           bool is_return_address)
{
    if (!is_return_address && unwinder_outermost(unwinder)->is_runtime_stub) {
        const enum outcome outcome = try_without_frame(unwinder, *state);
        if (outcome != UNDECIDED)
            return outcome;
    }
    if ((!is_return_address && step_out_of_bare_frame(unwinder->request, &unwinder->dump,
                                                      *vec_last(unwinder->stack), state)) ||
        step_by_frame_pointer(unwinder, state))
        return GOES_ON;
    return ending(frame_chain_finish(unwinder, state) || unwinder_is_at_thread_start(unwinder));
}

/* Rules that were written by hand may be wrong. If they lead nowhere, the instructions may not. */
static void check_row(struct unwinder *unwinder, const struct frame_state *state)
{
    const enum arch arch = unwinder->request->arch;
    struct location written = *unwinder_outermost(unwinder);
    struct frame_state caller = *state;
    if (frame_state_step(&caller, arch, written.row, &unwinder->dump) != STEP_TAKEN)
        return;
    struct location there = unwinder_peek(unwinder, caller.pc, true);
    if (there.row || location_may_be_returned_to(&there))
        return;
    locations_derive(unwinder->request->locations, *vec_last(unwinder->stack));
    unwinder->request->locations->revision++;
    caller = *state;
    if (frame_state_step(&caller, arch, unwinder_outermost(unwinder)->row, &unwinder->dump) ==
        STEP_TAKEN) {
        there = unwinder_peek(unwinder, caller.pc, true);
        if (location_follows_call(&there))
            return;
    }
    written.needs_check = false;
    *unwinder_outermost(unwinder) = written;
}

static enum outcome step_by_any_rules(struct unwinder *unwinder, struct frame_state *state,
                                      bool is_return_address)
{
    if (unwinder_outermost(unwinder)->needs_check)
        check_row(unwinder, state);
    const struct location *here = unwinder_outermost(unwinder);
    return here->is_derived ? step_without_table(unwinder, state)
           : here->row      ? step_by_table(unwinder, state, is_return_address)
                            : step_in_generated_code(unwinder, state, is_return_address);
}

static enum outcome step_in_go(struct unwinder *unwinder, struct frame_state *state,
                               bool is_return_address)
{
    const struct location *here = unwinder_outermost(unwinder);
    if (here->go_role == GO_BORROWS_STACK) {
        const bool is_whole = frame_chain_finish(unwinder, state);
        unwinder->is_cut = false;
        return ending(is_whole);
    }
    const struct frame_state callee = *state;
    const enum outcome outcome = step_by_any_rules(unwinder, state, is_return_address);
    if (outcome == GOES_ON)
        follow_go_record(unwinder, &callee, state);
    return outcome;
}

/* Only a signal makes other code return into the vdso. */
static bool is_at_signal_trampoline(const struct unwinder *unwinder, bool is_return_address)
{
    const u32_vec *stack = unwinder->stack;
    return unwinder_outermost(unwinder)->is_signal_trampoline ||
           (unwinder->request->arch == ARCH_X86_32 && is_return_address &&
            is_in_32_bit_vdso(unwinder_outermost(unwinder)) &&
            !is_in_32_bit_vdso(unwinder_location(unwinder, stack->items[stack->count - 2])));
}

static enum outcome walk_from(struct unwinder *unwinder, struct frame_state state,
                              bool is_return_address)
{
    const size_t max_depth = unwinder->stack->count + MAX_EMPTY_FRAMES +
                             unwinder->dump.bytes.size / numbers_of(unwinder).word_size;
    enum outcome outcome = GOES_ON;
    for (bool is_leaf = !is_return_address; outcome == GOES_ON; is_leaf = false) {
        if (unwinder->stack->count >= max_depth)
            return ENDS_TRUNCATED;
        const struct location *here = unwinder_push(unwinder, state.pc, is_return_address);
        if (!here)
            return ending(cut_at_planted_frame(unwinder) || unwinder_is_at_thread_start(unwinder) ||
                          starts_without_caller(unwinder, state.pc) ||
                          is_starting_stub(unwinder, unwinder_outermost(unwinder)));
        unwinder_note_state(unwinder, &state, is_leaf);
        if (here->starts_stack)
            return ENDS_WHOLE;
        const bool is_signal = is_at_signal_trampoline(unwinder, is_return_address);
        if (is_signal && !here->row)
            outcome = step_over_signal(&state, unwinder->request->arch, &unwinder->dump)
                          ? GOES_ON
                          : ENDS_TRUNCATED;
        else if (here->go_role)
            outcome = step_in_go(unwinder, &state, is_return_address);
        else
            outcome = step_by_any_rules(unwinder, &state, is_return_address);
        is_return_address = !is_signal;
    }
    return outcome;
}

bool walk_dump(struct unwinder *unwinder)
{
    return walk_from(unwinder, unwinder->sampled, false) == ENDS_WHOLE ||
           cut_at_planted_frame(unwinder);
}
