/* The pages about the recording and the browser: the summary, threads, events and keys. */
#include "cli/browser/pages/pages.h"

#include "core/analysis/matching.h"
#include "core/base/text.h"

struct page *summary_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link, (void)error;
    const struct view view = scene_usual_view(scene, VIEW_FUNCTIONS);
    struct page *page = page_create(NULL);
    page_say(page, "%s", view.profile->target ?: scene->analysis.input);
    AUTO_BUFFER byte_buffer text = {0};
    summary_append_paragraphs(&view, &text);
    AUTO_FREE char *paragraphs = xstrdup(buffer_text(&text));
    for (char *rest = paragraphs; *rest;)
        page_say(page, "%s", strsep(&rest, "\n"));
    vec_foreach (notice, &scene->stage->analysis->notices.lines)
        page_say(page, "Notice: %s", *notice);
    return page;
}

static void add_thread_choice(struct page *page, const struct scene *scene, const char *selector,
                              struct thread_row sums, const char *name, int32_t tid, int32_t pid)
{
    const string_vec *chosen = &scene->filters.query.threads;
    const uint32_t row = page_add(
        page, ROOT_ROW, (struct link){.kind = LINK_CHOOSE_THREAD, .thread = selector},
        CELLS(NUMBER(sums.weight), NUMBER(sums.samples), NUMBER(tid), NUMBER(pid), TEXT(name)));
    if (chosen->count == 1 && text_equal(chosen->items[0], selector))
        page->cursor = row;
}

static int compare_threads(const void *left, const void *right)
{
    const struct thread_row *a = left;
    const struct thread_row *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->thread, b->thread);
}

/* Before its threads, a name that several of them share. */
static void add_namesakes(struct page *page, const struct scene *scene, const struct summary *all)
{
    const struct profile_thread *threads = scene->base->threads.items;
    VEC(struct thread_row) groups = {0};
    u32_vec sizes = {0};
    CLEANUP(id_map_free) struct id_map by_name = {0};
    vec_foreach (row, &all->threads) {
        const uintptr_t name = (uintptr_t)threads[row->thread].name;
        if (id_map_get(&by_name, name) >= groups.count) {
            id_map_put(&by_name, name, (uint32_t)groups.count);
            vec_push(&groups, (struct thread_row){.thread = row->thread});
            vec_push(&sizes, 0);
        }
        const uint32_t group = id_map_get(&by_name, name);
        groups.items[group].weight += row->weight;
        groups.items[group].samples += row->samples;
        sizes.items[group]++;
    }
    for (size_t i = 0; groups.count > 1 && i < groups.count; i++) {
        const char *name = threads[groups.items[i].thread].name;
        AUTO_FREE char *pattern = pattern_for_name(name);
        if (sizes.items[i] > 1)
            add_thread_choice(page, scene, page_text(page, "%s", pattern), groups.items[i],
                              page_text(page, "all %u named %s", sizes.items[i], name), 0, 0);
    }
    vec_free(&groups);
    vec_free(&sizes);
}

static enum column_kind column_for(enum weight_unit unit)
{
    return unit == UNIT_NANOSECONDS ? COLUMN_TIME
           : unit == UNIT_BYTES     ? COLUMN_BYTES
                                    : COLUMN_COUNT;
}

struct page *threads_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link, (void)error;
    const struct selection unfiltered = {.profile = *scene->base,
                                         .event = scene->analysis.selection.event};
    CLEANUP(summary_free) struct summary all = summary_of(&unfiltered);
    vec_sort(&all.threads, compare_threads);
    struct page *page =
        page_create(COLUMNS_OF(COLUMN("Cost", column_for(selection_event(&unfiltered)->unit)),
                               COLUMN("Samples", COLUMN_COUNT), COLUMN("Thread", COLUMN_LABEL),
                               OPTIONAL_COLUMN("Process", COLUMN_LABEL), MAIN_COLUMN("Name")));
    add_thread_choice(page, scene, NULL,
                      (struct thread_row){0, all.totals.samples, all.totals.weight}, "all threads",
                      0, 0);
    add_namesakes(page, scene, &all);
    vec_foreach (row, &all.threads) {
        const struct profile_thread *thread = &scene->base->threads.items[row->thread];
        add_thread_choice(page, scene, page_text(page, "%d", thread->tid), *row, thread->name,
                          thread->tid, thread->pid);
    }
    return page;
}

static void add_event_choice(struct page *page, const struct scene *scene, const char *option,
                             const char *name, uint64_t samples)
{
    const uint32_t row =
        page_add(page, ROOT_ROW, (struct link){.kind = LINK_CHOOSE_EVENT, .event = option},
                 CELLS(NUMBER(samples), TEXT(name)));
    if (text_equal(name, selection_event(&scene->analysis.selection)->name))
        page->cursor = row;
}

struct page *events_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link, (void)error;
    const struct profile *profile = scene->base;
    struct page *page =
        page_create(COLUMNS_OF(COLUMN("Samples", COLUMN_COUNT), MAIN_COLUMN("Event")));
    if (profile->trace.kind)
        add_event_choice(page, scene, NULL, "instructions", 0);
    if (profile->trace.has_time)
        add_event_choice(page, scene, TRACE_TIME_EVENT, TRACE_TIME_EVENT, 0);
    for (uint32_t i = 0; i < profile->events.count; i++) {
        const struct profile_event *event = &profile->events.items[i];
        if (!event->is_hidden && event->stacks != STACKS_TRACED)
            add_event_choice(page, scene, event->name, event->name,
                             profile_event_totals(profile, i).samples);
    }
    return page;
}

struct page *help_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)scene, (void)link, (void)error;
    static const char *const lines[] = {
        "Up Down k j   move; also PgUp, PgDn, Space, Home, End, g and G",
        "Enter         go deeper: site, targets, source, instructions; zoom a flame",
        "Esc Backspace go back, zoom out, or cancel slow work",
        "Right Left    open and close a row; also l h + -. * opens the hottest path",
        "Tab 1-9       another view; Shift-Tab goes the other way",
        "i             the view's other form, such as the inverted tree",
        "c v a         the row's callers and callees, its source, its instructions",
        "] [           the next and the previous hot line, or site with advice",
        "/ n N         search for part of a name, a glob or file:line; next; previous",
        "s S           sort by the next column (also > and <); reverse",
        "f x           focus on the row's function; hide it. X hides its module",
        "t e           choose a thread; choose an event",
        "m             mixed frames, only the language's, only native ones",
        "r             choose a range of time on the strip, or type one",
        "u             take back the last of these filters",
        "q             quit. Ctrl-L redraws, and Ctrl-Z suspends",
        "In a flame graph a language is green, the kernel red, runtimes and system",
        "libraries pale, and other code orange. See tracer-browse(1).",
    };
    struct page *page = page_create(NULL);
    for (size_t i = 0; i < ARRAY_COUNT(lines); i++)
        page_say(page, "%s", lines[i]);
    return page;
}
