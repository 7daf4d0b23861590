#include "core/analysis/dispatch_report.h"

enum {
    MAX_POLYMORPHIC_TARGETS = 4
};

void dispatch_site_free(struct dispatch_site *site)
{
    vec_free(&site->copies);
    vec_foreach (target, &site->targets)
        vec_free(&target->argument_types);
    vec_free(&site->targets);
}

void interpreter_free(struct interpreter *interpreter)
{
    vec_free(&interpreter->handlers);
    vec_free(&interpreter->pairs);
}

void dispatch_report_free(struct dispatch_report *report)
{
    vec_foreach (site, &report->sites)
        dispatch_site_free(site);
    vec_foreach (interpreter, &report->interpreters)
        interpreter_free(interpreter);
    vec_free(&report->sites);
    vec_free(&report->interpreters);
    string_pool_free(&report->names);
}

bool dispatch_site_has_shared_target(const struct dispatch_site *site)
{
    vec_foreach (target, &site->targets)
        if (target->stands_for)
            return true;
    return false;
}

const char *dispatch_site_shape(const struct dispatch_site *site)
{
    if (site->targets.count > MAX_POLYMORPHIC_TARGETS)
        return "megamorphic";
    if (site->targets.count == 0 || dispatch_site_has_shared_target(site))
        return "unknown";
    return site->targets.count == 1 ? "monomorphic" : "polymorphic";
}

const char *dispatch_evidence_name(enum dispatch_evidence evidence)
{
    static const char *const names[] = {[EVIDENCE_CALL_STACKS] = "call-stacks",
                                        [EVIDENCE_BRANCH_STACKS] = "branch-stacks",
                                        [EVIDENCE_PROBES] = "probes",
                                        [EVIDENCE_TRACE] = "trace"};
    return names[evidence];
}
