#include "cli/browser/browser.h"

#include "cli/browser/keys.h"
#include "cli/browser/picture.h"

#include <unistd.h>

enum {
    UNNOTICED_MS = 35, /* a page that takes no longer comes without a word of progress */
    IDLE_MS = 1000,
};

/* Keys that are typed ahead are meant for the page that is coming. */
static void take_early_key(struct browser *browser, u32_vec *waiting, uint32_t key)
{
    if (key == PRESSED_ESCAPE || key == PRESSED_INTERRUPT) {
        waiting->count = 0;
        browser_cancel(browser);
    } else if (key == 'q' && waiting->count == 0) {
        browser->is_done = true;
    } else {
        vec_push(waiting, key);
    }
}

static void converse(struct browser *browser)
{
    u32_vec waiting = {0};
    while (!browser->is_done) {
        browser_work(browser, UNNOTICED_MS);
        browser_draw(browser);
        const bool is_waiting = browser_is_waiting(browser);
        uint32_t key;
        if (waiting.count && !is_waiting) {
            key = waiting.items[0];
            memmove(waiting.items, waiting.items + 1, --waiting.count * sizeof *waiting.items);
        } else {
            key = screen_read_key(is_waiting ? 0 : IDLE_MS);
        }
        if (key == TERMINAL_GONE)
            browser->is_done = true;
        else if (key != PRESSED_NOTHING && is_waiting)
            take_early_key(browser, &waiting, key);
        else if (key != PRESSED_NOTHING)
            browser_take_key(browser, key);
    }
    vec_free(&waiting);
}

bool browse(struct analysis *analysis, struct error *error)
{
    if (!screen_check(error))
        return false;
    CLEANUP(browser_free) struct browser browser;
    if (!browser_init(&browser, analysis, error) || !screen_open(error))
        return false;
    converse(&browser);
    screen_close();
    /* Nothing that a job holds is worth keeping the user waiting. */
    if (browser.has_job)
        _exit(EXIT_OK);
    return true;
}
