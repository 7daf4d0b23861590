#include "core/analysis/slow_calls.h"

#include "core/base/text.h"

static const double LEAST_SHARE = 0.2; /* of a call, for a cause of its own */

struct slow_call slow_call_of(const struct probe_log *log, const struct probe_hit *hit)
{
    const struct probed_call *call = &log->calls.items[hit->call];
    const uint64_t from_ns = hit->time - MIN_OF(hit->time, log->origin_time);
    const uint64_t duration_ns = (uint64_t)MAX_OF(call->times.inclusive_ns, 0);
    return (struct slow_call){.range = {true, from_ns, from_ns + probed_call_elapsed_ns(call) + 1},
                              .duration_ns = duration_ns,
                              .preempted_ns = call->all_preempted_ns,
                              .correction_ns = (uint64_t)call->times.inclusive_correction_ns,
                              .blocked_ns = MIN_OF(call->all_blocked_ns, duration_ns),
                              .thread = hit->thread,
                              .stack = hit->stack,
                              .ending = call->ending};
}

void slow_call_free(struct slow_call *call)
{
    vec_foreach (cause, &call->causes)
        vec_free(&cause->frames);
    vec_free(&call->causes);
}

/* The samples of other events, such as page faults, do not tell where time goes. */
static uint32_t find_running_event(const struct profile *profile)
{
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const struct profile_event *event = &profile->events.items[id];
        if (!event->is_probe && event->time == TIME_ON_CPU &&
            (event->unit == UNIT_NANOSECONDS ||
             (strstr(event->name, "cycles") && !strstr(event->name, "stall"))))
            return id;
    }
    return NO_ID;
}

static int compare_slices(const void *left, const void *right)
{
    const struct profile_slice *a = left;
    const struct profile_slice *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->time, b->time) ?: COMPARE(a->stack, b->stack);
}

struct thread_histories thread_histories_of(const struct profile *profile)
{
    struct thread_histories histories = {.profile = profile};
    vec_foreach (event, &profile->events)
        histories.has_waits |= event->time == TIME_BLOCKED;
    const uint32_t running = find_running_event(profile);
    vec_foreach (slice, &profile->timeline)
        if (slice->event == running || profile->events.items[slice->event].time == TIME_BLOCKED)
            vec_push(&histories.slices, *slice);
    vec_sort(&histories.slices, compare_slices);
    return histories;
}

void thread_histories_free(struct thread_histories *histories)
{
    vec_free(&histories->slices);
}

