#include "symbolize/pack.h"

#include "core/base/file.h"
#include "formats/perf/copy.h"
#include "symbolize/analyzer.h"
#include "symbolize/elf/debug_info.h"
#include "symbolize/elf/locate.h"
#include "symbolize/names/kernel_symbols.h"

struct packer {
    const struct pack_options *options;
    struct perf_metadata *metadata;
    struct archive_writer archive;
    struct pack_totals totals;
    struct error error; /* the first; nothing is written after it */
};

static void add(struct packer *packer, const char *key, const char *path, struct bytes contents,
                uint64_t *count)
{
    if (packer->error.kind || archive_find(&packer->archive.written, key))
        return;
    archive_add(&packer->archive, key, path, contents, &packer->error);
    if (count)
        ++*count;
}

static void add_image(struct packer *packer, const struct elf_image *image, uint64_t *count)
{
    if (image)
        add(packer, image->archive_key, image->path, image->contents, count);
}

/* All of them, since --symfs or a later tracer may come to ask about other addresses. */
static void add_split_files(struct packer *packer, const struct debug_info *info)
{
    if (!info || !info->file.sections.of[DEBUG_ADDR].size)
        return;
    CLEANUP(dw_reader_free) struct dw_reader reader = {0};
    for (size_t i = 0; i < dw_file_unit_count(&info->file); i++) {
        struct dw_unit *unit = dw_unit_root(&reader, &info->file, i);
        CLEANUP(split_unit_close) struct split_unit split = {0};
        if (unit && split_unit_open(&split, info, unit))
            add_image(packer, split.image, &packer->totals.debug_files);
    }
}

/* The files are opened anew, as libelf changes the headers of sections that it decompresses. */
static void add_binary(struct packer *packer, struct module *module)
{
    const struct binary_search search = module_search(module);
    struct error ignored;
    struct elf_image *binary = find_binary(&search, &ignored);
    if (!binary) {
        packer->totals.missing_binaries++;
        return;
    }
    add_image(packer, binary, &packer->totals.binaries);
    const struct debug_parts parts = find_debug_parts(&search, binary);
    struct elf_image *const images[] = {parts.debug, parts.supplement, parts.package};
    for (size_t i = 0; i < ARRAY_COUNT(images); i++) {
        add_image(packer, images[i], &packer->totals.debug_files);
        elf_image_close(images[i]);
    }
    elf_image_close(binary);
    add_split_files(packer, module_debug_info(module));
}

static void take_kernel_symbols(const struct machine *machine, const struct profile *profile,
                                byte_buffer *excerpt)
{
    u64_vec runtime_addresses = {0};
    vec_foreach (frame, &profile->frames)
        if (frame->link_address >> 63)
            vec_push(&runtime_addresses, frame->link_address);
    CLEANUP(kallsyms_free) struct kallsyms table = {0};
    if (runtime_addresses.count && !kernel_symbols_load(machine, &table))
        kallsyms_write_excerpt(&table, &runtime_addresses, excerpt);
    vec_free(&runtime_addresses);
}

/* What perf's recordings leave to the machine. This member also marks the recording as packed. */
static void add_extras(struct packer *packer, const struct machine *machine,
                       const struct profile *profile)
{
    static const uint32_t kinds[] = {TRACER_EXTRA_VDSO, TRACER_EXTRA_KALLSYMS};
    CLEANUP(perf_metadata_free) struct perf_metadata extras = {0};
    take_kernel_symbols(machine, profile, &extras.kallsyms);
    vec_foreach (module, &machine->modules)
        if ((*module)->kind == MODULE_VDSO && (*module)->image && !extras.vdso.count)
            buffer_append(&extras.vdso, (*module)->image->contents.data,
                          (*module)->image->contents.size);
    AUTO_BUFFER byte_buffer block = {0};
    perf_extras_encode(&extras, kinds, ARRAY_COUNT(kinds), &block);
    add(packer, PACKED_EXTRAS_KEY, "the vdso and the kernel's symbols", buffer_bytes(&block), NULL);
}

