#include "symbolize/machine/module.h"

#include "core/base/text.h"
#include "formats/vdso.h"
#include "symbolize/elf/debug_info.h"
#include "symbolize/elf/expand.h"
#include "symbolize/elf/go/source.h"
#include "symbolize/elf/plt.h"
#include "symbolize/elf/stored_answers.h"

#include <sys/utsname.h>

struct module *module_create(uint32_t id, enum module_kind kind, const char *path,
                             const struct build_id *build_id, const struct module_sources *sources)
{
    struct module *module = xcalloc(1, sizeof *module);
    module->id = id;
    module->kind = kind;
    module->path = xstrdup(path);
    module->name = path_base_name(module->path);
    module->build_id = *build_id;
    module->sources = sources;
    pthread_mutex_init(&module->tables_lock, NULL);
    return module;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    task_cancel(&module->symbol_reading);
    cfi_table_free(&module->eh_frame.table);
    cfi_table_free(&module->debug_frame.table);
    vec_free(&module->symbols);
    vec_free(&module->stubs);
    vec_free(&module->relocations);
    debug_info_close(module->debug_info);
    elf_image_close(module->image);
    elf_image_close(module->mini_debug_info);
    elf_image_close(module->debug);
    notices_free(&module->notices);
    free(module->why_no_image);
    free(module->path);
    free(module);
}

struct build_id recorded_build_id(const struct perf_metadata *metadata, const char *path)
{
    vec_foreach (binary, &metadata->binaries)
        if (text_equal(binary->path, path))
            return binary->build_id;
    return (struct build_id){0};
}

bool recorded_on_running_kernel(const struct perf_metadata *metadata)
{
    const struct build_id recorded = recorded_build_id(metadata, PERF_KERNEL_NAME);
    const struct build_id running = build_id_of_running_kernel();
    if (recorded.size && running.size)
        return build_id_equal(&recorded, &running);
    struct utsname host;
    return uname(&host) == 0 && text_equal(metadata->os_release, host.release) &&
           text_equal(metadata->hostname, host.nodename);
}

static struct elf_image *open_vdso(const struct module *module, struct error *error)
{
    const struct perf_metadata *metadata = module->sources->metadata;
    if (metadata->vdso.count)
        return elf_image_from_memory(module->path, buffer_bytes(&metadata->vdso), error);
    if (recorded_on_running_kernel(metadata))
        return elf_image_from_memory(module->path, vdso_of_this_process(), error);
    error_set(error, ERROR_UNSUPPORTED, "the recording lacks the vdso, and is from another kernel");
    return NULL;
}

struct binary_search module_search(struct module *module)
{
    return (struct binary_search){.metadata = module->sources->metadata,
                                  .symfs = module->sources->symfs,
                                  .symfs_index = module->sources->symfs_index,
                                  .path = module->path,
                                  .build_id = module->build_id,
                                  .origin = module->origin,
                                  .notices = &module->notices};
}

/* Decompressing is the slowest part of naming, so it starts while the samples are being read. */
static void begin_debug_info(struct module *module)
{
    const struct binary_search search = module_search(module);
    module->debug = find_debug_file(&search, module->image);
    const struct elf_image *image = module->debug ? module->debug : module->image;
    if (!elf_image_has_dwarf(image))
        return;
    module->debug_info = debug_info_begin(&search, module->image, image, module->sources->threads);
    if (stored_answers_are_likely(&module->debug_info->file, search.metadata))
        debug_info_start_fingerprint(module->debug_info);
    else
        debug_info_start(module->debug_info);
}

static void read_debug_symbols(void *context)
{
    struct module *module = context;
    symbol_table_add(&module->symbols, module->debug);
    symbol_table_finish(&module->symbols);
}

/* A debug file has the largest tables, and no other thread has a use for those parts of it. */
static void begin_symbols(struct module *module)
{
    module->symbols_are_begun = true;
    symbol_table_add(&module->symbols, module->image);
    task_start(module->sources->threads, &module->symbol_reading, read_debug_symbols, module);
}

