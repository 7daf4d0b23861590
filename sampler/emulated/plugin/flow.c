#include "sampler/emulated/plugin/flow.h"

#include "sampler/emulated/packets/etm.h"
#include "sampler/emulated/plugin/guest.h"
#include "sampler/emulated/plugin/signals.h"
#include "sampler/emulated/plugin/trigger.h"
#include "sampler/emulated/plugin/vdso.h"

/* What it did to the trace that one block led to another. */
enum step {
    STEP_IMPOSSIBLE,
    STEP_QUIET, /* at most an outcome, which waits for its packet */
    STEP_WRITTEN,
};

static ALWAYS_INLINE enum step step_of(bool has_written)
{
    return has_written ? STEP_WRITTEN : STEP_QUIET;
}

/* These write that `from` has run to its end and led to `to`, commonest first. */
static ALWAYS_INLINE enum step follow_pt(struct thread *thread, const struct block *from,
                                         uint64_t to)
{
    struct packet_stream *stream = &thread->stream;
    const enum branch_kind kind = from->branch.kind;
    if (LIKELY(kind == BRANCH_CONDITIONAL)) {
        if (LIKELY(to == from->end))
            return step_of(pt_put_outcome(stream, false));
        return LIKELY(to == from->branch.target) ? step_of(pt_put_outcome(stream, true))
                                                 : STEP_IMPOSSIBLE;
    }
    if (kind <= BRANCH_CALL) {
        if (UNLIKELY(to != from->branch.target))
            return kind == BRANCH_NONE && to == from->end ? STEP_QUIET : STEP_IMPOSSIBLE;
        if (kind == BRANCH_CALL)
            pt_note_call(&thread->returns, from->end);
        return STEP_QUIET;
    }
    if (kind != BRANCH_INDIRECT_JUMP) {
        if (kind == BRANCH_RETURN)
            return step_of(pt_put_return(stream, &thread->returns, to));
        if (LIKELY(kind == BRANCH_INDIRECT_CALL))
            pt_note_call(&thread->returns, from->end);
        else if (kind == BRANCH_FAR)
            thread->returns.depth = 0;
        else
            return STEP_IMPOSSIBLE;
    }
    pt_put_address(stream, PT_TIP, to);
    return STEP_WRITTEN;
}

static ALWAYS_INLINE enum step follow_etm(struct thread *thread, const struct block *from,
                                          uint64_t to)
{
    const enum branch_kind kind = from->branch.kind;
    if (kind == BRANCH_INDIRECT_JUMP) {
        etm_put_outcome(&thread->stream, true);
        etm_put_address(&thread->stream, to);
        return STEP_WRITTEN;
    }
    if (UNLIKELY(kind == BRANCH_NONE || kind == BRANCH_SYSTEM))
        return kind == BRANCH_NONE && to == from->end ? STEP_QUIET : STEP_IMPOSSIBLE;
    const bool is_taken = (kind != BRANCH_CONDITIONAL) | (to != from->end);
    if (UNLIKELY(is_taken & (to != from->branch.target)))
        return STEP_IMPOSSIBLE;
    return step_of(etm_put_outcome(&thread->stream, is_taken));
}

static ALWAYS_INLINE enum step follow(enum arch arch, struct thread *thread, uint64_t to)
{
    return arch == ARCH_X86_64 ? follow_pt(thread, thread->block, to)
                               : follow_etm(thread, thread->block, to);
}

static void interrupt_before(struct thread *thread, uint64_t runtime_address, bool is_fault)
{
    if (guest.arch == ARCH_X86_64)
        pt_put_interrupt(&thread->stream, runtime_address);
    else
        etm_put_exception(&thread->stream, is_fault ? ETM_EXCEPTION_DATA_FAULT : ETM_EXCEPTION_IRQ,
                          runtime_address);
    thread->block = NULL;
}

/* Ends the running block where nothing says more exactly how it ended. */
static void leave_block(struct thread *thread)
{
    const struct block *block = thread->block;
    if (block->branch.kind != BRANCH_SYSTEM)
        interrupt_before(thread, block->start, false);
    else if (guest.arch == ARCH_X86_64)
        pt_put_system_call(&thread->stream);
    else
        etm_put_exception(&thread->stream, ETM_EXCEPTION_CALL, block->end);
    thread->block = NULL;
}

/* Only a fault stops a block halfway. Other signals wait for the start of the next. */
static void leave_for_signal(struct thread *thread, const struct signal_frame *frame)
{
    const struct block *block = thread->block;
    const uint64_t address = frame->interrupted_address;
    const bool is_within = address >= block->start && address < block->end;
    if ((frame->is_fault && is_within) || follow(guest.arch, thread, address) || is_within)
        interrupt_before(thread, address, frame->is_fault);
    else
        leave_block(thread);
}

