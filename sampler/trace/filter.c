#include "sampler/trace/filter.h"

#include <inttypes.h>
#include <sys/stat.h>

static bool code_range_check_path(const struct code_range *range, struct error *error)
{
    return !strpbrk(range->path, " \t\n,#") ||
           error_set(error, ERROR_USAGE,
                     "the kernel takes no path with a blank, comma or '#', as in '%s'; move the "
                     "file",
                     range->path);
}

/* Cold parts are the first to go when there are too few ranges. */
static bool fit_to_hardware(const struct trace_hardware *hardware, code_ranges *ranges,
                            struct notices *notices, struct error *error)
{
    if (ranges->count <= hardware->max_filters)
        return true;
    size_t count = 0;
    vec_foreach (range, ranges)
        if (!range->is_cold)
            ranges->items[count++] = *range;
    ranges->count = count;
    if (count > hardware->max_filters)
        return error_set(error, ERROR_USAGE,
                         "that takes %zu address ranges, and this CPU has %" PRIu64
                         "; name fewer functions, or their module",
                         count, hardware->max_filters);
    notices_add(notices, "the filter leaves out the functions' cold parts, as this CPU has too few "
                         "address ranges");
    return true;
}

static bool find_ranges(struct placement *placement, const string_vec *names, code_ranges *ranges,
                        struct error *error)
{
    vec_foreach (name, names)
        if (!placement_find_code(placement, *name, ranges, error))
            return false;
    vec_foreach (range, ranges)
        if (!code_range_check_path(range, error))
            return false;
    return true;
}

bool trace_filter_build(const struct trace_hardware *hardware, struct placement *placement,
                        const string_vec *names, byte_buffer *text, struct notices *notices,
                        struct error *error)
{
    if (hardware->max_filters == 0)
        return error_set(error, ERROR_USAGE, "this CPU's %s has no address filters; drop --filter",
                         hardware->title);
    code_ranges ranges = {0};
    const bool succeeded = find_ranges(placement, names, &ranges, error) &&
                           fit_to_hardware(hardware, &ranges, notices, error);
    vec_foreach (range, &ranges)
        buffer_printf(text, "%sfilter 0x%" PRIx64 "/0x%" PRIx64 "@%s", text->count ? "," : "",
                      range->file_offset, range->size, range->path);
    vec_free(&ranges);
    return succeeded || error_prefix(error, "--filter");
}

uint64_t trace_filter_identify_files(const char *text)
{
    uint64_t identity = 0;
    for (const char *at = text; (at = strchr(at, '@')); at += strcspn(at, ",")) {
        AUTO_FREE char *path = xstrndup(at + 1, strcspn(at + 1, ","));
        struct stat file;
        if (stat(path, &file) == 0)
            identity = hash_combine(hash_combine(identity, file.st_dev), file.st_ino);
    }
    return identity;
}