struct elf_image *module_image(struct module *module)
{
    if (module->image_was_sought || (module->kind != MODULE_FILE && module->kind != MODULE_VDSO))
        return module->image;
    module->image_was_sought = true;
    if (module->origin.is_unstamped || module->kind == MODULE_VDSO)
        module->build_id = recorded_build_id(module->sources->metadata, module->path);
    struct error error = {0};
    const struct binary_search search = module_search(module);
    module->image =
        module->kind == MODULE_VDSO ? open_vdso(module, &error) : find_binary(&search, &error);
    if (!module->image) {
        module->why_no_image = xstrdup(error.message);
        module->image_is_absent = error.kind == ERROR_SYSTEM && error.errno_value == 0;
    } else if (module->kind == MODULE_FILE) {
        begin_debug_info(module);
        if (module->debug && module->sources->threads && !module_go_table(module)->function_count)
            begin_symbols(module);
    }
    return module->image;
}

const struct debug_info *module_debug_info(struct module *module)
{
    if (module_image(module) && module->debug_info && !module->debug_info_is_open &&
        !debug_info_finish(module->debug_info)) {
        debug_info_close(module->debug_info);
        module->debug_info = NULL;
    }
    module->debug_info_is_open = true;
    return module->debug_info;
}

const struct go_table *module_go_table(struct module *module)
{
    if (!module->go_table_was_sought && module_image(module))
        module->go_table = go_table_open(module->image);
    module->go_table_was_sought = true;
    return &module->go_table;
}

static void add_mini_debug_info(struct module *module)
{
    struct error error;
    module->mini_debug_info = mini_debug_info_open(module->image, &error);
    if (module->mini_debug_info)
        symbol_table_add(&module->symbols, module->mini_debug_info);
    else if (error.kind)
        notices_add(&module->notices, "%s", error.message);
}

static void load_symbols(struct module *module)
{
    if (module->symbols_are_begun) {
        task_finish(&module->symbol_reading);
        return;
    }
    if (module->kind == MODULE_VDSO)
        symbol_table_add_vdso(&module->symbols, module->image);
    else
        symbol_table_add(&module->symbols, module->image);
    if (module->debug)
        symbol_table_add(&module->symbols, module->debug);
    else
        add_mini_debug_info(module);
    go_add_symbols(&module->symbols, module_go_table(module));
    symbol_table_finish(&module->symbols);
}

static void load_stubs(struct module *module)
{
    plt_add_stubs(&module->stubs, module->image, &module->symbols);
}

static void load_once(struct module *module, atomic_bool *is_loaded,
                      void (*load)(struct module *module))
{
    if (*is_loaded || !module_image(module))
        return;
    pthread_mutex_lock(&module->tables_lock);
    if (!*is_loaded)
        load(module);
    *is_loaded = true;
    pthread_mutex_unlock(&module->tables_lock);
}

static const symbol_table *symbols(struct module *module)
{
    load_once(module, &module->symbols_are_loaded, load_symbols);
    return &module->symbols;
}

static void load_relocations(struct module *module)
{
    module->relocations = relocated_words_of(module->image);
}

const relocated_words *module_relocations(struct module *module)
{
    load_once(module, &module->relocations_are_loaded, load_relocations);
    return &module->relocations;
}

static void prefetch_symbols(void *module)
{
    symbols(module);
}

/* Reads the units while a large section is still being inflated. */
static bool resolve_early(struct module *module, const u64_vec *link_addresses,
                          struct string_pool *pool, struct source_answers *answers)
{
    const size_t notice_count = module->notices.lines.count;
    struct pool_task prefetch;
    task_start(module->sources->threads, &prefetch, prefetch_symbols, module);
    source_resolve(module->debug_info, link_addresses, pool, answers);
    task_finish(&prefetch);
    if (!module_debug_info(module)) {
        source_answers_free(answers);
        source_resolve(NULL, link_addresses, pool, answers);
        return false;
    }
    if (module->notices.lines.count == notice_count) {
        stored_answers_save(&module->debug_info->file, link_addresses, answers);
        stored_answers_note_recording(&module->debug_info->file, module->sources->metadata);
    }
    return true;
}

