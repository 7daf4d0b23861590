#include "symbolize/elf/parts.h"

#include "core/base/cursor.h"
#include "core/base/text.h"
#include "symbolize/elf/debuginfod.h"
#include "symbolize/elf/locate.h"

#include <errno.h>
#include <inttypes.h>

struct request {
    const struct binary_search *search;
    char *key;
    candidates paths;
    enum download_kind download;
    struct build_id build_id; /* that the file must have, unless it is empty */
    /* A further test, or NULL. */
    bool (*accepts)(const struct request *request, const struct elf_image *candidate,
                    struct error *error);
    const void *context;
    struct error first_refusal;
};

static void request_free(struct request *request)
{
    free(request->key);
    string_pool_free(&request->paths);
}

static bool is_accepted(const struct request *request, const struct elf_image *image,
                        struct error *error)
{
    if (request->build_id.size && !build_id_equal(&request->build_id, &image->build_id))
        return error_set(error, ERROR_FORMAT, "%s is not the build that was recorded (build ID %s)",
                         image->path, build_id_format(&request->build_id).hex);
    return !request->accepts || request->accepts(request, image, error);
}

/* Takes over `image`, which is NULL if `error` says why it could not be opened. */
static struct elf_image *judge(struct request *request, struct elf_image *image,
                               struct error *error)
{
    if (image && is_accepted(request, image, error)) {
        image->archive_key = xstrdup(request->key);
        return image;
    }
    elf_image_close(image);
    if (!request->first_refusal.kind && error->errno_value != ENOENT &&
        error->errno_value != ENOTDIR)
        request->first_refusal = *error;
    return NULL;
}

static struct elf_image *try_path(struct request *request, const char *path)
{
    struct error error = {0};
    return judge(request, elf_image_open(path, &error), &error);
}

static struct elf_image *try_archive(struct request *request)
{
    const struct archive *archive = &request->search->metadata->archive;
    const struct archive_member *member = archive_find(archive, request->key);
    if (!member)
        return NULL;
    AUTO_BUFFER byte_buffer contents = {0};
    struct error error = {0};
    if (archive_read(archive, member, &contents, &error))
        return judge(request, elf_image_from_buffer(member->path, &contents, &error), &error);
    notices_add(request->search->notices, "%s", error.message);
    return NULL;
}

static struct elf_image *try_download(struct request *request)
{
    const struct binary_search *search = request->search;
    if (search->is_offline || search->metadata->is_packed)
        return NULL;
    AUTO_FREE char *path =
        download_by_build_id(request->download, &request->build_id, search->notices);
    return path ? try_path(request, path) : NULL;
}

static bool is_in_symfs(const struct binary_search *search, const char *path)
{
    return search->symfs && text_starts_with(path, search->symfs) &&
           path[strlen(search->symfs)] == '/';
}

static struct elf_image *try_index(struct request *request, enum wanted_contents wanted)
{
    const struct binary_search *search = request->search;
    const char *path =
        symfs_index_find(search->symfs_index, &request->build_id, wanted, search->notices);
    return path ? try_path(request, path) : NULL;
}

static struct elf_image *find_here(struct request *request)
{
    struct elf_image *image = try_archive(request);
    vec_foreach (path, &request->paths.strings)
        if (!image &&
            (!request->search->metadata->is_packed || is_in_symfs(request->search, *path)))
            image = try_path(request, *path);
    return image;
}

char *binary_archive_key(const struct binary_search *search)
{
    const struct file_origin *origin = &search->origin;
    if (origin->is_unstamped || origin->was_replaced)
        return xasprintf("binary at %" PRIu64 ".%" PRIu64 "%s %s", origin->inode,
                         origin->generation, origin->was_replaced ? " replaced" : "", search->path);
    return origin->checksum.size
               ? xasprintf("binary checksum %s", build_id_format(&origin->checksum).hex)
               : xasprintf("binary %s", build_id_format(&search->build_id).hex);
}

