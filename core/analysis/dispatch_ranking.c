#include "core/analysis/dispatch_ranking.h"

static int compare_targets(const void *left, const void *right)
{
    const struct dispatch_target *a = left;
    const struct dispatch_target *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name) ?: COMPARE(a->frame, b->frame);
}

static int compare_argument_types(const void *left, const void *right)
{
    const struct argument_types *a = left;
    const struct argument_types *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->types ?: "", b->types ?: "");
}

/* By all that is beneath them, the sites on the way from main() would always come first. */
static int compare_sites(const void *left, const void *right)
{
    const struct dispatch_site *a = left;
    const struct dispatch_site *b = right;
    return COMPARE(a->is_internal, b->is_internal) ?: COMPARE(b->burden, a->burden) ?: COMPARE(b->own_cost, a->own_cost) ?: COMPARE(b->weight, a->weight) ?: COMPARE(a->frame, b->frame);
}

static int compare_copies(const void *left, const void *right)
{
    const struct site_copy *a = left;
    const struct site_copy *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->frame, b->frame);
}

static int compare_pairs(const void *left, const void *right)
{
    const struct handler_pair *a = left;
    const struct handler_pair *b = right;
    return COMPARE(b->count, a->count) ?: strcmp(a->first, b->first) ?: strcmp(a->second, b->second);
}

static int compare_interpreters(const void *left, const void *right)
{
    const struct interpreter *a = left;
    const struct interpreter *b = right;
    return COMPARE(a->is_internal, b->is_internal) ?: COMPARE(b->burden, a->burden) ?: COMPARE(a->function, b->function);
}

static void sum_site(struct dispatch_site *site, bool weighs_cost)
{
    size_t kept = 0;
    vec_foreach (target, &site->targets) {
        target->weight = weighs_cost ? target->cost : target->weight;
        site->weight += target->weight;
        site->cost += target->cost;
        site->entry_cost += target->entry_cost;
        site->mispredicted += target->mispredicted;
        vec_sort(&target->argument_types, compare_argument_types);
        if (target->weight)
            site->targets.items[kept++] = *target;
    }
    site->targets.count = kept;
    vec_sort(&site->targets, compare_targets);
    vec_sort(&site->copies, compare_copies);
    site->frame = site->copies.items[0].frame;
    site->outer_function = site->copies.items[0].outer_function;
    /* Generated code and position-independent code call known functions through registers. */
    site->is_linkage |= site->is_constant && kept <= 1;
}

static double branch_burden(const struct dispatch_model *model, uint64_t count, uint64_t misses)
{
    return model->per_instruction *
           ((double)count * BRANCH_COST + (double)misses * MISPREDICTION_COST);
}

static void rank_sites(struct dispatch_report *report, struct dispatch_options options)
{
    const struct dispatch_model *model = &report->model;
    const bool is_sampled = report->evidence == EVIDENCE_CALL_STACKS;
    size_t kept = 0;
    vec_foreach (site, &report->sites) {
        site->burden =
            model->per_cost * (double)(site->lookup + (is_sampled ? site->entry_cost : 0)) +
            branch_burden(model, site->weight,
                          likely_misses(site->mispredicted, site->changes, site->history_misses));
        const bool is_hidden = site->is_linkage && !options.shows_linkage;
        const bool is_foreign = site->is_internal && options.frames == FRAMES_LANGUAGE;
        report->hidden_linkage_count += is_hidden && !is_foreign;
        if (is_hidden || is_foreign || (site->weight == 0 && !site->through))
            dispatch_site_free(site);
        else
            report->sites.items[kept++] = *site;
    }
    report->sites.count = kept;
    vec_sort(&report->sites, compare_sites);
}

static void rank_interpreters(struct dispatch_report *report, struct dispatch_options options)
{
    size_t kept = 0;
    vec_foreach (interpreter, &report->interpreters) {
        interpreter->burden =
            branch_burden(&report->model, interpreter->weight,
                          likely_misses(interpreter->mispredicted, interpreter->changes,
                                        interpreter->history_misses));
        vec_sort(&interpreter->handlers, compare_targets);
        vec_sort(&interpreter->pairs, compare_pairs);
        if (interpreter->weight &&
            !(interpreter->is_internal && options.frames == FRAMES_LANGUAGE)) {
            report->interpreters.items[kept++] = *interpreter;
            continue;
        }
        vec_free(&interpreter->handlers);
        vec_free(&interpreter->pairs);
    }
    report->interpreters.count = kept;
    vec_sort(&report->interpreters, compare_interpreters);
}

void dispatch_report_rank(struct dispatch_report *report, const struct profile *profile,
                          uint32_t event, const struct run_weights *run,
                          struct dispatch_options options)
{
    uint64_t dispatches = 0, misses = 0;
    vec_foreach (site, &report->sites) {
        sum_site(site, report->evidence == EVIDENCE_CALL_STACKS);
        dispatches += site->weight;
        misses += likely_misses(site->mispredicted, site->changes, site->history_misses);
    }
    report->model = dispatch_model_of(profile, event, run, report->evidence, dispatches, misses);
    rank_sites(report, options);
    rank_interpreters(report, options);
}
