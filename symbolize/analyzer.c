#include "symbolize/analyzer.h"

#include "core/base/text.h"
#include "core/profile/shown_names.h"
#include "symbolize/evidence/events.h"
#include "symbolize/evidence/reading.h"
#include "symbolize/evidence/trace/source.h"
#include "symbolize/flow/describe.h"
#include "symbolize/interpreters/interpreters.h"
#include "symbolize/listing.h"
#include "symbolize/names/name_cache.h"
#include "symbolize/runtimes/roles.h"
#include "symbolize/runtimes/runtime.h"
#include "symbolize/runtimes/wrappers.h"

#include <inttypes.h>

struct kept_profile {
    char *key;
    struct profile profile;
};

struct analyzer {
    struct thread_pool *threads;
    struct evidence evidence;
    open_sources sources;
    struct name_cache names;
    struct interpreter_cache interpreters;
    VEC(struct kept_profile *) profiles;
};

struct analyzer *analyzer_open(struct perf_file *file, struct analyzer_options options,
                               struct notices *notices)
{
    struct analyzer *analyzer = xcalloc(1, sizeof *analyzer);
    struct evidence *evidence = &analyzer->evidence;
    analyzer->threads = thread_pool_create(options.jobs);
    evidence_init(evidence, file, options, analyzer->threads, notices);
    analyzer->names = (struct name_cache){
        .locations = &evidence->locations, .options = options, .threads = analyzer->threads};
    analyzer->sources = sources_open(evidence);
    evidence_read(evidence, &analyzer->sources);
    evidence->locations.unwinding_is_over = true;
    return analyzer;
}

static void kept_profile_destroy(struct kept_profile *kept)
{
    profile_free(&kept->profile);
    free(kept->key);
    free(kept);
}

void analyzer_keep_only(struct analyzer *analyzer, const struct profile *const *needed,
                        size_t count)
{
    size_t remaining = 0;
    vec_foreach (kept, &analyzer->profiles) {
        bool is_needed = false;
        for (size_t i = 0; i < count; i++)
            is_needed |= needed[i] == &(*kept)->profile;
        if (is_needed)
            analyzer->profiles.items[remaining++] = *kept;
        else
            kept_profile_destroy(*kept);
    }
    analyzer->profiles.count = remaining;
}

void analyzer_close(struct analyzer *analyzer)
{
    if (!analyzer)
        return;
    analyzer_keep_only(analyzer, NULL, 0);
    vec_free(&analyzer->profiles);
    name_cache_free(&analyzer->names);
    interpreter_cache_free(&analyzer->interpreters);
    sources_close(&analyzer->sources);
    evidence_free(&analyzer->evidence);
    thread_pool_destroy(analyzer->threads);
    free(analyzer);
}

static void gather_and_name(struct analyzer *analyzer, struct draft *draft)
{
    vec_foreach (source, &analyzer->sources)
        source->kind->want(source->state, draft);
    draft_close_wants(draft);
    if (!analysis_is_cancelled(&analyzer->evidence.options))
        name_cache_fill(&analyzer->names, draft->wanted_locations.items,
                        analyzer->evidence.notices);
}

void analyzer_prepare(struct analyzer *analyzer, const struct query *query)
{
    CLEANUP(draft_free) struct draft draft = {.evidence = &analyzer->evidence, .query = query};
    gather_and_name(analyzer, &draft);
}

static void describe_recording(const struct evidence *evidence, struct profile *profile)
{
    profile->workers = evidence->threads;
    profile->threads = evidence->machine.threads;
    vec_detach(&profile->threads);
    profile->target = target_describe(&evidence->file->metadata, profile->strings);
    profile->duration_ns = evidence->duration_ns;
    profile->is_known_dispatcher = function_is_known_dispatcher;
    profile->dispatch_role_of = runtime_dispatch_role;
    memcpy(profile->scripts, evidence->machine.scripts.evidence, sizeof profile->scripts);
    profile->lost = evidence->lost;
    profile->throttled = evidence->throttled;
}

/* Wrappers are folded meanwhile, unless a listing is still to add stacks. */
static void complete_frames(struct analyzer *analyzer, struct draft *draft)
{
    struct profile *profile = draft->profile;
    struct wrapper_fold fold;
    if (!draft->query->listed)
        wrapper_fold_begin(&fold, profile);
    if (draft->query->details & DETAIL_SITES)
        interpreters_describe(&analyzer->interpreters, draft);
    profile_choose_shown_names(profile);
    if (draft->query->listed) {
        /* Its pattern may be a shown name, and it adds functions. */
        list_functions(draft);
        wrapper_fold_begin(&fold, profile);
        profile_choose_shown_names(profile);
    }
    profile_assign_roles(profile);
    wrapper_fold_finish(&fold);
}

