#include "sampler/emulated/plugin/trigger.h"

#include "sampler/emulated/plugin/guest.h"

/* As they will be once the call that is being entered has returned. */
static bool read_return(unsigned cpu, uint64_t stack_pointer, struct timed_call *call)
{
    if (guest.arch == ARCH_ARM64) {
        call->stack_pointer = stack_pointer;
        return qemu_api_read_register(cpu, "x30", 30, &call->return_address);
    }
    call->stack_pointer = stack_pointer + sizeof(uint64_t);
    return guest_read_u64(stack_pointer, &call->return_address);
}

/* The open call of this frame, or NULL. Those further in were left by an exception or a jump. */
static const struct timed_call *unwind_to(struct thread *thread, uint64_t stack_pointer)
{
    for (; thread->open_call_count; thread->open_call_count--) {
        const struct timed_call *call = &thread->open_calls[thread->open_call_count - 1];
        if (call->stack_pointer >= stack_pointer)
            return call->stack_pointer == stack_pointer ? call : NULL;
    }
    return NULL;
}

static void begin_call(struct thread *thread, unsigned cpu, const struct block *entry,
                       uint64_t stack_pointer)
{
    struct timed_call call;
    if (!read_return(cpu, stack_pointer, &call))
        return;
    const struct block *from = thread->block;
    const bool is_open = unwind_to(thread, call.stack_pointer);
    if (is_open && from && from->start >= entry->start &&
        (from->branch.kind == BRANCH_CONDITIONAL || from->branch.kind == BRANCH_JUMP))
        return; /* the function starts with a loop */
    thread->open_call_count -= is_open;
    if (thread->open_call_count == MAX_TIMED_CALLS)
        return;
    pthread_mutex_lock(&guest.lock);
    blocks_note_return_site(call.return_address);
    pthread_mutex_unlock(&guest.lock);
    call.start = thread_read_clocks(thread);
    thread->open_calls[thread->open_call_count++] = call;
}

static bool fire(const struct thread *thread, uint64_t call_time, uint64_t call_ns)
{
    struct session *session = guest.session;
    if (atomic_fetch_or(&session->phase, PHASE_IS_TRIGGERED) & PHASE_IS_TRIGGERED)
        return false;
    session->trigger.pid = thread->pid;
    session->trigger.tid = thread->tid;
    session->trigger.call_ns = call_ns;
    session->trigger.call_time = call_time;
    return true;
}

static bool end_call(struct thread *thread, const struct block *site, uint64_t stack_pointer)
{
    const struct timed_call *call = unwind_to(thread, stack_pointer);
    const enum branch_kind way = thread->block ? thread->block->branch.kind : BRANCH_RETURN;
    if (!call || call->return_address != site->start || way <= BRANCH_CALL)
        return false;
    thread->open_call_count--;
    struct emulated_trigger *trigger = &guest.session->trigger;
    const struct thread_clocks start = call->start, end = thread_read_clocks(thread);
    const uint64_t call_ns = end.time - start.time;
    const uint64_t own_ns = end.sleeps == start.sleeps
                                ? end.cpu_ns - start.cpu_ns
                                : call_ns - (end.stalled_ns - start.stalled_ns);
    for (uint64_t longest_ns = trigger->longest_ns;
         own_ns > longest_ns &&
         !atomic_compare_exchange_weak(&trigger->longest_ns, &longest_ns, own_ns);)
        continue;
    return own_ns > trigger->limit_ns && fire(thread, start.time, call_ns);
}

bool trigger_visit(struct thread *thread, unsigned cpu, const struct block *next)
{
    struct session *session = guest.session;
    if (!phase_is_recorded(session->phase) || session->has_stopped) {
        thread->open_call_count = 0;
        return false;
    }
    if (!session->trigger.limit_ns)
        return fire(thread, session_time(), 0);
    uint64_t stack_pointer;
    if (!(guest.arch == ARCH_ARM64 ? qemu_api_read_register(cpu, "sp", 31, &stack_pointer)
                                   : qemu_api_read_register(cpu, "rsp", 7, &stack_pointer))) {
        session->trigger.lacks_registers = true;
        return false;
    }
    if (next->is_return_site && end_call(thread, next, stack_pointer))
        return true;
    if (next->is_trigger)
        begin_call(thread, cpu, next, stack_pointer);
    return false;
}
