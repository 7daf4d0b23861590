#include "symbolize/evidence/trace/stacks/goroutine_switches.h"

#include "symbolize/runtimes/go/frames.h"

/* Goroutines switch so often that a root for each time would outgrow everything. */
static void restart_at_shared_root(struct call_stack *stack, const struct code_function *function,
                                   enum context_root root)
{
    struct id_map *roots = &stack->tables->goroutines.roots;
    const uint64_t key = id_pair(stack->life->thread, function->id << 1 | (root == ROOT_WHOLE));
    if (id_map_get(roots, key) == NO_ID)
        id_map_put(roots, key,
                   context_add_root(&stack->tables->contexts, stack->life->thread, function, root));
    vec_foreach (call, &stack->calls)
        stack->tables->transfers.transfers.items[call->transfer].is_cut_short = true;
    call_stack_cut_to(stack, 0);
    vec_push(&stack->frames, (struct call_frame){.function = function,
                                                 .context = id_map_get(roots, key),
                                                 .is_shared_root = true});
}

void goroutine_return(struct call_stack *stack, const struct code_block *to)
{
    struct goroutine_table *table = &stack->tables->goroutines;
    stack->goroutine_callers = goroutine_find(table, stack->life->process, to->place);
    if (stack->goroutine_callers != CALLERS_KNOWN) {
        restart_at_shared_root(stack, to->function,
                               to->function->go_role == GO_STARTS_STACK ? ROOT_WHOLE
                                                                        : ROOT_UNKNOWN);
        return;
    }
    restart_at_shared_root(stack, table->found.items[0].function, ROOT_WHOLE);
    for (size_t i = 1; i < table->found.count; i++)
        call_stack_push(stack, table->found.items[i]);
}

void goroutine_leave(struct call_stack *stack, const struct arrival *arrival)
{
    goroutine_park(&stack->tables->goroutines, stack->life->process, &stack->frames,
                   call_stack_root(stack) == ROOT_WHOLE  ? CALLERS_KNOWN
                   : stack->frames.items->is_shared_root ? stack->goroutine_callers
                                                         : CALLERS_DIFFER);
    restart_at_shared_root(stack, arrival->from->function, ROOT_WHOLE);
    call_stack_push(stack, (struct call_frame){.return_place = arrival->return_place,
                                               .site = arrival->from,
                                               .function = arrival->function});
    call_stack_count_call(stack);
}

void goroutine_enter(struct call_stack *stack, const struct code_block *to)
{
    if (to->starts_function) {
        restart_at_shared_root(stack, to->function, ROOT_WHOLE);
        call_stack_count_call(stack);
        return;
    }
    goroutine_return(stack, to);
}
