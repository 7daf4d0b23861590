#include "tests/cli/browser/tmux.h"

#include "core/base/text.h"

#include <inttypes.h>
#include <time.h>
#include <unistd.h>

#define TMUX "LC_ALL=C.UTF-8 SHELL=/bin/bash tmux -u -f /dev/null -S "

enum {
    PATIENCE_SECONDS = 60,
    POLL_MICROSECONDS = 5000,
};

static unsigned server_number;
static bool has_server;

const char *tmux(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *command = xvasprintf(format, arguments);
    va_end(arguments);
    return shell_ok(TMUX "socket%u %s", server_number, command).out;
}

void terminal_close(void)
{
    if (has_server)
        shell(TMUX "socket%u kill-server || true", server_number);
    has_server = false;
}

void terminal_run(const char *command)
{
    require_tool("tmux");
    terminal_close();
    server_number++;
    has_server = true;
    /* The pause at the end bounds the terminal's life, should the test crash. */
    shell_ok("cat >session <<'END'\n"
             "ulimit -c 0; modes=$(stty -g); echo the shell was here\n%s\n"
             "echo \"status $?, modes $([ $(stty -g) = $modes ] && echo kept)\"; sleep 100\nEND",
             command);
    tmux("start-server \\; set -g status off \\; new-session -d -x 80 -y 24 bash session");
}

void browser_start(const char *arguments)
{
    terminal_run(test_printf("tracer browse %s", arguments));
    wait_for("? keys q quit");
}

void browser_quit(void)
{
    press("q");
    assert_unsaid(wait_for("status 0, modes kept"), "runtime error");
}

void press(const char *keys)
{
    tmux("send-keys %s", keys);
}

void resize(int columns, int lines)
{
    tmux("resize-window -x %d -y %d", columns, lines);
}

static const char *wait_until(const char *text, bool is_wanted)
{
    for (const time_t start = time(NULL);; usleep(POLL_MICROSECONDS)) {
        const char *screen = tmux("capture-pane -p | tr -s ' '");
        if (text_contains(screen, text) == is_wanted)
            return screen;
        cr_assert(time(NULL) - start < PATIENCE_SECONDS &&
                      (!text_contains(screen, ", modes") || text_contains(text, "status")),
                  "%s '%s' on:\n%s", is_wanted ? "no" : "still", text, screen);
    }
}

const char *wait_for(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = test_keep(xvasprintf(format, arguments));
    va_end(arguments);
    return wait_until(text, true);
}

const char *wait_until_gone(const char *text)
{
    return wait_until(text, false);
}

const char *share_in(const json_t *object, const char *key, uint64_t whole)
{
    const uint64_t weight = json_u64(object, key);
    return weight ? test_printf(" %.2f%%", 100.0 * (double)weight / (double)whole) : "";
}

const char *count_in(const json_t *object, const char *key)
{
    uint64_t count = json_u64(object, key);
    const char *rest = "";
    for (; count >= 1000; count /= 1000)
        rest = test_printf(",%03" PRIu64 "%s", count % 1000, rest);
    return count ? test_printf(" %" PRIu64 "%s", count, rest) : "";
}

const char *time_in(const json_t *object, const char *key)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)json_u64(object, key);
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < ARRAY_COUNT(units); unit++)
        value /= 1000;
    const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    return value > 0 ? test_printf(" %.*f %s", decimals, value, units[unit]) : "";
}

const json_t *item_of(const json_t *object, const char *array_key, size_t index)
{
    const json_t *item = json_array_get(json_object_get(object, array_key), index);
    cr_assert_not_null(item, "%s has no item %zu", array_key, index);
    return item;
}

uint64_t whole_of(const json_t *report)
{
    return json_u64(json_named(report, "events", json_text(report, "event")), "period");
}
