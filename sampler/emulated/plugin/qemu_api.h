/*
 * The part of QEMU's plugin interface that tracer uses, as Debian ships no header for it.
 * Nothing else in the plugin depends on the version of that interface.
 */
#pragma once

#include "core/base/arch.h"
#include "core/base/base.h"

#define EXPORTED __attribute__((visibility("default")))

struct qemu_plugin_tb;
struct qemu_plugin_insn;

/* The start of what QEMU tells a plugin about itself. */
struct qemu_info {
    const char *target_name;
    int oldest_api_version;
    int api_version;
};

/* What QEMU looks up in a plugin. */
extern EXPORTED int qemu_plugin_version;
EXPORTED int qemu_plugin_install(uint64_t id, const struct qemu_info *info, int argc, char **argv);

/* The same in every version. */
typedef void qemu_block_callback(unsigned cpu, void *data);
size_t qemu_plugin_tb_n_insns(const struct qemu_plugin_tb *tb);
uint64_t qemu_plugin_tb_vaddr(const struct qemu_plugin_tb *tb);
struct qemu_plugin_insn *qemu_plugin_tb_get_insn(const struct qemu_plugin_tb *tb, size_t index);
size_t qemu_plugin_insn_size(const struct qemu_plugin_insn *insn);
uint64_t qemu_plugin_insn_vaddr(const struct qemu_plugin_insn *insn);
void *qemu_plugin_insn_haddr(const struct qemu_plugin_insn *insn);

struct system_call {
    int64_t number;
    uint64_t arguments[6];
};

/* Each runs on the guest thread that it is about. */
struct qemu_callbacks {
    void (*on_translation)(struct qemu_plugin_tb *tb);
    void (*on_system_call)(const struct system_call *call);
    void (*on_system_return)(int64_t result);
};

/* Must come before QEMU reads qemu_plugin_version. `qemu_version` is a QEMU_VERSION(). */
void qemu_api_declare_version(uint32_t qemu_version);

void qemu_api_subscribe(uint64_t id, const struct qemu_info *info, struct qemu_callbacks callbacks);

/* Has `callback` run whenever the block starts. It may read registers. */
void qemu_api_instrument(struct qemu_plugin_tb *tb, qemu_block_callback *callback, void *data);

/* An address in the program's own code, or zero if this QEMU does not say. */
uint64_t qemu_api_program_code(void);

/* A 64-bit register, by the name and the number that GDB gives it. False if QEMU cannot tell. */
bool qemu_api_read_register(unsigned cpu, const char *name, int number, uint64_t *value);
