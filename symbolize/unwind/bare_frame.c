#include "symbolize/unwind/bare_frame.h"

#include "symbolize/code/module_code.h"
#include "symbolize/jit/frames.h"
#include "symbolize/unwind/call_site.h"

enum {
    WORD = sizeof(uint64_t),
    CALL_ALIGNMENT = 16,
};

static struct location return_location(const struct unwind_request *request,
                                       uint64_t runtime_address)
{
    const uint32_t id = locations_user(request->locations, request->view, runtime_address, true);
    return request->locations->all.items[id];
}

/* Where the code's bytes are not known, there is only the alignment at which calls are made. */
static bool is_return_address(const struct location *caller, bool is_aligned)
{
    if (module_code_around(caller->module, caller->file_offset).bytes.size)
        return location_follows_call(caller);
    return is_aligned && (caller->module->jit || caller->module->kind == MODULE_ANONYMOUS);
}

/*
 * No recording holds the 32-bit vdso. Its functions keep frame pointers, but for the way into the
 * kernel, which pushes ecx, edx and ebp, and is called through a pointer.
 */
static bool step_out_of_system_call(const struct unwind_request *request,
                                    const struct stack_dump *dump, struct frame_state *state)
{
    const struct arch_registers numbers = arch_registers(ARCH_X86_32);
    const uint64_t top = state->registers[numbers.stack_pointer];
    for (uint64_t pushed = 4; pushed-- > 0;) {
        uint64_t value;
        if (!stack_dump_read(dump, top + pushed * numbers.word_size, &value))
            continue;
        const struct location caller = return_location(request, value);
        if (call_before(&caller).kind != CALL_OF_KERNEL)
            continue;
        state->pc = value;
        state->registers[numbers.stack_pointer] = top + (pushed + 1) * numbers.word_size;
        if (pushed == 3 && stack_dump_read(dump, top, &value))
            frame_state_set(state, numbers.frame_pointer, value);
        return true;
    }
    return false;
}

static bool step_on_x86(const struct unwind_request *request, const struct stack_dump *dump,
                        struct frame_state *state)
{
    const struct arch_registers numbers = arch_registers(ARCH_X86_64);
    uint64_t slot = state->registers[numbers.stack_pointer];
    uint64_t frame_pointer, top;
    if (!frame_state_get(state, numbers.frame_pointer, &frame_pointer) || frame_pointer == slot ||
        !stack_dump_read(dump, slot, &top))
        return false;
    /* Between `push %rbp` and `mov %rsp,%rbp`. */
    if (top == frame_pointer) {
        slot += WORD;
        if (!stack_dump_read(dump, slot, &top))
            return false;
    }
    const struct location caller = return_location(request, top);
    if (!is_return_address(&caller, (slot + WORD) % CALL_ALIGNMENT == 0))
        return false;
    state->pc = top;
    state->registers[numbers.stack_pointer] = slot + WORD;
    return true;
}

/* In code that has a frame, the link register is the one saved there, or points into the code. */
static bool step_on_arm64(const struct unwind_request *request, const struct stack_dump *dump,
                          const struct location *here, struct frame_state *state)
{
    const uint64_t address_mask = (UINT64_C(1) << 48) - 1;
    const struct arch_registers numbers = arch_registers(ARCH_ARM64);
    uint64_t frame_pointer, link, saved_link;
    if (!frame_state_get(state, numbers.frame_pointer, &frame_pointer) ||
        !frame_state_get(state, numbers.return_address, &link) ||
        !stack_dump_read(dump, frame_pointer + WORD, &saved_link) ||
        ((link ^ saved_link) & address_mask) == 0)
        return false;
    const struct location caller = return_location(request, link & address_mask);
    const struct function_start own = module_function_at(here->module, here->file_offset);
    if (!own.is_known || !is_return_address(&caller, true) ||
        (caller.module == here->module &&
         module_function_at(caller.module, caller.file_offset).file_offset == own.file_offset))
        return false;
    state->pc = link;
    state->known &= ~(UINT32_C(1) << numbers.return_address);
    return true;
}

bool step_out_of_bare_frame(const struct unwind_request *request, const struct stack_dump *dump,
                            uint32_t location, struct frame_state *state)
{
    const struct location here = request->locations->all.items[location];
    const struct jit_process *process = request->view.space->generated;
    if (request->arch == ARCH_X86_32)
        return is_in_32_bit_vdso(&here) && step_out_of_system_call(request, dump, state);
    /* V8 has stubs of the same kind in its binary. */
    const bool is_in_doubt =
        here.module->jit ? jit_frame_is_in_doubt(here.module->jit, here.file_offset)
                         : here.module->kind == MODULE_ANONYMOUS ||
                               (here.is_runtime_stub && process && jit_process_generator(process));
    if (!is_in_doubt)
        return false;
    return request->arch == ARCH_ARM64 ? step_on_arm64(request, dump, &here, state)
                                       : step_on_x86(request, dump, state);
}