static bool is_recorded_binary(const struct request *request, const struct elf_image *image,
                               struct error *error)
{
    const struct binary_search *search = request->search;
    const struct file_origin *origin = &search->origin;
    if (origin->checksum.size) {
        const struct build_id checksum = image->owned_copy ? file_checksum(image->contents)
                                                           : mapped_file_checksum(image->contents);
        return build_id_equal(&checksum, &origin->checksum) ||
               error_set(error, ERROR_FORMAT,
                         "%s is not the build that was recorded (its checksum differs)",
                         image->path);
    }
    /* Where nothing proves it, the word of the user or of whoever packed it has to do. */
    if (!origin->is_unstamped || image->owned_copy || is_in_symfs(search, image->path))
        return true;
    return file_origin_allows(origin, search->metadata, search->path, search->build_id.size,
                              error) ||
           (search->build_id.size && error->kind == ERROR_SYSTEM);
}

struct elf_image *find_binary(const struct binary_search *search, struct error *error)
{
    CLEANUP(request_free)
    struct request request = {.search = search,
                              .key = binary_archive_key(search),
                              .download = DOWNLOAD_BINARY,
                              .build_id = search->build_id,
                              .accepts = is_recorded_binary};
    locate_in_symfs(&request.paths, search->symfs, search->path);
    locate_binary_in_symfs(&request.paths, search->symfs, &search->build_id);
    if (search->origin.was_replaced) {
        error_set(&request.first_refusal, ERROR_FORMAT,
                  "%s was deleted or replaced while it was recorded; --symfs DIR names a copy to "
                  "trust",
                  search->path);
    } else {
        string_pool_intern(&request.paths, search->path);
        locate_in_perf_cache(&request.paths, &search->build_id);
    }
    struct elf_image *image =
        find_here(&request) ?: try_index(&request, WANTS_CODE) ?: try_download(&request);
    /* What was rebuilt from memory has no named sections, and only the exported symbols. */
    if (image && image->owned_copy && !elf_image_section(image, ".text").handle) {
        struct elf_image *whole = try_index(&request, WANTS_CODE);
        elf_image_close(whole ? image : NULL);
        image = whole ?: image;
    }
    *error = request.first_refusal;
    if (!image && is_memfd_path(search->path))
        error_set(error, ERROR_FORMAT,
                  "it was loaded from memory, and the recording has no copy; --symfs DIR finds one "
                  "by its build ID, or by the name %s",
                  path_base_name(search->path));
    if (!error->kind)
        error_set(error, ERROR_SYSTEM, "%s is missing", search->path);
    return image;
}

struct elf_image *find_debug_file(const struct binary_search *search,
                                  const struct elf_image *binary)
{
    if (elf_image_has_dwarf(binary))
        return NULL;
    AUTO_FREE char *binary_key = binary_archive_key(search);
    CLEANUP(request_free)
    struct request request = {.search = search,
                              .key = xasprintf("debug file of %s", binary_key),
                              .download = DOWNLOAD_DEBUG_FILE,
                              .build_id = binary->build_id};
    struct elf_image *image = try_archive(&request);
    if (!image && (!search->metadata->is_packed || search->symfs))
        image =
            judge(&request, locate_debug_file(binary, search->path, search->symfs, search->notices),
                  &(struct error){0});
    return image ?: try_index(&request, WANTS_DWARF) ?: try_download(&request);
}

struct supplement_link {
    const char *name; /* NULL if there is no link */
    struct build_id id;
};

