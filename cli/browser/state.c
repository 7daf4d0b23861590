#include "cli/browser/state.h"

#include "cli/browser/pages/pages.h"
#include "cli/terminal/progress.h"
#include "core/base/text.h"

enum {
    MAX_TRAIL = 100
};

bool browser_init(struct browser *browser, struct analysis *analysis, struct error *error)
{
    *browser = (struct browser){.stage = {analysis, .sources = analysis_sources(analysis)}};
    analysis->query.details |= DETAIL_LINES | DETAIL_SITES | DETAIL_TIMELINE | DETAIL_COMPILATIONS;
    jobs_prepare(&analysis->options);
    if (!analysis_open(analysis, error))
        return false;
    analysis->analyzer = analyzer_open(&analysis->file, analysis->options, &analysis->notices);
    struct query always = analysis->query;
    always.time = (struct time_range){0};
    browser->stage.whole = analyzer_profile(analysis->analyzer, &always);
    struct scene *scene = browser->scene = scene_create(
        &browser->stage, &(struct filters){analysis->query, analysis->time_range}, error);
    progress_clear();
    if (!scene)
        return false;
    /* So that no key has to wait for them. */
    scene_usual_view(scene, VIEW_LINES);
    scene_usual_view(scene, VIEW_DISPATCH);
    for (enum link_kind kind = LINK_FUNCTIONS; kind <= LINK_SUMMARY; kind++) {
        struct tab tab = {.title = tab_title(scene, kind)};
        if (!tab.title)
            continue;
        vec_push(&tab.trail, (struct visit){.link.kind = kind});
        vec_push(&browser->tabs, tab);
    }
    browser->notice_count = analysis->notices.lines.count;
    analysis->notices.listener = NULL;
    struct visit *first = browser_visit(browser);
    first->page = page_for(scene, &first->link, error);
    return first->page;
}

static void shorten_trail(struct tab *tab, size_t count)
{
    while (tab->trail.count > count)
        page_destroy(tab->trail.items[--tab->trail.count].page);
}

void browser_free(struct browser *browser)
{
    vec_foreach (tab, &browser->tabs) {
        shorten_trail(tab, 0);
        vec_free(&tab->trail);
    }
    vec_free(&browser->tabs);
    scene_destroy(browser->scene);
    vec_foreach (filters, &browser->earlier_filters)
        filters_free(filters);
    vec_free(&browser->earlier_filters);
    filters_free(&browser->request.filters);
    string_pool_free(&browser->values);
    source_cache_free(&browser->stage.sources);
    buffer_free(&browser->typed);
    buffer_free(&browser->search);
    buffer_free(&browser->remark);
}

/* Without a job, if the page is there. */
static void return_to(struct browser *browser, size_t tab, size_t place)
{
    const struct visit *visit = &browser->tabs.items[tab].trail.items[place];
    if (visit->page && visit->link.kind != LINK_SUMMARY) {
        shorten_trail(&browser->tabs.items[tab], place + 1);
        browser->tab = tab;
    } else {
        browser->request = (struct request){tab, place, .link = visit->link};
    }
}

static size_t current_place(const struct browser *browser)
{
    return browser->tabs.items[browser->tab].trail.count - 1;
}

static bool is_aside(enum link_kind kind)
{
    return kind == LINK_THREADS || kind == LINK_EVENTS || kind == LINK_HELP;
}

void browser_follow(struct browser *browser, struct link link)
{
    const bool replaces = is_aside(browser_visit(browser)->link.kind);
    browser->request =
        (struct request){browser->tab, current_place(browser) + !replaces, .link = link};
}

void browser_flip(struct browser *browser)
{
    browser->request = (struct request){browser->tab, current_place(browser),
                                        .link = browser_visit(browser)->link};
    browser->request.link.is_flipped ^= true;
}

void browser_go_back(struct browser *browser)
{
    if (current_place(browser))
        return_to(browser, browser->tab, current_place(browser) - 1);
}

void browser_show_tab(struct browser *browser, size_t tab)
{
    const struct tab *shown = &browser->tabs.items[tab];
    const size_t last = shown->trail.count - 1;
    return_to(browser, tab,
              tab == browser->tab ? 0 : last - is_aside(shown->trail.items[last].link.kind));
}