bool module_resolve_source(struct module *module, const u64_vec *link_addresses,
                           struct string_pool *pool, struct source_answers *answers)
{
    struct debug_info *unopened =
        module_image(module) && !module->debug_info_is_open ? module->debug_info : NULL;
    if (unopened && debug_info_is_in_one_file(unopened) &&
        stored_answers_load(&unopened->file, link_addresses, pool, answers)) {
        stored_answers_note_recording(&unopened->file, module->sources->metadata);
        return true;
    }
    if (unopened && debug_info_open_early(unopened))
        return resolve_early(module, link_addresses, pool, answers);
    const struct debug_info *info = module_debug_info(module);
    source_resolve(info, link_addresses, pool, answers);
    return info != NULL;
}

const struct elf_symbol *module_symbol(struct module *module, uint64_t link_address)
{
    const struct elf_symbol *symbol = symbol_table_find(symbols(module), link_address);
    if (!symbol || symbol->is_sized)
        return symbol;
    /* A symbol without a size must not swallow the stripped functions that follow it. */
    const struct cfi_function *function = module_cfi(module, link_address);
    return function && function->link_address > symbol->link_address ? NULL : symbol;
}

const struct elf_symbol *module_plt_stub(struct module *module, uint64_t link_address)
{
    if (!module_image(module) || !plt_contains(module->image, link_address))
        return NULL;
    symbols(module);
    load_once(module, &module->stubs_are_loaded, load_stubs);
    return symbol_table_find(&module->stubs, link_address);
}

static void load_eh_frame(struct cfi_table *table, const struct elf_image *image)
{
    const struct elf_section section = elf_image_section(image, ".eh_frame");
    if (section.handle) {
        cfi_table_init(table, elf_section_bytes(section), section.link_address, false);
    } else if (image->eh_frame_header_link_address) {
        const uint64_t header = image->eh_frame_header_link_address;
        const uint64_t start = cfi_section_from_header(elf_image_bytes_at(image, header), header);
        cfi_table_init(table, elf_image_bytes_at(image, start), start, false);
    }
}

static void load_debug_frame(struct cfi_table *table, struct module *module)
{
    struct elf_section section = elf_image_section(module->image, ".debug_frame");
    if (!section.handle && module->debug)
        section = elf_image_section(module->debug, ".debug_frame");
    cfi_table_init(table, elf_section_bytes(section), 0, true);
}

static struct cfi_table *eh_frame_of(struct module *module)
{
    if (!module->eh_frame.is_loaded)
        load_eh_frame(&module->eh_frame.table, module->image);
    module->eh_frame.is_loaded = true;
    return &module->eh_frame.table;
}

bool module_marks_signal_frames(struct module *module)
{
    pthread_mutex_lock(&module->tables_lock);
    const bool marks_any = eh_frame_of(module)->has_signal_frames;
    pthread_mutex_unlock(&module->tables_lock);
    return marks_any;
}

static const struct cfi_function *find_cfi(struct module *module, uint64_t link_address)
{
    const struct cfi_function *function = cfi_table_function(eh_frame_of(module), link_address);
    if (function)
        return function;
    if (!module->debug_frame.is_loaded)
        load_debug_frame(&module->debug_frame.table, module);
    module->debug_frame.is_loaded = true;
    return cfi_table_function(&module->debug_frame.table, link_address);
}

const struct cfi_function *module_cfi(struct module *module, uint64_t link_address)
{
    if (!module_image(module) || module->image->arch == ARCH_OTHER)
        return NULL;
    pthread_mutex_lock(&module->tables_lock);
    const struct cfi_function *function = find_cfi(module, link_address);
    pthread_mutex_unlock(&module->tables_lock);
    return function;
}

enum arch recorded_arch(const struct perf_metadata *metadata, const struct perf_event_attr *attr)
{
    const char *name = metadata->machine;
    if (name)
        return text_equal(name, "x86_64")                                 ? ARCH_X86_64
               : text_equal(name, "aarch64") || text_equal(name, "arm64") ? ARCH_ARM64
                                                                          : ARCH_OTHER;
    /* A file that perf never finished names no machine, but its register set gives that away. */
    const uint64_t arm64_all = (UINT64_C(1) << 33) - 1;
    const uint64_t x86_64_all = 0xff0fff;
    const uint64_t mask = attr->sample_regs_user;
    return (mask & arm64_all) == arm64_all ? ARCH_ARM64
           : mask == x86_64_all            ? ARCH_X86_64
                                           : ARCH_OTHER;
}
