/*
 * One binary, or other body of code, that a recording mentions. Its files are opened and its
 * tables built when first needed. A module owns those, and is for one thread at a time; but once
 * module_image() has been called, threads may share its symbols, stubs, relocations and unwind
 * rules.
 */
#pragma once

#include "core/base/notices.h"
#include "core/base/thread_pool.h"
#include "formats/perf/metadata.h"
#include "symbolize/elf/go/table.h"
#include "symbolize/elf/parts.h"
#include "symbolize/elf/relocations.h"
#include "symbolize/elf/source.h"
#include "symbolize/elf/symbols.h"
#include "symbolize/unwind/cfi.h"

#include <pthread.h>
#include <stdatomic.h>

enum module_kind {
    MODULE_FILE,
    MODULE_VDSO,
    MODULE_KERNEL,
    MODULE_ANONYMOUS, /* executable memory with no file: generated code without names */
    MODULE_JIT,       /* the code that one jitdump or perf map names */
    MODULE_SCRIPT,    /* the scripts of one language: see scripts.h */
    MODULE_UNMAPPED,  /* stands for every address outside all mappings */
};

/* Where the files of all modules are looked for. */
struct module_sources {
    const struct perf_metadata *metadata;
    const char *symfs;               /* or NULL */
    struct thread_pool *threads;     /* borrowed; or NULL */
    struct symfs_index *symfs_index; /* the machine sets it, and owns it */
};

struct lazy_cfi {
    bool is_loaded;
    struct cfi_table table;
};

struct module {
    uint32_t id;
    enum module_kind kind;
    char *path;
    const char *name;
    struct build_id build_id; /* as recorded; may be empty */
    struct file_origin origin;
    const struct module_sources *sources;
    struct jit_file *jit; /* of a MODULE_JIT; borrowed */

    bool image_was_sought;
    bool image_is_absent; /* as opposed to present and unusable */
    bool debug_info_is_open;
    bool go_table_was_sought;
    pthread_mutex_t tables_lock; /* held to load what follows, and to find unwind rules */
    atomic_bool symbols_are_loaded;
    atomic_bool stubs_are_loaded;
    atomic_bool relocations_are_loaded;
    struct elf_image *image;
    char *why_no_image;
    struct elf_image *debug;
    struct elf_image *mini_debug_info;
    struct debug_info *debug_info;
    struct go_table go_table;
    symbol_table symbols;
    bool symbols_are_begun; /* by this task: */
    struct pool_task symbol_reading;
    symbol_table stubs;
    relocated_words relocations;
    struct lazy_cfi eh_frame;
    struct lazy_cfi debug_frame;
    struct notices notices; /* kept apart, so that their order does not depend on threads */
};

typedef VEC(struct module *) module_list;

struct module *module_create(uint32_t id, enum module_kind kind, const char *path,
                             const struct build_id *build_id, const struct module_sources *sources);
void module_destroy(struct module *module);

/* NULL if there is no file, or none that can be trusted. */
struct elf_image *module_image(struct module *module);

/* NULL if there is no DWARF. */
const struct debug_info *module_debug_info(struct module *module);

/*
 * source_resolve() with that, and whether there is any. It is the quicker way if the DWARF has not
 * been opened yet, and may leave it so.
 */
bool module_resolve_source(struct module *module, const u64_vec *link_addresses,
                           struct string_pool *pool, struct source_answers *answers);

/* Without functions if it is not written in Go. */
const struct go_table *module_go_table(struct module *module);

const relocated_words *module_relocations(struct module *module);

/* How its files are looked for. It borrows from the module. */
struct binary_search module_search(struct module *module);

/* These give NULL if nothing covers the address. */
const struct elf_symbol *module_symbol(struct module *module, uint64_t link_address);
const struct elf_symbol *module_plt_stub(struct module *module, uint64_t link_address);
const struct cfi_function *module_cfi(struct module *module, uint64_t link_address);

/* Whether its .eh_frame marks any code as a return from a signal handler. It must have an image. */
bool module_marks_signal_frames(struct module *module);

/* The recording's build ID for a path; empty if it has none. */
struct build_id recorded_build_id(const struct perf_metadata *metadata, const char *path);

enum arch recorded_arch(const struct perf_metadata *metadata, const struct perf_event_attr *attr);

/* By build ID if the recording has one, else by release and host name. */
bool recorded_on_running_kernel(const struct perf_metadata *metadata);
