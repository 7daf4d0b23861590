/*
 * The recorded machine as its sideband records describe it: processes, threads and modules.
 * It owns them, and the strings of all profiles that are made of it.
 */
#pragma once

#include "core/profile/profile.h"
#include "formats/perf/order.h"
#include "symbolize/machine/address_space.h"
#include "symbolize/machine/module.h"
#include "symbolize/machine/processes.h"
#include "symbolize/machine/scripts.h"

struct machine {
    struct string_pool strings;
    profile_threads threads;
    struct module_sources sources;
    module_list modules;
    struct hash_index module_index;
    struct module *kernel;
    struct module *unmapped;
    /* A kernel symbol and where it was, from which to tell how the kernel has moved since. */
    const char *kernel_anchor;
    uint64_t kernel_anchor_runtime_address;
    VEC(struct address_space *) spaces;
    struct id_map space_by_pid;
    struct id_map thread_by_tid;
    struct mapping_store mappings;
    uint64_t mapping_count;       /* with the nodes of the history, each as half of one */
    struct perf_mmap last_listed; /* the last mapping that was read from /proc, if it is a file's */
    struct jit_table jit;         /* set it up with jit_table_init() to have generated code named */
    struct script_table scripts;
};

/* The machine must not move afterwards. */
void machine_init(struct machine *machine, struct module_sources sources);
void machine_free(struct machine *machine);

/* Applies a record about tasks or mappings, and ignores any other. False if it is damaged. */
bool machine_apply(struct machine *machine, const struct perf_timed_record *timed);

/* These make what they do not know yet. */
struct address_space *machine_space(struct machine *machine, int32_t pid);
uint32_t machine_thread(struct machine *machine, int32_t pid, int32_t tid);
struct module *machine_script_module(struct machine *machine, enum script_language language);

enum arch machine_arch(const struct machine *machine, const struct perf_event_attr *attr);
