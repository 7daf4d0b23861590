#include "core/analysis/dispatch_model.h"

enum {
    INSTRUCTIONS_PER_TAKEN_BRANCH = 8
};

static double inverse(double value)
{
    return value > 0 ? 1 / value : 0;
}

struct dispatch_model dispatch_model_of(const struct profile *profile, uint32_t event,
                                        const struct run_weights *run,
                                        enum dispatch_evidence evidence, uint64_t dispatches,
                                        uint64_t misses)
{
    const struct profile_totals totals = run->totals;
    const struct sampled_branches *sampled = &profile->sampled_branches;
    struct dispatch_model model = {.per_cost = inverse((double)totals.weight),
                                   .sample_cost =
                                       (double)totals.weight * inverse((double)totals.samples),
                                   .is_of_whole_run = evidence != EVIDENCE_PROBES};
    model.steady_share =
        1 - model.per_cost * (double)(run->work.of[WORK_COMPILE] + run->work.of[WORK_LOADING]);
    if (evidence == EVIDENCE_CALL_STACKS) {
        model.is_of_whole_run = event_measures_work(&profile->events.items[event]);
    } else if (evidence == EVIDENCE_BRANCH_STACKS) {
        model.per_instruction = inverse((double)sampled->count * INSTRUCTIONS_PER_TAKEN_BRANCH +
                                        (double)sampled->mispredicted * MISPREDICTION_COST);
    } else if (evidence == EVIDENCE_PROBES) {
        model.per_instruction = inverse((double)dispatches * BRANCH_COST);
        model.per_cost = 0;
    } else {
        const double instructions =
            (double)(profile->events.items[event].unit == UNIT_COUNT ? totals.weight
                                                                     : profile->trace.instructions);
        model.per_instruction = inverse(instructions + (double)misses * MISPREDICTION_COST);
        model.per_cost *= instructions * model.per_instruction;
    }
    return model;
}