/* GNU's section, or that of DWARF 5, which the supplement has too. */
static struct supplement_link read_supplement_link(const struct elf_image *image)
{
    struct supplement_link link = {0};
    struct cursor gnu =
        cursor_over(elf_section_bytes(elf_image_section(image, ".gnu_debugaltlink")));
    struct cursor standard = cursor_over(elf_section_bytes(elf_image_section(image, ".debug_sup")));
    if (gnu.size) {
        link.name = cursor_string(&gnu);
        link.id = build_id_from_bytes(cursor_rest(&gnu));
    } else if (standard.size) {
        cursor_skip(&standard, 3); /* the version, and which of the two files this is */
        link.name = cursor_string(&standard);
        link.id = build_id_from_bytes(cursor_bytes(&standard, cursor_uleb128(&standard)));
    }
    return link;
}

static bool has_same_link(const struct request *request, const struct elf_image *image,
                          struct error *error)
{
    const struct supplement_link link = read_supplement_link(image);
    return build_id_equal(request->context, image->build_id.size ? &image->build_id : &link.id) ||
           error_set(error, ERROR_FORMAT, "%s is from another build", image->path);
}

struct elf_image *find_supplement(const struct binary_search *search, const struct elf_image *debug)
{
    const struct supplement_link link = read_supplement_link(debug);
    if (!link.name || !*link.name)
        return NULL;
    CLEANUP(request_free)
    struct request request = {.search = search,
                              .key = xasprintf("supplement %s", build_id_format(&link.id).hex),
                              .accepts = has_same_link,
                              .context = &link.id};
    locate_beside(&request.paths, search->symfs, debug->path, link.name);
    locate_by_build_id(&request.paths, search->symfs, &link.id);
    struct elf_image *image = find_here(&request);
    request.download = DOWNLOAD_DEBUG_FILE;
    request.build_id = link.id;
    if (!image && !(image = try_download(&request)))
        notices_add(search->notices, "some inlined functions and files of %s have no names: %s%s",
                    path_base_name(search->path),
                    request.first_refusal.kind ? request.first_refusal.message : link.name,
                    request.first_refusal.kind ? "" : ", made by dwz, is missing");
    return image;
}

struct elf_image *find_package(const struct binary_search *search, const struct elf_image *binary,
                               const struct elf_image *debug)
{
    AUTO_FREE char *binary_key = binary_archive_key(search);
    CLEANUP(request_free)
    struct request request = {.search = search, .key = xasprintf("package of %s", binary_key)};
    AUTO_FREE char *recorded = xasprintf("%s.dwp", search->path);
    locate_in_symfs(&request.paths, search->symfs, recorded);
    string_pool_printf(&request.paths, "%s.dwp", binary->path);
    string_pool_printf(&request.paths, "%s.dwp", debug->path);
    string_pool_intern(&request.paths, recorded);
    string_pool_printf(&request.paths, "/usr/lib/debug%s", recorded);
    return find_here(&request);
}

struct debug_parts find_debug_parts(const struct binary_search *search,
                                    const struct elf_image *binary)
{
    struct elf_image *debug = find_debug_file(search, binary);
    return (struct debug_parts){debug, find_supplement(search, debug ? debug : binary),
                                find_package(search, binary, debug ? debug : binary)};
}

static bool holds_split_unit(const struct request *request, const struct elf_image *image,
                             struct error *error)
{
    (void)error;
    const struct split_reference *reference = request->context;
    return reference->accepts(reference->context, image);
}

struct elf_image *find_split_file(const struct binary_search *search,
                                  const struct elf_image *binary, struct split_reference reference)
{
    CLEANUP(request_free)
    struct request request = {.search = search,
                              .key = xasprintf("split unit %016" PRIx64, reference.id),
                              .accepts = holds_split_unit,
                              .context = &reference};
    AUTO_FREE char *path = *reference.name != '/' && reference.folder
                               ? xasprintf("%s/%s", reference.folder, reference.name)
                               : xstrdup(reference.name);
    locate_in_symfs(&request.paths, search->symfs, path);
    string_pool_intern(&request.paths, path);
    locate_beside(&request.paths, search->symfs, binary->path, reference.name);
    return find_here(&request);
}
