#include "symbolize/elf/symfs_index.h"

#include "core/base/string_pool.h"
#include "core/base/text.h"
#include "symbolize/elf/image.h"

#include <dirent.h>
#include <pthread.h>
#include <sys/stat.h>

enum {
    MAX_ENTRIES = 20000
};

struct indexed_file {
    const char *path;
    bool has_symbols;
};

struct symfs_index {
    const char *folder;
    pthread_mutex_t lock;
    bool is_read;
    size_t entry_count;
    struct string_pool paths;
    VEC(struct indexed_file) files;
    struct id_map best; /* by build ID and what is wanted */
};

struct symfs_index *symfs_index_create(const char *folder)
{
    if (!folder)
        return NULL;
    struct symfs_index *index = xmalloc(sizeof *index);
    *index = (struct symfs_index){.folder = folder, .lock = PTHREAD_MUTEX_INITIALIZER};
    return index;
}

void symfs_index_destroy(struct symfs_index *index)
{
    if (!index)
        return;
    string_pool_free(&index->paths);
    vec_free(&index->files);
    id_map_free(&index->best);
    free(index);
}

static uint64_t key_of(const struct build_id *build_id, enum wanted_contents wanted)
{
    return hash_combine(hash_bytes(build_id->bytes, sizeof build_id->bytes), wanted);
}

/* The same folder gives the same file, in whatever order it is listed. */
static void offer(struct symfs_index *index, uint64_t key, struct indexed_file file)
{
    const uint32_t id = id_map_get(&index->best, key);
    if (id < index->files.count) {
        struct indexed_file *known = &index->files.items[id];
        if ((COMPARE(known->has_symbols, file.has_symbols) ?: strcmp(file.path, known->path)) < 0)
            *known = file;
        return;
    }
    id_map_put(&index->best, key, (uint32_t)index->files.count);
    vec_push(&index->files, file);
}

static void add_file(struct symfs_index *index, const char *path)
{
    struct error ignored;
    struct elf_image *image = elf_image_open(path, &ignored);
    if (image && image->build_id.size) {
        const struct indexed_file file = {string_pool_intern(&index->paths, path),
                                          elf_image_section(image, ".symtab").handle != NULL};
        if (elf_image_section(image, ".text").handle)
            offer(index, key_of(&image->build_id, WANTS_CODE), file);
        if (elf_image_has_dwarf(image))
            offer(index, key_of(&image->build_id, WANTS_DWARF), file);
    }
    elf_image_close(image);
}

/* Links to folders are not followed, nor other file systems entered, such as a root's /proc. */
static void read_folder(struct symfs_index *index, const char *path, dev_t device,
                        string_vec *folders)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry;
         index->entry_count < MAX_ENTRIES && (entry = readdir(folder));) {
        AUTO_FREE char *child = xasprintf("%s/%s", path, entry->d_name);
        struct stat status;
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            lstat(child, &status) != 0)
            continue;
        index->entry_count++;
        if (S_ISDIR(status.st_mode) && status.st_dev == device)
            vec_push(folders, string_pool_intern(&index->paths, child));
        else if (stat(child, &status) == 0 && S_ISREG(status.st_mode) &&
                 (size_t)status.st_size > sizeof(Elf64_Ehdr))
            add_file(index, child);
    }
    closedir(folder);
}

static void read_tree(struct symfs_index *index)
{
    struct stat status;
    if (stat(index->folder, &status) != 0)
        return;
    string_vec folders = {0};
    vec_push(&folders, index->folder);
    for (size_t i = 0; i < folders.count && index->entry_count < MAX_ENTRIES; i++)
        read_folder(index, folders.items[i], status.st_dev, &folders);
    vec_free(&folders);
}

const char *symfs_index_find(struct symfs_index *index, const struct build_id *build_id,
                             enum wanted_contents wanted, struct notices *notices)
{
    if (!index || !build_id->size)
        return NULL;
    pthread_mutex_lock(&index->lock);
    if (!index->is_read)
        read_tree(index);
    index->is_read = true;
    pthread_mutex_unlock(&index->lock);
    const uint32_t id = id_map_get(&index->best, key_of(build_id, wanted));
    if (id < index->files.count)
        return index->files.items[id].path;
    if (wanted == WANTS_CODE && index->entry_count == MAX_ENTRIES)
        notices_add(notices,
                    "only the first %d files in %s were searched by build ID; give --symfs a "
                    "smaller folder",
                    MAX_ENTRIES, index->folder);
    return NULL;
}
