#include "symbolize/source_files.h"

#include "core/file.h"
#include "core/text.h"

#include <sys/stat.h>

#define MAX_SOURCE_SIZE (64 * MIB)

void source_files_free(struct source_files *sources)
{
    vec_foreach (file, &sources->files) {
        free(file->path);
        buffer_free(&file->text);
        vec_free(&file->line_starts);
    }
    vec_free(&sources->files);
}

static void split_lines(struct source_file *file)
{
    buffer_text(&file->text);
    uint8_t *text = file->text.items;
    for (uint32_t at = 0, start = 0; at <= file->text.count; at++) {
        if (at < file->text.count ? text[at] != '\n' : at == start)
            continue;
        vec_push(&file->line_starts, start);
        text[at - (at > start && text[at - 1] == '\r')] = '\0';
        start = at + 1;
    }
}

/* The files of /proc have no size, and reading some of them never ends. */
static bool try_path(struct source_file *file, const char *path)
{
    struct stat status;
    struct error error;
    file->text.count = 0;
    if (stat(path, &status) != 0 || status.st_size == 0 ||
        !file_read_start(path, MAX_SOURCE_SIZE, &file->text, &error))
        return false;
    file->path = xstrdup(path);
    file->modified_at = status.st_mtime;
    split_lines(file);
    return true;
}

static bool try_folder(struct source_file *file, const char *folder)
{
    for (const char *rest = file->recorded_path; rest; rest = strchr(rest, '/')) {
        rest += strspn(rest, "/");
        AUTO_FREE char *path = xasprintf("%s/%s", folder, rest);
        if (try_path(file, path))
            return true;
    }
    return false;
}

const struct source_file *source_file_find(struct source_files *sources, const char *recorded_path)
{
    vec_foreach (file, &sources->files)
        if (text_equal(file->recorded_path, recorded_path))
            return file;
    vec_push(&sources->files, (struct source_file){.recorded_path = recorded_path});
    struct source_file *file = vec_last(&sources->files);
    vec_foreach (folder, sources->folders)
        if (try_folder(file, *folder))
            return file;
    try_path(file, recorded_path);
    return file;
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
    if (line == 0 || line > file->line_starts.count)
        return NULL;
    return (const char *)file->text.items + file->line_starts.items[line - 1];
}
