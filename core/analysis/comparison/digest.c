#include "core/analysis/comparison/digest.h"

static void leave_out(struct left_out *others, bool is_real)
{
    others->count++;
    others->real_count += is_real;
}

static bool site_has_changed(const struct compared_site *site)
{
    return site->weight.old != site->weight.new ||
           (site->targets.count &&
            site->targets.items[0].weight.old != site->targets.items[0].weight.new) ||
           change_is_real(misses_change(site->misses));
}

static bool site_change_is_real(const struct compared_site *site)
{
    return change_is_real(site->weight) ||
           (site->targets.count && change_is_real(site->targets.items[0].weight)) ||
           change_is_real(misses_change(site->misses));
}

struct comparison_digest comparison_digest_of(const struct comparison *comparison,
                                              size_t function_limit, size_t site_limit)
{
    struct comparison_digest digest = {0};
    vec_foreach (row, &comparison->functions) {
        if (row->self.old == row->self.new &&
            (function_limit != SIZE_MAX || row->total.old == row->total.new))
            continue;
        if (digest.functions.count < function_limit)
            vec_push(&digest.functions, row);
        else
            leave_out(&digest.other_functions, change_is_real(row->self));
    }
    vec_foreach (site, &comparison->sites) {
        if (!site_has_changed(site))
            continue;
        const bool is_internal = (site->sites[SIDE_NEW] ?: site->sites[SIDE_OLD])->is_internal;
        if (is_internal ? site_limit == SIZE_MAX : digest.sites.count < site_limit)
            vec_push(&digest.sites, site);
        else
            leave_out(&digest.other_sites, site_change_is_real(site));
    }
    return digest;
}

void comparison_digest_free(struct comparison_digest *digest)
{
    vec_free(&digest->functions);
    vec_free(&digest->sites);
}

static void judge(const struct comparison *comparison, const char *function, struct change change,
                  double percent, regressions *found)
{
    if (change_is_real(change) && change_percent(comparison, change) > percent)
        vec_push(found, (struct regression){function, change_percent(comparison, change)});
}

regressions comparison_regressions(const struct comparison *comparison, double percent)
{
    regressions found = {0};
    judge(comparison, NULL, comparison->total, percent, &found);
    vec_foreach (row, &comparison->functions)
        judge(comparison, row->function->shown_name, row->self, percent, &found);
    return found;
}