static void resume(struct thread *thread, uint64_t runtime_address)
{
    thread_end_rest(thread);
    if (thread->stream.at >= thread->next_sync || thread_is_out_of_phase(thread))
        thread_synchronize(thread, 0);
    thread->time = session_time();
    if (guest.arch == ARCH_X86_64)
        pt_put_resume(&thread->stream, thread->time, runtime_address);
    else
        etm_put_resume(&thread->stream, thread->time, runtime_address, thread->tid);
}

static void put_time(struct thread *thread)
{
    thread->time = session_time();
    if (guest.arch == ARCH_X86_64)
        pt_put_time(&thread->stream, thread->time);
    else
        etm_put_time(&thread->stream, thread->time);
}

static __attribute__((noinline)) void synchronize(struct thread *thread, const struct block *next)
{
    /* ETM accounts for instructions only at a branch or an exception. The last chunk of a phase
       has no next one to say where it ends. */
    if (thread_is_out_of_phase(thread) ||
        (guest.arch == ARCH_ARM64 && thread->block->branch.kind == BRANCH_NONE)) {
        interrupt_before(thread, next->start, false);
        resume(thread, next->start);
    } else {
        thread_synchronize(thread, next->start);
    }
    thread->block = next;
    thread_publish(thread, next->start);
}

static ALWAYS_INLINE void arrive(struct thread *thread, const struct block *next)
{
    if (UNLIKELY(thread->stream.at >= thread->next_sync)) {
        synchronize(thread, next);
        return;
    }
    thread->block = next;
    thread_publish(thread, next->start);
}

/* QEMU abandons a block that writes to its own page, or needs an exclusive step. */
static bool continues_block(const struct block *block, const struct block *next)
{
    return next->is_lone_step && next->start >= block->start && next->start < block->end;
}

static void move_to(struct thread *thread, unsigned cpu, struct block *next)
{
    struct signal_frame frame;
    if (next->is_handler && signals_find_delivery(thread, cpu, next, &frame) && thread->block)
        leave_for_signal(thread, &frame);
    if (thread->block) {
        /* Ahead of the branch, so that a decoder knows the time before it looks at the target. */
        if (next->ready_time > thread->time)
            put_time(thread);
        const bool has_branched = !continues_block(thread->block, next);
        if (!has_branched)
            thread->block = next;
        if (!has_branched || follow(guest.arch, thread, next->start)) {
            arrive(thread, next);
            return;
        }
        leave_block(thread);
    }
    resume(thread, next->start);
    thread->block = next;
    thread_publish(thread, next->start);
}

static __attribute__((noinline)) void enter_with_care(unsigned cpu, struct block *next)
{
    static bool has_program_begun;
    if (!has_program_begun) {
        has_program_begun = true;
        vdso_hide(cpu);
    }
    struct thread *thread = thread_self();
    if (next->needs_record) {
        pthread_mutex_lock(&guest.lock);
        blocks_record_again(thread, next);
        pthread_mutex_unlock(&guest.lock);
    }
    const bool fires =
        (next->is_trigger || next->is_return_site) && trigger_visit(thread, cpu, next);
    /* The trace is to end after this block, which shows where the thread has come to. */
    const uint32_t phase = thread->phase;
    if (fires)
        thread->phase = guest.session->phase;
    move_to(thread, cpu, next);
    if (fires) {
        thread->phase = phase;
        thread->next_sync = thread->stream.at;
        thread->time = 0; /* or a quiet step would not look at that */
    }
}

/* This runs for every block, and is nearly all of the plugin's cost. */
static ALWAYS_INLINE void enter(enum arch arch, unsigned cpu, struct block *next)
{
    struct thread *thread = current_thread;
    if (UNLIKELY(!thread) ||
        UNLIKELY(atomic_load_explicit(&next->gate, memory_order_relaxed) > thread->time)) {
        enter_with_care(cpu, next);
        return;
    }
    const uint64_t to = next->start;
    const enum step step = follow(arch, thread, to);
    if (LIKELY(step == STEP_QUIET)) {
        thread_publish_position(thread, to);
        thread->block = next;
    } else if (LIKELY(step == STEP_WRITTEN)) {
        arrive(thread, next);
    } else {
        enter_with_care(cpu, next);
    }
}

static void enter_x86(unsigned cpu, void *block)
{
    enter(ARCH_X86_64, cpu, block);
}

static void enter_arm64(unsigned cpu, void *block)
{
    enter(ARCH_ARM64, cpu, block);
}

qemu_block_callback *flow_block_callback(enum arch arch)
{
    return arch == ARCH_X86_64 ? enter_x86 : enter_arm64;
}

void flow_enter_kernel(struct thread *thread)
{
    if (thread->block)
        leave_block(thread);
    thread->time = 0;
    thread_publish(thread, 0);
}