static size_t count_slices_before(const struct thread_histories *histories, uint32_t thread,
                                  uint64_t elapsed_ns)
{
    const struct profile_slice key = {.thread = thread,
                                      .time = histories->profile->probes.origin_time + elapsed_ns};
    size_t low = 0;
    for (size_t high = histories->slices.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (compare_slices(&histories->slices.items[middle], &key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct inner_node {
    uint32_t frame; /* one of its function's */
    uint64_t weight;
    uint64_t samples;
};

/* The call tree beneath one call. Its root stands for the probed function. */
struct inner_tree {
    const struct profile *profile;
    uint32_t entry_stack;
    struct stack_table functions;
    VEC(struct inner_node) nodes;
    struct id_map node_by_stack;
    u32_vec frames;
};

static void inner_tree_free(struct inner_tree *tree)
{
    stack_table_free(&tree->functions);
    vec_free(&tree->nodes);
    id_map_free(&tree->node_by_stack);
    vec_free(&tree->frames);
}

/* How many frames lead to the outermost one of the stack's last function, with it; or zero. */
static size_t depth_of_function(const struct inner_tree *tree, uint32_t stack)
{
    const struct profile_frame *frames = tree->profile->frames.items;
    const struct stack_node node = tree->profile->stacks.nodes.items[stack];
    for (size_t i = 0; stack != EMPTY_STACK && i < tree->frames.count; i++)
        if (frames[tree->frames.items[i]].function == frames[node.item].function)
            return i + 1;
    return 0;
}

static bool is_in_kernel(const struct profile *profile, uint32_t frame)
{
    return text_equal(profile_function_of(profile, frame)->module, "[kernel]");
}

static bool is_in_libc(const struct profile *profile, uint32_t frame)
{
    return text_equal(profile_function_of(profile, frame)->runtime, "libc");
}

/* The way into the C library or the kernel says more than how they go on. */
static size_t depth_of_interest(const struct inner_tree *tree)
{
    const uint32_t *frames = tree->frames.items;
    size_t user_end = tree->frames.count;
    while (user_end && is_in_kernel(tree->profile, frames[user_end - 1]))
        user_end--;
    size_t end = user_end;
    while (end && is_in_libc(tree->profile, frames[end - 1]))
        end--;
    return MIN_OF(end + 1, tree->frames.count);
}

static uint32_t add_path(struct inner_tree *tree, uint32_t stack)
{
    const struct profile *profile = tree->profile;
    stack_table_items(&profile->stacks, stack, &tree->frames);
    /* After a tail call, the probed function is no longer on the stack. */
    const size_t first =
        depth_of_function(tree, tree->entry_stack)
            ?: depth_of_function(tree, profile->stacks.nodes.items[tree->entry_stack].caller);
    uint32_t node = EMPTY_STACK;
    for (size_t i = first, end = depth_of_interest(tree); i < end; i++) {
        const uint32_t frame = tree->frames.items[i];
        node = stack_table_push(&tree->functions, node, profile->frames.items[frame].function);
        if (node == tree->nodes.count)
            vec_push(&tree->nodes, (struct inner_node){.frame = frame});
    }
    return node;
}

static void add_slice(struct inner_tree *tree, const struct profile_slice *slice)
{
    if (id_map_get(&tree->node_by_stack, slice->stack) == NO_ID)
        id_map_put(&tree->node_by_stack, slice->stack, add_path(tree, slice->stack));
    struct inner_node *node = &tree->nodes.items[id_map_get(&tree->node_by_stack, slice->stack)];
    node->weight += slice->weight;
    node->samples++;
}

static void add_cause(struct slow_call *call, const struct inner_tree *tree, uint32_t node,
                      struct call_cause cause)
{
    cause.samples = tree->nodes.items[node].samples;
    for (; node != EMPTY_STACK; node = tree->functions.nodes.items[node].caller)
        vec_push(&cause.frames, tree->nodes.items[node].frame);
    vec_push(&call->causes, cause);
}

/* From the leaves up, a function either is a cause or passes its time on to its caller. */
static void choose_causes(struct slow_call *call, struct inner_tree *tree, enum cause_kind kind,
                          uint64_t total_ns, uint64_t total_weight)
{
    uint64_t left_ns = total_ns;
    for (uint32_t id = (uint32_t)tree->nodes.count - 1; id != EMPTY_STACK; id--) {
        const struct inner_node node = tree->nodes.items[id];
        const double ns = (double)total_ns * (double)node.weight / (double)MAX_OF(total_weight, 1);
        if (ns >= LEAST_SHARE * (double)call->duration_ns) {
            add_cause(call, tree, id,
                      (struct call_cause){.kind = kind, .ns = MIN_OF((uint64_t)ns, left_ns)});
            left_ns -= vec_last(&call->causes)->ns;
        } else {
            struct inner_node *caller = &tree->nodes.items[tree->functions.nodes.items[id].caller];
            caller->weight += node.weight;
            caller->samples += node.samples;
        }
    }
    if (left_ns > call->duration_ns / 1000)
        add_cause(call, tree, EMPTY_STACK, (struct call_cause){.kind = kind, .ns = left_ns});
}

static void explain_part(struct slow_call *call, const struct thread_histories *histories,
                         enum cause_kind kind, uint64_t ns)
{
    const struct profile *profile = histories->profile;
    if (!ns)
        return;
    CLEANUP(inner_tree_free)
    struct inner_tree tree = {.profile = profile, .entry_stack = call->stack};
    stack_table_init(&tree.functions);
    vec_push(&tree.nodes, (struct inner_node){0});
    uint64_t weight = 0, samples = 0;
    const size_t end = count_slices_before(histories, call->thread, call->range.to_ns);
    for (size_t i = count_slices_before(histories, call->thread, call->range.from_ns); i < end;
         i++) {
        const struct profile_slice *slice = &histories->slices.items[i];
        if ((profile->events.items[slice->event].time == TIME_BLOCKED) != (kind == CAUSE_BLOCKED))
            continue;
        add_slice(&tree, slice);
        weight += slice->weight;
        samples++;
    }
    const uint64_t unseen =
        kind == CAUSE_RAN ? unseen_ns(ns, samples, profile->probes.sample_interval_ns) : 0;
    if (unseen)
        vec_push(&call->causes, (struct call_cause){.kind = CAUSE_UNSEEN, .ns = unseen});
    ns -= unseen;
    /* Samples only share out the time that it ran, but each wait was timed. */
    choose_causes(call, &tree, kind, ns, kind == CAUSE_BLOCKED ? MAX_OF(weight, ns) : weight);
}

static int compare_causes(const void *left, const void *right)
{
    const struct call_cause *a = left;
    const struct call_cause *b = right;
    return COMPARE(b->ns, a->ns) ?: COMPARE(a->kind, b->kind) ?: COMPARE(b->frames.count, a->frames.count);
}

void slow_call_explain(struct slow_call *call, const struct thread_histories *histories)
{
    explain_part(call, histories, CAUSE_RAN, call->duration_ns - call->blocked_ns);
    explain_part(call, histories, CAUSE_BLOCKED, call->blocked_ns);
    vec_sort(&call->causes, compare_causes);
}
