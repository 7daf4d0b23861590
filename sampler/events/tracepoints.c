#include "sampler/events/tracepoints.h"

#include "core/base/text.h"
#include "formats/perf/tracing_data.h"
#include "sampler/probes/tracefs.h"

#include <errno.h>
#include <fnmatch.h>
#include <unistd.h>

bool tracepoint_is_spelled(const char *name)
{
    const char *colon = strchr(name, ':');
    return colon && colon != name && colon[1] && !strchr(colon + 1, ':') && !strpbrk(name, "/. ");
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

bool tracepoints_match(struct kernel *kernel, const char *glob, struct string_pool *pool,
                       string_vec *names, struct error *error)
{
    CLEANUP(tracefs_close) struct tracefs tracefs = {0};
    const int failure = tracefs_open_to_read(&tracefs, kernel);
    if (failure == ENODEV || failure == ENOENT)
        return error_set(error, ERROR_UNSUPPORTED, "this kernel has no tracepoints");
    if (failure)
        return error_set(error, ERROR_SYSTEM, "tracepoints need %s",
                         geteuid() ? "root, or else CAP_PERFMON and the right to read "
                                     "/sys/kernel/tracing; run tracer with sudo"
                                   : "tracefs; mount it on /sys/kernel/tracing, or give the "
                                     "container CAP_SYS_ADMIN");
    AUTO_FREE char *list = kernel_read_text(kernel, "%s/available_events", tracefs.root);
    for (char *rest = list; rest;) {
        const char *name = strsep(&rest, "\n");
        if (*name && fnmatch(glob, name, 0) == 0)
            vec_push(names, string_pool_intern(pool, name));
    }
    vec_sort(names, compare_names);
    return true;
}

/* The caller frees the text; NULL if there is no such file. */
static char *read_about(const struct tracefs *tracefs, const char *name, const char *file)
{
    const int length = (int)strcspn(name, ":");
    return kernel_read_text(tracefs->kernel, "%s/events/%.*s/%s/%s", tracefs->root, length, name,
                            name + length + 1, file);
}

bool tracepoint_find(struct kernel *kernel, const char *name, uint64_t *id)
{
    CLEANUP(tracefs_close) struct tracefs tracefs = {0};
    if (!tracepoint_is_spelled(name) || tracefs_open_to_read(&tracefs, kernel))
        return false;
    AUTO_FREE char *text = read_about(&tracefs, name, "id");
    return text && text_to_u64(text, id);
}

/* Frees `text`. */
static const char *with_newline(struct string_pool *pool, char *text)
{
    const char *whole = string_pool_printf(pool, "%s\n", text ?: "");
    free(text);
    return whole;
}

void tracepoints_describe(struct kernel *kernel, const string_vec *names, byte_buffer *out)
{
    CLEANUP(tracefs_close) struct tracefs tracefs = {0};
    if (!names->count || tracefs_open_to_read(&tracefs, kernel))
        return;
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    struct tracing_data data = {
        .header_page =
            with_newline(&pool, kernel_read_text(kernel, "%s/events/header_page", tracefs.root)),
        .header_event =
            with_newline(&pool, kernel_read_text(kernel, "%s/events/header_event", tracefs.root)),
        .page_size = (uint32_t)sysconf(_SC_PAGESIZE)};
    vec_foreach (name, names)
        vec_push(&data.formats, (struct tracepoint_format){
                                    string_pool_intern_prefix(&pool, *name, strcspn(*name, ":")),
                                    with_newline(&pool, read_about(&tracefs, *name, "format"))});
    tracing_data_encode(&data, out);
    vec_free(&data.formats);
}