static void add_generated_code(struct packer *packer, const struct jit_table *jit)
{
    if (!jit->recording || !jit_files_may_be_on_disk(jit->recording))
        return;
    vec_foreach (file, &jit->files) {
        if ((*file)->format == JIT_READ)
            continue;
        AUTO_FREE char *key = jit_archive_key((*file)->path);
        add(packer, key, (*file)->path, buffer_bytes(&(*file)->contents),
            &packer->totals.debug_files);
    }
}

static char *source_key(const char *path)
{
    return xasprintf("source %s", path);
}

bool source_file_read(const struct perf_metadata *metadata, const char *symfs, const char *path,
                      byte_buffer *contents, struct error *error)
{
    AUTO_FREE char *key = source_key(path);
    const struct archive_member *member = archive_find(&metadata->archive, key);
    if (member)
        return archive_read(&metadata->archive, member, contents, error);
    CLEANUP(string_pool_free) candidates paths = {0};
    locate_in_symfs(&paths, symfs, path);
    if (!metadata->is_packed)
        string_pool_intern(&paths, path);
    error_set(error, ERROR_SYSTEM, "%s was not packed", path);
    vec_foreach (candidate, &paths.strings)
        if (file_read_start(*candidate, MAX_SOURCE_SIZE, contents, error))
            return true;
    return false;
}

static void add_sources(struct packer *packer, const struct profile *profile)
{
    CLEANUP(id_map_free) struct id_map seen = {0};
    vec_foreach (frame, &profile->frames) {
        if (!frame->file || id_map_get(&seen, (uintptr_t)frame->file) != NO_ID)
            continue;
        id_map_put(&seen, (uintptr_t)frame->file, 0);
        AUTO_FREE char *key = source_key(frame->file);
        AUTO_BUFFER byte_buffer text = {0};
        struct error ignored;
        if (source_file_read(packer->metadata, packer->options->reading.symfs, frame->file, &text,
                             &ignored))
            add(packer, key, frame->file, buffer_bytes(&text), &packer->totals.source_files);
    }
}

static void add_machine(struct packer *packer, struct machine *machine,
                        const struct profile *profile)
{
    /* Once a missing binary is supplied, its stacks may lead to any other. */
    bool lacks_binaries = false;
    vec_foreach (module, &machine->modules)
        lacks_binaries |= (*module)->kind == MODULE_FILE && (*module)->why_no_image;
    vec_foreach (module, &machine->modules)
        if ((*module)->kind == MODULE_FILE &&
            ((*module)->image_was_sought || (lacks_binaries && module_image(*module))))
            add_binary(packer, *module);
    add_generated_code(packer, &machine->jit);
    add_extras(packer, machine, profile);
    if (!packer->options->omits_sources)
        add_sources(packer, profile);
}

bool pack_recording(struct perf_file *file, const struct pack_options *options, int fd,
                    struct pack_totals *totals, struct notices *notices, struct error *error)
{
    uint64_t copied_size;
    if (!perf_file_copy(file, fd, &copied_size, notices, error))
        return false;
    struct packer packer = {.options = options, .metadata = &file->metadata, .archive.fd = fd};
    /* The most demanding question shows what any report can need. */
    struct analyzer *analyzer = analyzer_open(file, options->reading, notices);
    const struct profile *profile =
        analyzer_profile(analyzer, &(struct query){.details = DETAIL_LINES | DETAIL_SITES});
    add_machine(&packer, analyzer_machine(analyzer), profile);
    analyzer_close(analyzer);
    const bool is_written = !packer.error.kind && archive_finish(&packer.archive, &packer.error);
    *error = packer.error;
    *totals = packer.totals;
    totals->file_size = copied_size + packer.archive.size;
    archive_writer_free(&packer.archive);
    return is_written;
}
