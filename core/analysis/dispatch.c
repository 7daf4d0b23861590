#include "core/analysis/dispatch.h"

#include "core/analysis/dispatch_branches.h"
#include "core/analysis/dispatch_calls.h"
#include "core/analysis/dispatch_costs.h"
#include "core/analysis/dispatch_ranking.h"

/* The passes over all stacks that need no routes, and so can run beside those that do. */
struct groundwork {
    struct dispatch_tally *tally;
    struct stack_weights weights;
    struct run_weights run;
};

static enum dispatch_evidence best_evidence(const struct profile *profile, uint32_t event)
{
    if (profile->events.items[event].stacks == STACKS_TRACED)
        return EVIDENCE_TRACE;
    if (profile->has_probed_branches)
        return EVIDENCE_PROBES;
    return profile->sampled_branches.count ? EVIDENCE_BRANCH_STACKS : EVIDENCE_CALL_STACKS;
}

static void find_places(void *context)
{
    struct dispatch_tally *tally = context;
    dispatch_places_init(&tally->places, tally->profile);
    tally->is_thread_start = profile_mark_thread_starts(tally->profile);
}

static void weigh(void *context)
{
    struct groundwork *groundwork = context;
    const struct dispatch_tally *tally = groundwork->tally;
    groundwork->weights = stack_weights_of(tally->profile, tally->event,
                                           tally->options.ignores_pauses ? &tally->places : NULL);
    groundwork->run =
        (struct run_weights){profile_event_totals(tally->profile, tally->event),
                             work_weights_of(tally->profile, tally->event, tally->places.work)};
}

void dispatch_report_build(struct dispatch_report *report, const struct profile *profile,
                           uint32_t event, struct dispatch_options options)
{
    *report = (struct dispatch_report){.evidence = best_evidence(profile, event)};
    CLEANUP(dispatch_tally_free)
    struct dispatch_tally tally = {.report = report,
                                   .profile = profile,
                                   .event = event,
                                   .options = options,
                                   .has_measured_costs = report->evidence == EVIDENCE_TRACE &&
                                                         profile->trace.measures_targets};
    struct pool_task task;
    task_start(profile->workers, &task, find_places, &tally);
    dispatch_routes_init(&tally.routes, profile, options.roles);
    task_finish(&task);

    struct groundwork groundwork = {.tally = &tally};
    task_start(profile->workers, &task, weigh, &groundwork);
    dispatch_places_take_routes(&tally.places, &tally.routes);
    dispatch_tally_note_linkers(&tally);
    tally.call_numbers = dispatch_calls_number(&tally.routes);
    tally_add_branches(&tally);
    task_finish(&task);

    tally_add_costs(&tally, groundwork.weights);
    stack_weights_free(&groundwork.weights);
    dispatch_report_rank(report, profile, event, &groundwork.run, options);
}
