#include "sampler/emulated/plugin/qemu_api.h"

#include "sampler/emulated/session.h"

#include <string.h>

#define OPTIONAL __attribute__((weak))

/* The versions of the interface that changed something which tracer uses. */
enum {
    API_FIRST = 1,          /* QEMU 6.0 */
    API_WITH_REGISTERS = 2, /* QEMU 9.0, which refuses older plugins */
    API_WITHOUT_IDS = 7,    /* QEMU 11.1: callbacks lose the plugin's ID and gain a last argument */
};

enum {
    CALLBACK_READS_REGISTERS = 1
};

int qemu_plugin_version = API_FIRST;

/* Versions before API_WITHOUT_IDS ignore `data`. */
typedef void any_callback(void);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, any_callback *callback, void *data);
void qemu_plugin_register_vcpu_syscall_cb(uint64_t id, any_callback *callback, void *data);
void qemu_plugin_register_vcpu_syscall_ret_cb(uint64_t id, any_callback *callback, void *data);
void qemu_plugin_register_vcpu_tb_exec_cb(struct qemu_plugin_tb *tb, qemu_block_callback *callback,
                                          int flags, void *data);
OPTIONAL uint64_t qemu_plugin_start_code(void);

/* The public part of GArray and GByteArray, from the GLib that QEMU has loaded. */
struct glib_array {
    void *items;
    unsigned count;
};
struct glib_array *g_byte_array_new(void);
void g_byte_array_unref(struct glib_array *array);
void g_array_unref(struct glib_array *array);

OPTIONAL struct glib_array *qemu_plugin_get_registers(void);
OPTIONAL void qemu_plugin_read_register(void *handle, struct glib_array *value);
unsigned g_array_get_element_size(struct glib_array *array);

/* The start of each item that qemu_plugin_get_registers() gives. */
struct register_description {
    void *handle;
    const char *name;
};

/* Before API_WITH_REGISTERS, only the debugger stub reads registers. Most builds export it. */
OPTIONAL void *qemu_get_cpu(int index);
OPTIONAL int x86_cpu_gdb_read_register(void *cpu, struct glib_array *value, int number);
OPTIONAL int aarch64_cpu_gdb_read_register(void *cpu, struct glib_array *value, int number);

static struct qemu_callbacks subscriber;

void qemu_api_declare_version(uint32_t qemu_version)
{
    qemu_plugin_version = qemu_version >= QEMU_VERSION(11, 1) ? API_WITHOUT_IDS
                          : qemu_plugin_get_registers         ? API_WITH_REGISTERS
                                                              : API_FIRST;
}

/* These leave out the trailing arguments that they do not need, as both hosts' ABIs allow. */
static void on_translation_with_id(uint64_t id, struct qemu_plugin_tb *tb)
{
    (void)id;
    subscriber.on_translation(tb);
}

static void on_system_call(unsigned cpu, int64_t number, uint64_t first, uint64_t second,
                           uint64_t third, uint64_t fourth, uint64_t fifth, uint64_t sixth)
{
    (void)cpu;
    subscriber.on_system_call(
        &(struct system_call){number, {first, second, third, fourth, fifth, sixth}});
}

static void on_system_call_with_id(uint64_t id, unsigned cpu, int64_t number, uint64_t first,
                                   uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth,
                                   uint64_t sixth)
{
    (void)id;
    on_system_call(cpu, number, first, second, third, fourth, fifth, sixth);
}

static void on_system_return(unsigned cpu, int64_t number, int64_t result)
{
    (void)cpu, (void)number;
    subscriber.on_system_return(result);
}

static void on_system_return_with_id(uint64_t id, unsigned cpu, int64_t number, int64_t result)
{
    (void)id;
    on_system_return(cpu, number, result);
}

void qemu_api_subscribe(uint64_t id, const struct qemu_info *info, struct qemu_callbacks callbacks)
{
    subscriber = callbacks;
    any_callback *translation = (any_callback *)on_translation_with_id;
    any_callback *system_call = (any_callback *)on_system_call_with_id;
    any_callback *system_return = (any_callback *)on_system_return_with_id;
    if (info->api_version >= API_WITHOUT_IDS) {
        translation = (any_callback *)callbacks.on_translation;
        system_call = (any_callback *)on_system_call;
        system_return = (any_callback *)on_system_return;
    }
    qemu_plugin_register_vcpu_tb_trans_cb(id, translation, NULL);
    qemu_plugin_register_vcpu_syscall_cb(id, system_call, NULL);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, system_return, NULL);
}

void qemu_api_instrument(struct qemu_plugin_tb *tb, qemu_block_callback *callback, void *data)
{
    qemu_plugin_register_vcpu_tb_exec_cb(tb, callback, CALLBACK_READS_REGISTERS, data);
}

uint64_t qemu_api_program_code(void)
{
    return qemu_plugin_start_code ? qemu_plugin_start_code() : 0;
}

static void read_by_name(const char *name, struct glib_array *value)
{
    struct glib_array *registers = qemu_plugin_get_registers();
    const size_t stride = g_array_get_element_size(registers);
    for (size_t i = 0; i < registers->count; i++) {
        struct register_description description;
        memcpy(&description, (const char *)registers->items + i * stride, sizeof description);
        if (strcmp(description.name, name) == 0) {
            qemu_plugin_read_register(description.handle, value);
            break;
        }
    }
    g_array_unref(registers);
}

bool qemu_api_read_register(unsigned cpu, const char *name, int number, uint64_t *value)
{
    struct glib_array *bytes = g_byte_array_new();
    if (qemu_plugin_get_registers)
        read_by_name(name, bytes);
    else if (qemu_get_cpu && x86_cpu_gdb_read_register)
        x86_cpu_gdb_read_register(qemu_get_cpu((int)cpu), bytes, number);
    else if (qemu_get_cpu && aarch64_cpu_gdb_read_register)
        aarch64_cpu_gdb_read_register(qemu_get_cpu((int)cpu), bytes, number);
    const bool was_read = bytes->count == sizeof *value;
    if (was_read)
        memcpy(value, bytes->items, sizeof *value);
    g_byte_array_unref(bytes);
    return was_read;
}