static void build_profile(struct analyzer *analyzer, const struct query *query,
                          struct profile *profile)
{
    struct evidence *evidence = &analyzer->evidence;
    CLEANUP(draft_free)
    struct draft draft = {.evidence = evidence, .query = query, .profile = profile};
    gather_and_name(analyzer, &draft);
    if (analysis_is_cancelled(&analyzer->evidence.options))
        return;

    profile_init(profile, &evidence->machine.strings);
    profile->keeps_timeline = (query->details & DETAIL_TIMELINE) || draft.wants_timeline;
    describe_recording(evidence, profile);
    draft.event_of = events_describe(&evidence->file->metadata, profile);
    draft.frames_of = name_cache_add_frames(&analyzer->names, draft.wanted_locations.items,
                                            query->details, profile);
    draft_add_stacks(&draft);
    vec_foreach (source, &analyzer->sources)
        source->kind->add(source->state, &draft);
    if (query->counts_flow)
        flow_describe(&draft);
    complete_frames(analyzer, &draft);
    vec_foreach (source, &analyzer->sources)
        if (source->kind->derive)
            source->kind->derive(source->state, profile);
}

/* All of a query that a profile depends on; the rest only selects from it. */
static char *profile_key(const struct query *query)
{
    AUTO_BUFFER byte_buffer key = {0};
    buffer_printf(&key, "%x %d %d %" PRIu64 " %" PRIu64 " ", query->details, query->omits_trace,
                  query_weighs_time(query), query->time.from_ns, time_range_end(query->time));
    function_roles_append_key(&query->roles, &key);
    buffer_append_text(&key, query->counts_flow ? "f" : "");
    vec_foreach (glob, &query->flow_modules)
        buffer_printf(&key, "m%zu:%s", strlen(*glob), *glob);
    if (query->listed)
        buffer_printf(&key, "l%s", query->listed);
    return xstrdup(buffer_text(&key));
}

const struct profile *analyzer_profile(struct analyzer *analyzer, const struct query *query)
{
    AUTO_FREE char *key = profile_key(query);
    vec_foreach (kept, &analyzer->profiles)
        if (text_equal((*kept)->key, key))
            return &(*kept)->profile;
    struct kept_profile *kept = xcalloc(1, sizeof *kept);
    kept->key = xstrdup(key);
    build_profile(analyzer, query, &kept->profile);
    if (analysis_is_cancelled(&analyzer->evidence.options)) {
        kept_profile_destroy(kept);
        return NULL;
    }
    vec_push(&analyzer->profiles, kept);
    return &kept->profile;
}

bool analyzer_select(struct analyzer *analyzer, const struct query *query,
                     struct selection *selection, struct error *error)
{
    const struct profile *whole = analyzer_profile(analyzer, query);
    *selection = (struct selection){0};
    if (!whole)
        return error_set(error, ERROR_UNSUPPORTED, "cancelled");
    if (whole->events.count == 0)
        return error_set(error, ERROR_FORMAT,
                         "cannot read %s: it ends before it describes any event",
                         analyzer->evidence.file->name);
    return selection_make(selection, whole, query, analyzer->evidence.notices, error);
}

void analyzer_shrink(struct analyzer *analyzer)
{
    vec_foreach (source, &analyzer->sources)
        if (source->kind->shrink)
            source->kind->shrink(source->state);
}

void analyzer_retire(struct analyzer *analyzer)
{
    analyzer_shrink(analyzer);
    name_cache_free(&analyzer->names);
    analyzer->names = (struct name_cache){0};
    interpreter_cache_free(&analyzer->interpreters);
    analyzer->interpreters = (struct interpreter_cache){0};
    module_list *modules = &analyzer->evidence.machine.modules;
    vec_foreach (module, modules)
        module_destroy(*module);
    modules->count = 0;
}

uint64_t analyzer_origin_time(const struct analyzer *analyzer)
{
    return analyzer->evidence.origin_ns;
}

const struct activity *analyzer_trace_activity(const struct analyzer *analyzer)
{
    return trace_source_activity(sources_find(&analyzer->sources, &trace_source));
}

bool analyzer_visit_branches(struct analyzer *analyzer, struct branch_visitor visitor)
{
    return trace_source_visit(sources_find(&analyzer->sources, &trace_source), visitor);
}

void analyzer_visit_branch_stacks(const struct analyzer *analyzer,
                                  struct branch_stack_visitor visitor)
{
    branch_log_visit(sources_find(&analyzer->sources, &branch_log_source), visitor);
}

const timed_mappings *analyzer_code_mappings(const struct analyzer *analyzer)
{
    return branch_log_mappings(sources_find(&analyzer->sources, &branch_log_source));
}

struct machine *analyzer_machine(struct analyzer *analyzer)
{
    return &analyzer->evidence.machine;
}
