/* The hits that a query asks about, and the exact branch counts that they give. */
#include "symbolize/evidence/probes/methods.h"
#include "symbolize/runtimes/runtime.h"

struct dispatch_counter {
    const struct probe_reader *reader;
    const struct draft *draft;
    struct method_targets methods;
    struct hash_index branch_index;
    struct id_map last_targets; /* by site and thread */
};

void probes_want(void *state, struct draft *draft)
{
    const struct probe_reader *reader = state;
    /* It tells what ran within a slow call. */
    draft->wants_timeline |= reader->log.calls.count > 0;
    vec_foreach (raw, &reader->hits) {
        if (draft_holds(draft, raw->hit.time)) {
            draft_want_stack(draft, raw->stack);
            draft_want_stack(draft, raw->target);
        }
    }
}

static struct profile_branch *find_branch(struct dispatch_counter *counter,
                                          struct profile_branch branch)
{
    profile_branches *branches = &counter->draft->profile->branches;
    struct hash_probe probe = {
        hash_combine(id_pair(branch.site, branch.target), id_pair(branch.thread, branch.labels))};
    for (uint32_t id; (id = hash_index_next(&counter->branch_index, &probe)) != NO_ID;) {
        struct profile_branch *known = &branches->items[id];
        if (known->site == branch.site && known->target == branch.target &&
            known->thread == branch.thread && known->labels == branch.labels)
            return known;
    }
    hash_index_add(&counter->branch_index, &probe, (uint32_t)branches->count);
    vec_push(branches, branch);
    return vec_last(branches);
}

static uint32_t labels_of(struct profile *profile, const struct raw_hit *raw)
{
    if (!raw->has_arguments)
        return NO_LABELS;
    return labels_add(
        &profile->labels, NO_LABELS, string_pool_intern(profile->strings, ARGUMENT_TYPES_LABEL),
        raw->argument_types ?: string_pool_intern(profile->strings, UNKNOWN_ARGUMENT_TYPES));
}

static void count_dispatch(struct dispatch_counter *counter, const struct raw_hit *raw,
                           const struct probe *probe)
{
    const struct draft *draft = counter->draft;
    const uint32_t target = method_target_of(&counter->methods, raw);
    struct profile_branch *branch =
        find_branch(counter, (struct profile_branch){.site = draft_stack(draft, raw->stack),
                                                     .target = target,
                                                     .labels = labels_of(draft->profile, raw),
                                                     .thread = raw->hit.thread,
                                                     .stays_in_frame = raw->stays_in_frame});
    /* A dispatcher's branch stands for the site that called it. */
    const bool is_through =
        !raw->stays_in_frame && function_is_dispatcher(&draft->query->roles, probe->name);
    const struct stack_node *nodes = draft->evidence->raw_stacks.nodes.items;
    const struct stack_node site = nodes[raw->stack.id];
    const uint64_t key =
        hash_combine(id_pair(site.item, is_through ? nodes[site.caller].item : 0), branch->thread);
    const uint32_t last_target = id_map_get(&counter->last_targets, key);
    /* Places in the code count up from zero, and methods that share their code count down. */
    const uint32_t seen = target == draft_stack(draft, raw->target) ? raw->target.id : ~target;
    id_map_put(&counter->last_targets, key, seen);
    branch->count++;
    branch->changes += last_target != NO_ID && last_target != seen;
}

void probes_add(void *reader, struct draft *draft)
{
    struct dispatch_counter counter = {
        .reader = reader, .draft = draft, .methods = {.reader = reader, .draft = draft}};
    struct probe_log *log = &draft->profile->probes;
    *log = counter.reader->log;
    draft->profile->has_probed_branches = probe_log_has(log, PROBE_DISPATCH);
    vec_foreach (raw, &counter.reader->hits) {
        if (!draft_holds(draft, raw->hit.time))
            continue;
        vec_push(&log->hits, raw->hit);
        vec_last(&log->hits)->stack = draft_stack(draft, raw->stack);
        log->lost_stacks += counter.reader->definitions.takes_backtraces && !raw->has_backtrace;
        const struct probe *probe = &log->probes.items[raw->hit.probe];
        if (probe->kind == PROBE_DISPATCH && (draft->query->details & DETAIL_SITES))
            count_dispatch(&counter, raw, probe);
    }
    method_targets_free(&counter.methods);
    hash_index_free(&counter.branch_index);
    id_map_free(&counter.last_targets);
}