void browser_filter(struct browser *browser, struct filters filters, bool leaves)
{
    const size_t place = current_place(browser) - leaves;
    browser->request = (struct request){browser->tab, place,
                                        browser->tabs.items[browser->tab].trail.items[place].link,
                                        FILTERS_CHANGED, filters};
}

void browser_take_back_filter(struct browser *browser)
{
    if (browser->earlier_filters.count) {
        browser_filter(browser, filters_copy(vec_last(&browser->earlier_filters)), false);
    } else if (*browser->scene->options) {
        /* Those of the command line. */
        const struct query *query = &browser->scene->filters.query;
        browser_filter(browser,
                       (struct filters){.query = {.roles = query->roles,
                                                  .collapses_recursion = query->collapses_recursion,
                                                  .details = query->details}},
                       false);
    } else {
        buffer_append_text(&browser->remark, "There is no filter to take back");
        return;
    }
    browser->request.change = FILTERS_TAKEN_BACK;
}

/* Keeps the cursor on the same function or line, where a table still has it. */
static void carry_cursor(const struct page *old, struct page *page)
{
    if (!old || page->is_nested || old->cursor == ROOT_ROW || old->cursor == ROOT_ROW + 1)
        return;
    const struct link *was = &page_row(old, old->cursor)->link;
    for (uint32_t row = 1; was->identity && row < page->rows.count; row++) {
        const struct link *link = &page_row(page, row)->link;
        if (link->identity == was->identity && link->module == was->module &&
            link->file == was->file && link->line == was->line) {
            page->cursor = row;
            return;
        }
    }
}

static void change_scene(struct browser *browser, struct scene *scene, enum filter_change change)
{
    vec_foreach (tab, &browser->tabs) {
        vec_foreach (visit, &tab->trail) {
            page_destroy(visit->page);
            visit->page = NULL;
        }
    }
    if (change == FILTERS_CHANGED)
        vec_push(&browser->earlier_filters, filters_copy(&browser->scene->filters));
    else if (browser->earlier_filters.count)
        filters_free(&browser->earlier_filters.items[--browser->earlier_filters.count]);
    scene_destroy(browser->scene);
    browser->scene = scene;
}

static void show_result(struct browser *browser)
{
    const struct request *request = &browser->request;
    const struct job *job = &browser->job;
    struct tab *tab = &browser->tabs.items[request->tab];
    if (job->new_scene) {
        carry_cursor(tab->trail.items[request->place].page, job->page);
        change_scene(browser, job->new_scene, request->change);
    }
    shorten_trail(tab, request->place);
    if (tab->trail.count == MAX_TRAIL) {
        page_destroy(tab->trail.items[1].page);
        memmove(tab->trail.items + 1, tab->trail.items + 2,
                (--tab->trail.count - 1) * sizeof *tab->trail.items);
    }
    vec_push(&tab->trail, (struct visit){request->link, job->page});
    browser->tab = request->tab;
}

static void drop_request(struct browser *browser)
{
    filters_free(&browser->request.filters);
    browser->request = (struct request){0};
}

static void end_job(struct browser *browser)
{
    const struct job *job = &browser->job;
    const struct notices *notices = &browser->stage.analysis->notices;
    browser->has_job = false;
    filters_free(&browser->job_filters);
    if (!browser->job_is_wanted) {
        page_destroy(job->page);
        scene_destroy(job->new_scene);
        return;
    }
    if (job->page)
        show_result(browser);
    else
        buffer_append_text(&browser->remark, job->error.message);
    if (job->page && notices->lines.count > browser->notice_count)
        buffer_append_text(&browser->remark, *vec_last(&notices->lines));
    browser->notice_count = notices->lines.count;
    drop_request(browser);
}

void browser_work(struct browser *browser, unsigned milliseconds)
{
    if (!browser->has_job && browser_is_waiting(browser)) {
        browser->job_filters = filters_copy(&browser->request.filters);
        browser->job =
            (struct job){browser->scene, browser->request.change ? &browser->job_filters : NULL,
                         .link = browser->request.link};
        browser->has_job = browser->job_is_wanted = true;
        job_start(&browser->job);
    }
    if (browser->has_job && job_wait(&browser->job, browser_is_waiting(browser) ? milliseconds : 0))
        end_job(browser);
}

void browser_cancel(struct browser *browser)
{
    job_cancel();
    browser->job_is_wanted = false;
    drop_request(browser);
    buffer_append_text(&browser->remark, "Cancelled");
}
