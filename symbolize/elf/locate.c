#include "symbolize/elf/locate.h"

#include "core/base/cursor.h"
#include "core/base/text.h"

#include <libdeflate.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

static void add_build_id_path(candidates *paths, const char *root, const char *folder,
                              const struct build_id *id, const char *suffix)
{
    const struct build_id_text text = build_id_format(id);
    if (root && id->size > 1)
        string_pool_printf(paths, "%s%s/.build-id/%.2s/%s%s", root, folder, text.hex, text.hex + 2,
                           suffix);
}

void locate_in_symfs(candidates *paths, const char *symfs, const char *path)
{
    if (!symfs)
        return;
    string_pool_printf(paths, "%s/%s", symfs, path + (path[0] == '/'));
    string_pool_printf(paths, "%s/%s", symfs, path_base_name(path));
}

void locate_binary_in_symfs(candidates *paths, const char *symfs, const struct build_id *build_id)
{
    if (!symfs || !build_id->size)
        return;
    add_build_id_path(paths, symfs, "", build_id, "/elf");
    add_build_id_path(paths, symfs, "/usr/lib", build_id, "");
    add_build_id_path(paths, symfs, SYSTEM_DEBUG_DIR, build_id, "");
    string_pool_printf(paths, "%s/%s/executable", symfs, build_id_format(build_id).hex);
    add_build_id_path(paths, symfs, "", build_id, "");
}

void locate_in_perf_cache(candidates *paths, const struct build_id *build_id)
{
    add_build_id_path(paths, getenv("HOME"), "/.debug", build_id, "/elf");
}

void locate_by_build_id(candidates *paths, const char *symfs, const struct build_id *build_id)
{
    add_build_id_path(paths, symfs, SYSTEM_DEBUG_DIR, build_id, ".debug");
    add_build_id_path(paths, symfs, "", build_id, ".debug");
    add_build_id_path(paths, "", SYSTEM_DEBUG_DIR, build_id, ".debug");
}

void locate_beside(candidates *paths, const char *symfs, const char *referrer, const char *name)
{
    locate_in_symfs(paths, symfs, name);
    if (*name == '/')
        string_pool_intern(paths, name);
    /* Files under .build-id are links, and names are relative to where they lead. */
    AUTO_FREE char *resolved = realpath(referrer, NULL);
    const char *const places[] = {referrer, resolved ? resolved : referrer};
    for (size_t i = 0; i < ARRAY_COUNT(places); i++) {
        const int folder = (int)(path_base_name(places[i]) - places[i]);
        if (*name != '/')
            string_pool_printf(paths, "%.*s%s", folder, places[i], name);
        string_pool_printf(paths, "%.*s%s", folder, places[i], path_base_name(name));
    }
}

static void add_debug_link_paths(candidates *paths, const char *root, const char *binary_path,
                                 const char *link)
{
    const int folder = (int)(path_base_name(binary_path) - binary_path);
    string_pool_printf(paths, "%s%.*s%s", root, folder, binary_path, link);
    string_pool_printf(paths, "%s%.*s.debug/%s", root, folder, binary_path, link);
    string_pool_printf(paths, "%s" SYSTEM_DEBUG_DIR "/%.*s%s", root, folder, binary_path, link);
}

static bool belongs_to(const struct elf_image *debug, const struct elf_image *binary,
                       uint32_t link_checksum)
{
    if (binary->build_id.size)
        return build_id_equal(&binary->build_id, &debug->build_id);
    return libdeflate_crc32(0, debug->contents.data, debug->contents.size) == link_checksum;
}

struct elf_image *locate_debug_file(const struct elf_image *binary, const char *recorded_path,
                                    const char *symfs, struct notices *notices)
{
    struct cursor link_section =
        cursor_over(elf_section_bytes(elf_image_section(binary, ".gnu_debuglink")));
    const char *link = path_base_name(cursor_string(&link_section));
    cursor_seek(&link_section, align_up(link_section.position, 4));
    const uint32_t link_checksum = cursor_u32(&link_section);

    CLEANUP(string_pool_free) candidates paths = {0};
    locate_by_build_id(&paths, symfs, &binary->build_id);
    if (!link_section.failed && *link) {
        add_debug_link_paths(&paths, "", binary->path, link);
        if (symfs) {
            add_debug_link_paths(&paths, symfs, recorded_path, link);
            string_pool_printf(&paths, "%s/%s", symfs, link);
        }
        add_debug_link_paths(&paths, "", recorded_path, link);
    }

    const char *refused = NULL;
    vec_foreach (path, &paths.strings) {
        struct error ignored;
        struct elf_image *debug =
            text_equal(*path, binary->path) ? NULL : elf_image_open(*path, &ignored);
        if (debug && belongs_to(debug, binary, link_checksum))
            return debug;
        refused = debug && !refused ? *path : refused;
        elf_image_close(debug);
    }
    if (refused)
        notices_add(notices, "the debug file %s is from another build than %s, and is not used",
                    refused, binary->path);
    return NULL;
}
