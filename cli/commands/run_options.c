#include "cli/commands/run_options.h"

#include "core/base/text.h"

enum {
    NS_PER_MS = 1000000
};

bool option_to_targets(const char *value, bool are_threads, u32_vec *ids, bool *takes_only_threads,
                       struct error *error)
{
    if (ids->count && are_threads != *takes_only_threads)
        return error_set(error, ERROR_USAGE, "give either processes with -p, or threads with -t");
    *takes_only_threads = are_threads;
    AUTO_FREE char *list = xstrdup(value);
    const size_t earlier = ids->count;
    char *rest = list;
    for (const char *word; (word = strtok_r(NULL, "," TEXT_BLANKS, &rest));) {
        uint64_t pid;
        if (!text_to_u64(word, &pid) || pid == 0 || pid > INT32_MAX)
            return error_set(error, ERROR_USAGE,
                             "'%s' is not the number of a process or thread; for a name, write "
                             "\"$(pgrep NAME)\"",
                             word);
        vec_push(ids, (uint32_t)pid);
    }
    return ids->count > earlier ||
           error_set(error, ERROR_USAGE, "the list is empty, as when pgrep finds no process");
}

bool check_program_is_no_pid(const u32_vec *pids, char *const *program, struct error *error)
{
    uint64_t pid;
    return !pids->count || !program || !text_to_u64(program[0], &pid) ||
           error_set(error, ERROR_USAGE,
                     "'%s' would be run as a program; give several processes in one word, as in "
                     "-p 12,34 or -p \"$(pgrep NAME)\"",
                     program[0]);
}

bool option_to_duration(const char *value, uint64_t *duration_ns, struct error *error)
{
    return (text_to_duration_ns(value, duration_ns) && *duration_ns) ||
           error_set(error, ERROR_USAGE, "'%s' is not a time above zero, such as 10, 500ms or 1min",
                     value);
}

/* "FROM-TO", of which a bare start has the unit of the end: "1-2s". */
static bool parse_range(char *range, u64_vec *times_ns)
{
    const char *from = strsep(&range, "-");
    const char *to = range ?: "";
    const char *unit = to + strspn(to, "0123456789." TEXT_BLANKS);
    AUTO_FREE char *start =
        xasprintf("%s%s", from, from[strspn(from, "0123456789." TEXT_BLANKS)] ? "" : unit);
    uint64_t from_ns, to_ns;
    if (!text_to_duration_in(start, NS_PER_MS, &from_ns) ||
        (times_ns->count && (times_ns->count % 2 || from_ns < *vec_last(times_ns))))
        return false;
    vec_push(times_ns, from_ns);
    if (!*to)
        return true;
    if (!text_to_duration_in(to, NS_PER_MS, &to_ns) || to_ns <= from_ns)
        return false;
    vec_push(times_ns, to_ns);
    return true;
}

bool option_to_delay(const char *value, struct control_options *control, struct error *error)
{
    u64_vec *times_ns = &control->switch_times_ns;
    times_ns->count = 0;
    AUTO_FREE char *list = xstrdup(value);
    for (char *rest = text_equal(value, "-1") ? NULL : list; rest;)
        if (!parse_range(strsep(&rest, ","), times_ns))
            return error_set(error, ERROR_USAGE,
                             "'%s' is not -1, a time such as 500 (ms) or 2s, or ascending ranges "
                             "such as 1s-2s,5s-6s",
                             value);
    if (times_ns->count == 1 && times_ns->items[0] == 0)
        times_ns->count = 0;
    control->starts_paused = times_ns->count || text_equal(value, "-1");
    return true;
}

bool check_control_usage(const struct control_options *control, struct error *error)
{
    return !control->starts_paused || control->switch_times_ns.count || control->channel ||
           error_set(error, ERROR_USAGE,
                     "-D -1 starts paused, and nothing would resume; add --control fifo:PATH, and "
                     "write 'enable' there");
}
