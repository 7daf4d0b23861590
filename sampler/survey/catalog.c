#include "sampler/survey/catalog.h"

#include "sampler/events/names.h"
#include "sampler/events/parse.h"
#include "sampler/events/tracepoints.h"

#include <fnmatch.h>

struct survey {
    struct catalog *catalog;
    struct pmu_table pmus;
    struct event_support of_thread;
    struct event_support of_machine;
    bool may_count_machine;
    const char *glob;
};

static enum count_state try_event(struct survey *survey, const struct catalog_entry *entry)
{
    if (entry->is_system_wide && !survey->may_count_machine)
        return COUNT_NOT_PERMITTED;
    if (text_equal(entry->source, "tracepoint"))
        return survey->of_thread.may_see_kernel ? COUNT_OK : COUNT_NOT_PERMITTED;
    CLEANUP(event_list_free) event_list events = {0};
    struct error error;
    if (!event_list_parse(&events, &survey->pmus, entry->name, &error))
        return COUNT_NOT_SUPPORTED;
    const struct event_support *support =
        entry->is_system_wide ? &survey->of_machine : &survey->of_thread;
    enum count_state state = COUNT_OK;
    vec_foreach (event, &events)
        if (state == COUNT_OK && !count_event_settle(support, event, &state, &error))
            return COUNT_NOT_PERMITTED;
    return state;
}

static void add_entry(struct survey *survey, struct catalog_entry entry)
{
    if (fnmatch(survey->glob, entry.name, FNM_CASEFOLD) != 0 &&
        fnmatch(survey->glob, entry.source, FNM_CASEFOLD) != 0)
        return;
    struct string_pool *strings = &survey->catalog->strings;
    entry.name = string_pool_intern(strings, entry.name);
    entry.source = string_pool_intern(strings, entry.source);
    entry.detail = string_pool_intern(strings, entry.detail);
    entry.state = try_event(survey, &entry);
    vec_push(&survey->catalog->entries, entry);
}

static void add_generic(struct survey *survey, uint32_t type, const char *source)
{
    named_events events = generic_event_list(&survey->catalog->strings);
    vec_foreach (event, &events) {
        struct perf_event_attr attr = {0};
        if (generic_event_encode(event->name, &attr) && attr.type == type &&
            !text_equal(event->name, "dummy"))
            add_entry(survey, (struct catalog_entry){
                                  .name = event->name, .source = source, .detail = event->detail});
    }
    vec_free(&events);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void add_aliases(struct survey *survey, const struct pmu *pmu)
{
    AUTO_FREE char *socket_cpus = pmu_read_socket_cpus(&survey->pmus, pmu);
    string_vec aliases = pmu_list_folder(&survey->pmus, pmu, "events");
    vec_sort(&aliases, compare_names);
    vec_foreach (alias, &aliases) {
        AUTO_FREE char *terms = pmu_read_alias(&survey->pmus, pmu, *alias);
        AUTO_FREE char *name = xasprintf("%s/%s/", pmu->name, *alias);
        if (terms)
            add_entry(survey, (struct catalog_entry){.name = name,
                                                     .source = pmu->name,
                                                     .detail = terms,
                                                     .is_system_wide = socket_cpus != NULL});
    }
    vec_free(&aliases);
}

static void add_model_events(struct survey *survey)
{
    named_events events = libpfm_list(&survey->catalog->strings);
    vec_foreach (event, &events)
        add_entry(survey, (struct catalog_entry){
                              .name = event->name, .source = "libpfm4", .detail = event->detail});
    vec_free(&events);
}

static void add_tracepoints(struct survey *survey)
{
    string_vec names = {0};
    tracepoints_match(survey->pmus.kernel, "*", &survey->catalog->strings, &names,
                      &survey->catalog->why_no_tracepoints);
    vec_foreach (name, &names)
        add_entry(survey, (struct catalog_entry){.name = *name, .source = "tracepoint"});
    vec_free(&names);
}

bool catalog_read(struct catalog *catalog, struct kernel *kernel, const char *pattern,
                  struct error *error)
{
    struct survey survey = {.catalog = catalog,
                            .glob = string_pool_printf(&catalog->strings, "*%s*", pattern ?: "")};
    pmu_table_read(&survey.pmus, kernel);
    survey.may_count_machine = event_support_probe(&survey.of_machine, &survey.pmus, true, error);
    const bool may_count = event_support_probe(&survey.of_thread, &survey.pmus, false, error);
    if (may_count) {
        add_generic(&survey, PERF_TYPE_HARDWARE, "hardware");
        add_generic(&survey, PERF_TYPE_HW_CACHE, "cache");
        add_generic(&survey, PERF_TYPE_SOFTWARE, "software");
        vec_foreach (pmu, &survey.pmus.pmus)
            add_aliases(&survey, pmu);
        /* libpfm4 goes by the CPU's model, which a virtual machine shows even without counters. */
        if (survey.pmus.core_count)
            add_model_events(&survey);
        add_tracepoints(&survey);
    }
    pmu_table_free(&survey.pmus);
    return may_count;
}

void catalog_free(struct catalog *catalog)
{
    vec_free(&catalog->entries);
    string_pool_free(&catalog->strings);
}
