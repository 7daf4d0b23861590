#include "sampler/target/process.h"

#include "core/text.h"

static int64_t number_field(const char *status, const char *key)
{
    const char *value = proc_field(status, key);
    return value ? strtoll(value, NULL, 10) : 0;
}

bool process_read_status(struct kernel *kernel, int32_t pid, struct process_status *status)
{
    AUTO_FREE char *text = pid == PID_SELF ? kernel_read_text(kernel, "/proc/self/status")
                                           : kernel_read_text(kernel, "/proc/%d/status", pid);
    const char *state = text ? proc_field(text, "State") : NULL;
    if (!state)
        return false;
    *status = (struct process_status){
        .pid = (int32_t)number_field(text, "Tgid"),
        .parent_pid = (int32_t)number_field(text, "PPid"),
        .uid = (uint32_t)number_field(text, "Uid"),
        .seccomp_mode = (uint32_t)number_field(text, "Seccomp"),
        /* The main thread is a zombie from its own exit on, while others may still run. */
        .has_ended = (*state == 'Z' || *state == 'X') && number_field(text, "Threads") <= 1,
    };
    return true;
}

bool process_is_running(struct kernel *kernel, int32_t pid)
{
    struct process_status status;
    return process_read_status(kernel, pid, &status) && !status.has_ended;
}

bool process_any_is_running(struct kernel *kernel, const u32_vec *pids)
{
    vec_foreach (pid, pids)
        if (process_is_running(kernel, (int32_t)*pid))
            return true;
    return false;
}

bool process_find_all(struct kernel *kernel, const u32_vec *wanted, u32_vec *pids,
                      struct error *error)
{
    vec_foreach (pid, wanted) {
        struct process_status status;
        if (!process_read_status(kernel, (int32_t)*pid, &status) || status.has_ended)
            return error_set(error, ERROR_USAGE,
                             "no process %u is running; find the PID with 'ps' or 'pgrep'", *pid);
        if (!number_list_contains(pids, (uint32_t)status.pid))
            vec_push(pids, (uint32_t)status.pid);
    }
    return true;
}

static u32_vec list_numbers(struct kernel *kernel, const char *folder)
{
    struct string_pool pool = {0};
    string_vec names = {0};
    kernel->list_folder(kernel, folder, &pool, &names);
    u32_vec numbers = {0};
    vec_foreach (name, &names) {
        uint64_t number;
        if (text_to_u64(*name, &number))
            vec_push(&numbers, (uint32_t)number);
    }
    vec_free(&names);
    string_pool_free(&pool);
    return numbers;
}

u32_vec process_list_all(struct kernel *kernel)
{
    return list_numbers(kernel, "/proc");
}

u32_vec process_list_threads(struct kernel *kernel, int32_t pid)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d/task", pid);
    return list_numbers(kernel, folder);
}

void process_list_binaries(struct kernel *kernel, int32_t pid, struct string_pool *pool,
                           string_vec *paths)
{
    AUTO_FREE char *maps = kernel_read_text(kernel, "/proc/%d/task/%d/maps", pid, pid);
    for (char *rest = maps; rest;) {
        const char *line = strsep(&rest, "\n");
        const char *path = strchr(line, '/');
        if (path && strstr(line, " r-xp "))
            vec_push(paths, string_pool_intern(pool, path));
    }
}

char *process_read_thread_name(struct kernel *kernel, int32_t pid, int32_t tid)
{
    return kernel_read_text(kernel, "/proc/%d/task/%d/comm", pid, tid);
}
