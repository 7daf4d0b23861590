#include "core/analysis/annotation_digest.h"

#include "core/analysis/call_tree.h"
#include "core/analysis/matching.h"

enum {
    SHORT_LISTING = 60, /* rows that are shown whole */
    HOTTEST_LINES = 8,
    INLINED_MIN_PERCENT = 2,
};

static int compare_by_total(const void *left, const void *right)
{
    const struct cost_row *a = left;
    const struct cost_row *b = right;
    return COMPARE(b->total, a->total) ?: COMPARE(a->frame, b->frame);
}

bool annotations_build(struct annotations *all, const struct selection *selection,
                       const struct dispatch_report *dispatch, const char *pattern, size_t limit,
                       struct error *error)
{
    const struct profile *profile = &selection->profile;
    *all = (struct annotations){0};
    AUTO_FREE bool *matched = xcalloc(profile->functions.count, sizeof *matched);
    if (!profile_match_functions(profile, pattern, matched, error))
        return false;
    cost_rows rows = cost_table_build(profile, selection->event, GROUP_BY_FUNCTION);
    vec_sort(&rows, compare_by_total);
    vec_foreach (row, &rows) {
        const uint32_t function = profile->frames.items[row->frame].function;
        if (!matched[function] || all->match_count++ >= limit)
            continue;
        vec_resize(&all->functions, all->functions.count + 1);
        annotation_build(vec_last(&all->functions), profile, selection->event, function, dispatch);
    }
    vec_free(&rows);
    return all->match_count || error_set(error, ERROR_UNSUPPORTED,
                                         "no sample that passes the filters is in '%s'", pattern);
}

void annotations_free(struct annotations *all)
{
    vec_foreach (annotation, &all->functions)
        annotation_free(annotation);
    vec_free(&all->functions);
}

static int compare_by_self(const void *left, const void *right)
{
    const struct annotated_line *a = left;
    const struct annotated_line *b = right;
    return COMPARE(b->cost.self, a->cost.self) ?: COMPARE(b->cost.total, a->cost.total) ?: COMPARE(a->line, b->line);
}

static void choose_hottest_lines(struct annotation_digest *digest,
                                 const struct annotation *annotation)
{
    vec_foreach (line, &annotation->lines)
        if (line->cost.self)
            vec_push(&digest->hottest_lines, *line);
    vec_sort(&digest->hottest_lines, compare_by_self);
    digest->hottest_lines.count =
        digest->hottest_lines.count > 2 * HOTTEST_LINES ? HOTTEST_LINES : 0;
}

static bool is_notable(const struct annotation *annotation, struct code_cost cost,
                       struct annotation_limits limits)
{
    return cost.total && percent_of(cost.total, annotation->cost.total) >= limits.min_percent;
}

static enum line_choice *choose_lines(const struct annotation *annotation,
                                      struct annotation_limits limits)
{
    const struct annotated_line *lines = annotation->lines.items;
    const size_t count = annotation->lines.count;
    enum line_choice *choices = xcalloc(count, sizeof *choices);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && lines[end].file == lines[first].file)
            end++;
        const bool is_short = lines[end - 1].line - lines[first].line < SHORT_LISTING;
        for (size_t i = first; i < end; i++)
            choices[i] = limits.shows_all || (is_short && limits.min_percent == 0)
                             ? LINE_OF_WHOLE_FILE
                         : is_notable(annotation, lines[i].cost, limits) ? LINE_WITH_CONTEXT
                                                                         : LINE_LEFT_OUT;
    }
    return choices;
}

static bool *choose_instructions(const struct annotation *annotation,
                                 struct annotation_limits limits)
{
    const struct annotated_instruction *all = annotation->instructions.items;
    const size_t count = annotation->instructions.count;
    bool *is_shown = xcalloc(count, sizeof *is_shown);
    const bool is_whole = limits.shows_all || (count <= SHORT_LISTING && limits.min_percent == 0);
    for (size_t i = 0; i < count; i++) {
        const bool has_targets = all[i].site && limits.min_percent == 0;
        if (!is_whole && !has_targets && !is_notable(annotation, all[i].cost, limits))
            continue;
        for (size_t near = i - MIN_OF(i, ANNOTATION_CONTEXT);
             near <= i + ANNOTATION_CONTEXT && near < count; near++)
            is_shown[near] |= all[near].piece == all[i].piece;
    }
    return is_shown;
}

/* Templates inline dozens of small functions at one line, so the slight ones are left out. */
static bool *choose_inlined_lines(const struct annotation *annotation,
                                  struct annotation_limits limits)
{
    limits.min_percent = limits.shows_all ? 0 : MAX_OF(limits.min_percent, INLINED_MIN_PERCENT);
    bool *is_shown = xcalloc(annotation->inlined_lines.count, sizeof *is_shown);
    for (size_t i = 0; i < annotation->inlined_lines.count; i++)
        is_shown[i] = is_notable(annotation, annotation->inlined_lines.items[i].cost, limits);
    return is_shown;
}

struct annotation_digest annotation_digest_of(const struct annotation *annotation,
                                              struct annotation_limits limits)
{
    struct annotation_digest digest = {.lines = choose_lines(annotation, limits),
                                       .shows_instruction = choose_instructions(annotation, limits),
                                       .shows_inlined_line =
                                           choose_inlined_lines(annotation, limits)};
    choose_hottest_lines(&digest, annotation);
    return digest;
}

void annotation_digest_free(struct annotation_digest *digest)
{
    vec_free(&digest->hottest_lines);
    free(digest->lines);
    free(digest->shows_instruction);
    free(digest->shows_inlined_line);
}
