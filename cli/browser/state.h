/* Where the user is in the browser, and the ways to get elsewhere. It owns all but the analysis. */
#pragma once

#include "cli/browser/job.h"
#include "cli/browser/strip.h"

struct visit {
    struct link link;
    struct page *page; /* NULL until it is made, as after a change of filters */
};

struct tab {
    const char *title;
    VEC(struct visit) trail; /* the last is the one in sight */
};

enum filter_change {
    FILTERS_KEPT,
    FILTERS_CHANGED,
    FILTERS_TAKEN_BACK,
};

/* A page to show, and where in a tab's trail. What comes after that place is dropped. */
struct request {
    size_t tab;
    size_t place;
    struct link link; /* of no kind if there is no request */
    enum filter_change change;
    struct filters filters; /* unless they are kept */
};

enum input_mode {
    INPUT_KEYS,
    INPUT_SEARCH,
    INPUT_STRIP,
    INPUT_TIME,
};

struct browser {
    struct stage stage;
    struct scene *scene;
    VEC(struct filters) earlier_filters;
    struct string_pool values; /* of filters */
    VEC(struct tab) tabs;
    size_t tab;
    size_t notice_count;

    struct request request; /* that the user is waiting for */
    struct job job;
    struct filters job_filters;
    bool has_job;
    bool job_is_wanted; /* else it was cancelled, and the request is another */

    enum input_mode mode;
    byte_buffer typed;
    byte_buffer search;
    struct strip_picker picker;
    byte_buffer remark; /* until the next key */
    bool is_done;
};

/* Loads the recording. The browser is to be freed even after a failure, and must not move. */
bool browser_init(struct browser *browser, struct analysis *analysis, struct error *error);
void browser_free(struct browser *browser); /* there must be no job */

static inline struct visit *browser_visit(const struct browser *browser)
{
    return vec_last(&browser->tabs.items[browser->tab].trail);
}

static inline bool browser_is_waiting(const struct browser *browser)
{
    return browser->request.link.kind != LINK_NONE;
}

void browser_follow(struct browser *browser, struct link link);
void browser_flip(struct browser *browser);
void browser_go_back(struct browser *browser);
void browser_show_tab(struct browser *browser, size_t tab);

/* Takes over the filters, and shows the same page under them, or with `leaves` the one before. */
void browser_filter(struct browser *browser, struct filters filters, bool leaves);
void browser_take_back_filter(struct browser *browser);

/* Starts the request's job when it can, waits for at most this long, and shows the result. */
void browser_work(struct browser *browser, unsigned milliseconds);
void browser_cancel(struct browser *browser);
