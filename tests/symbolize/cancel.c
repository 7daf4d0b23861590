/* An analyzer that is told to give up a query. */
#include "symbolize/analyzer.h"
#include "tests/symbolize/evidence/trace/traced.h"

static _Atomic bool is_cancelled;
static bool cancels;
static uint64_t segments_begun;

static void note_progress(const char *activity, uint64_t done, uint64_t total)
{
    (void)activity, (void)total;
    segments_begun = done;
    is_cancelled = cancels && done >= 2;
}

Test(cancel, stops_a_decoding_and_keeps_nothing_of_it)
{
    record_traced(ARCH_HOST, "virtuals.cc", "-static", "200000");
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    cr_assert(perf_file_open(&file, "tracer.data", &notices, &error));
    AUTO_ANALYZER struct analyzer *analyzer =
        analyzer_open(&file,
                      (struct analyzer_options){
                          .jobs = 2, .progress = note_progress, .is_cancelled = &is_cancelled},
                      &notices);
    cancels = true;
    cr_assert_null(analyzer_profile(analyzer, &(struct query){0}));
    cr_assert_eq(segments_begun, 2);

    is_cancelled = cancels = false;
    const struct profile *profile = analyzer_profile(analyzer, &(struct query){0});
    cr_assert_gt(segments_begun, 2);
    cr_assert_eq(profile->trace.instructions,
                 json_u64(json_object_get(report_json(""), "trace"), "instructions"));
}
