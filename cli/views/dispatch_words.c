#include "cli/views/dispatch_words.h"

#include "cli/views/probes.h"
#include "core/base/text.h"

struct dispatch_printer dispatch_printer_of(const struct view *view)
{
    const struct dispatch_report *report = &view->report->dispatch;
    return (struct dispatch_printer){
        .view = view,
        .report = report,
        .digest = &view->report->digest,
        .sources = analysis_sources(view->analysis),
        .is_counted = report->evidence != EVIDENCE_CALL_STACKS,
        .has_predictions = report->evidence == EVIDENCE_BRANCH_STACKS &&
                           view->profile->sampled_branches.has_predictions,
    };
}

static const char *cost_name(const struct dispatch_printer *printer)
{
    const struct view *view = printer->view;
    const struct profile_event *event = view_event(view);
    return event->unit == UNIT_NANOSECONDS ? "time" : event->name;
}

void describe_dispatch_evidence(const struct dispatch_printer *printer, byte_buffer *out)
{
    const struct dispatch_report *report = printer->report;
    const struct sampled_branches *sampled = &printer->view->profile->sampled_branches;
    const bool lacks_some = report->evidence == EVIDENCE_TRACE
                                ? trace_gap_count(&printer->view->profile->trace.gaps)
                                : printer->view->profile->probes.lost_hits;
    if (report->evidence == EVIDENCE_CALL_STACKS)
        buffer_printf(out,
                      "Dispatch from call stacks: %s under each target, not counts. A target that "
                      "tail-calls is seen as its successor, and jumps are not seen; --trace gives "
                      "both exactly.",
                      cost_name(printer));
    else if (report->evidence == EVIDENCE_BRANCH_STACKS)
        buffer_printf(
            out,
            "Dispatch from branch stacks: sampled counts, %s of %s branches. They were sampled on "
            "%s%s.",
            count_text(printer->digest->weight).text, count_text(sampled->count).text,
            printer->view->profile->events.items[sampled->event].name,
            sampled->favours_slow_code
                ? ", and not every so many branches, so slow code gets more than its share"
                : "");
    else
        buffer_printf(out, "Dispatch from %s: %s, %s at %s site%s.",
                      report->evidence == EVIDENCE_TRACE ? "a branch trace" : "probes",
                      lacks_some ? "counts of what was not lost" : "exact counts",
                      count_text(printer->digest->weight).text,
                      count_text(report->sites.count).text, plural(report->sites.count));
    if (report->evidence == EVIDENCE_BRANCH_STACKS && sampled->unknown)
        buffer_printf(out, " The kind of %s is not known, for lack of their code.",
                      count_text(sampled->unknown).text);
    if (100 * report->unread_share >= 1)
        buffer_printf(out,
                      " Sites in generated code are missing: %.0f%% of the run was called from "
                      "code whose bytes are not in the recording.",
                      100 * report->unread_share);
    if (report->evidence == EVIDENCE_PROBES)
        describe_breakpoints(&printer->view->profile->probes, out);
}

static void append_heading(byte_buffer *out, const struct dispatch_printer *printer,
                           const struct dispatch_site *site)
{
    const struct profile *profile = printer->view->profile;
    append_place(out, profile, site->frame, printer->view->width / 3);
    const char *shape = site->is_linkage ? "linkage" : dispatch_site_shape(site);
    shape = text_equal(shape, "unknown") ? "" : shape;
    buffer_printf(out, ": %s%s%s", shape, *shape ? " " : "", site->is_jump ? "jump" : "call");
    if (site->inside) {
        buffer_append_text(out, " inside ");
        append_fitted(out, site->inside, printer->view->width / 4, FIT_FUNCTION);
        const struct profile_frame *branch = &profile->frames.items[site->branch_frame];
        if (branch->file && profile_function_of(profile, site->branch_frame)->language)
            buffer_printf(out, " (%s:%u)", path_base_name(branch->file), branch->line);
    }
    if (site->through) {
        buffer_append_text(out, " through ");
        append_fitted(out, site->through, printer->view->width / 3, FIT_FUNCTION);
    }
    const bool is_inlined = profile->frames.items[site->frame].function != site->outer_function;
    if (is_inlined) {
        buffer_append_text(out, ", inlined in ");
        append_shown_name(out, &profile->functions.items[site->outer_function],
                          printer->view->width / 3);
        if (site->copies.count == 1 && site->copies.items[0].outer_line)
            buffer_printf(out, " on line %u", site->copies.items[0].outer_line);
    }
    if (site->copies.count > 1)
        buffer_printf(out, "%s %zu more", is_inlined ? " and" : ", and inlined in",
                      site->copies.count - 1);
}

static void append_work(byte_buffer *out, const struct dispatch_printer *printer,
                        const struct dispatch_site *site)
{
    const struct {
        const char *title;
        uint64_t cost;
    } parts[] = {{"lookup", site->lookup}, {"compilation", site->compile}, {"GC", site->gc}};
    for (size_t i = 0; i < ARRAY_COUNT(parts); i++)
        if (cost_percent(printer, parts[i].cost) >= 0.05)
            buffer_printf(out, "%s%s %.1f%%",
                          out->count ? ", " : "In the runtime: ", parts[i].title,
                          cost_percent(printer, parts[i].cost));
}

static void append_counts(byte_buffer *out, const struct dispatch_printer *printer,
                          const struct dispatch_site *site)
{
    const bool is_open = dispatch_site_has_shared_target(site);
    if (printer->is_counted)
        buffer_printf(out, "%s time%s, ", count_text(site->weight).text, plural(site->weight));
    if (site->targets.count)
        buffer_printf(out, "%s%s target%s", count_text(site->targets.count).text,
                      is_open ? " or more" : "", plural(site->targets.count + is_open));
    else
        buffer_append_text(out, "No target was seen");
    if (site->targets.count > 1 || printer->has_predictions)
        append_misses(out, printer, site->weight, site->mispredicted,
                      miss_range_of(site->changes, site->history_misses), site->changes);
}

static bool tells_work(const struct dispatch_printer *printer, const struct dispatch_site *site)
{
    return site->through && profile_function_of(printer->view->profile, site->frame)->language;
}

static void append_costs(byte_buffer *out, const struct dispatch_printer *printer,
                         const struct dispatch_site *site)
{
    append_burden(out, printer, site->burden);
    if (printer->digest->has_costs && site->targets.count)
        buffer_printf(out, "%s%.1f%% of %s",
                      out->count ? "; its targets take " : "Its targets take ",
                      cost_percent(printer, site->cost), cost_name(printer));
    if (printer->digest->has_costs && !tells_work(printer, site) &&
        cost_percent(printer, site->overhead - MIN_OF(site->overhead, site->lookup)) >= 0.1)
        buffer_printf(out, "; %.1f%% is beneath the dispatcher",
                      cost_percent(printer, site->overhead));
}

struct site_words site_in_words(const struct dispatch_printer *printer,
                                const struct dispatch_site *site)
{
    struct site_words words = {0};
    append_heading(&words.heading, printer, site);
    append_counts(&words.counts, printer, site);
    append_costs(&words.costs[0], printer, site);
    if (tells_work(printer, site))
        append_work(&words.costs[1], printer, site);
    if (site->cost_is_approximate)
        buffer_append_text(&words.costs[2],
                           "Recursion was folded, so its targets' cost is known only roughly");
    return words;
}

void site_words_free(struct site_words *words)
{
    buffer_free(&words->heading);
    buffer_free(&words->counts);
    for (size_t i = 0; i < ARRAY_COUNT(words->costs); i++)
        buffer_free(&words->costs[i]);
}
