#include "symbolize/elf/debug_info.h"

#include "core/base/text.h"
#include "symbolize/elf/dwarf/unit_stream.h"

static void take_fingerprint(void *stream)
{
    unit_stream_fingerprint(stream);
}

struct debug_info *debug_info_begin(const struct binary_search *search,
                                    const struct elf_image *binary, const struct elf_image *debug,
                                    struct thread_pool *threads)
{
    struct debug_info *info = xmalloc(sizeof *info);
    *info = (struct debug_info){.search = *search, .binary = binary, .threads = threads};
    info->unindexed = xmalloc(sizeof *info->unindexed);
    *info->unindexed = (struct unindexed_code){.lock = PTHREAD_MUTEX_INITIALIZER};
    dw_file_prepare(&info->file, debug, false);
    return info;
}

void debug_info_start_fingerprint(struct debug_info *info)
{
    if (info->file.stream)
        task_start(info->threads, &info->fingerprinting, take_fingerprint, info->file.stream);
}

void debug_info_start(struct debug_info *info)
{
    if (!info->has_started)
        dw_file_start(&info->file, info->threads);
    info->has_started = true;
}

/* A part that is absent or damaged stays empty. */
static void open_part(const struct debug_info *info, const struct elf_image *image,
                      struct dw_file *file, bool is_split)
{
    if (!image)
        return;
    dw_file_begin(file, image, is_split, info->threads);
    struct error error;
    if (dw_file_finish(file, &error))
        return;
    notices_add(info->search.notices, "%s", error.message);
    dw_file_close(file);
}

bool debug_info_is_in_one_file(const struct debug_info *info)
{
    return !info->file.expansions[DEBUG_ADDR].stored.expanded_size &&
           !elf_image_section(info->file.image, ".gnu_debugaltlink").handle &&
           !elf_image_section(info->file.image, ".debug_sup").handle;
}

bool debug_info_open_early(struct debug_info *info)
{
    struct error ignored;
    debug_info_start(info);
    /* Only sound DWARF is a reason to look for its other files, and to complain of them. */
    return dw_file_open_early(&info->file, &ignored) && debug_info_is_in_one_file(info);
}

bool debug_info_finish(struct debug_info *info)
{
    const struct binary_search *search = &info->search;
    struct error error;
    debug_info_start(info);
    if (!dw_file_finish(&info->file, &error)) {
        notices_add(search->notices, "no lines or inlined functions for %s: %s",
                    path_base_name(search->path), error.message);
        return false;
    }
    info->supplement_image = find_supplement(search, info->file.image);
    open_part(info, info->supplement_image, &info->supplement, false);
    info->file.supplement = &info->supplement;
    /* Split units keep their addresses here. */
    if (info->file.sections.of[DEBUG_ADDR].size)
        info->package_image = find_package(search, info->binary, info->file.image);
    open_part(info, info->package_image, &info->package, true);
    return true;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    task_cancel(&info->fingerprinting);
    dw_file_close(&info->file);
    dw_file_close(&info->supplement);
    dw_file_close(&info->package);
    elf_image_close(info->supplement_image);
    elf_image_close(info->package_image);
    vec_free(&info->unindexed->ranges);
    free(info->unindexed);
    free(info);
}

static bool open_candidate(void *context, const struct elf_image *candidate)
{
    struct split_unit *split = context;
    split_unit_close(split);
    struct error ignored;
    dw_file_begin(&split->file, candidate, true, NULL);
    if (dw_file_finish(&split->file, &ignored))
        split->unit = dw_split_unit(&split->reader, split->skeleton, &split->file);
    return split->unit != NULL;
}

bool split_unit_open(struct split_unit *split, const struct debug_info *info,
                     struct dw_unit *skeleton)
{
    *split = (struct split_unit){.skeleton = skeleton};
    if (!dw_has(&skeleton->root, FIELD_SPLIT_NAME))
        return false;
    split->unit = dw_split_unit(&split->reader, skeleton, &info->package);
    const struct split_reference reference = {
        .id = skeleton->split_id,
        .folder = dw_text(&skeleton->root, FIELD_FOLDER),
        .name = dw_text(&skeleton->root, FIELD_SPLIT_NAME),
        .accepts = open_candidate,
        .context = split,
    };
    if (!split->unit && reference.name)
        split->image = find_split_file(&info->search, info->binary, reference);
    return split->unit != NULL;
}

void split_unit_close(struct split_unit *split)
{
    dw_reader_free(&split->reader);
    dw_file_close(&split->file);
    elf_image_close(split->image);
    *split = (struct split_unit){.skeleton = split->skeleton};
}

void debug_info_note_missing(const struct debug_info *info, const char *first_name, size_t count)
{
    AUTO_FREE char *others = xasprintf(" and %zu more", count - 1);
    const char *name = path_base_name(info->search.path);
    notices_add(info->search.notices,
                "inlined functions are missing from %s, for lack of the split DWARF in %s%s; put "
                "that build's .dwo files or %s.dwp beside the binary, or in --symfs DIR",
                name, first_name, count > 1 ? others : "", name);
}
