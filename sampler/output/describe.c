#include "sampler/output/describe.h"

#include "formats/vdso.h"
#include "sampler/target/process.h"

#include <sys/utsname.h>
#include <unistd.h>

void describe_events(struct perf_metadata *metadata, const struct counter_set *set)
{
    vec_foreach (event, set->events) {
        struct perf_event_info info = {.attr = event->attr,
                                       .name = string_pool_intern(&metadata->strings, event->name),
                                       .group_size = event->group_size};
        /* As stored, a sample with a dump has its user chain elsewhere. */
        if (info.attr.sample_type & PERF_SAMPLE_STACK_USER)
            info.attr.exclude_callchain_user = true;
        vec_push(&metadata->events, info);
    }
    vec_foreach (counter, &set->counters)
        vec_push(&metadata->events.items[counter->event_index].ids, counter->id);
}

static void add_binary(struct perf_metadata *metadata, const char *path, struct build_id id,
                       bool is_kernel)
{
    if (id.size)
        vec_push(
            &metadata->binaries,
            (struct perf_binary_id){string_pool_intern(&metadata->strings, path), id, is_kernel});
}

/* Every 64-bit process has the same vdso as the recorder. */
static void describe_vdso(struct perf_metadata *metadata)
{
    const struct bytes vdso = vdso_of_this_process();
    buffer_append(&metadata->vdso, vdso.data, vdso.size);
    add_binary(metadata, PERF_VDSO_NAME, build_id_from_elf(vdso), false);
}

static void describe_cpus(struct perf_metadata *metadata, const struct pmu_table *pmus)
{
    metadata->cpus_online = (uint32_t)pmus->online_cpus.count;
    const uint32_t configured = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    metadata->cpus_available = MAX_OF(configured, *vec_last(&pmus->online_cpus) + 1);

    /* Only the first CPU's entry, as the kernel may interrupt each CPU that it describes. */
    AUTO_BUFFER byte_buffer start = {0};
    pmus->kernel->read_file(pmus->kernel, "/proc/cpuinfo", 512, &start);
    const char *model = proc_field(buffer_text(&start), "model name");
    if (model)
        metadata->cpu_description =
            string_pool_intern_prefix(&metadata->strings, model, strcspn(model, "\n"));
}

void describe_machine(struct perf_metadata *metadata, const struct pmu_table *pmus)
{
    struct utsname system;
    if (uname(&system) == 0) {
        metadata->hostname = string_pool_intern(&metadata->strings, system.nodename);
        metadata->os_release = string_pool_intern(&metadata->strings, system.release);
        metadata->machine = string_pool_intern(&metadata->strings, system.machine);
    }
    metadata->recorder_version = string_pool_intern(&metadata->strings, "tracer " TRACER_VERSION);
    describe_cpus(metadata, pmus);
    describe_vdso(metadata);

    AUTO_BUFFER byte_buffer notes = {0};
    pmus->kernel->read_file(pmus->kernel, "/sys/kernel/notes", SIZE_MAX, &notes);
    add_binary(metadata, PERF_KERNEL_NAME, build_id_from_notes(buffer_bytes(&notes)), true);
}

void append_shell_word(byte_buffer *out, const char *word)
{
    if (*word && !strpbrk(word, " \t\n\r!\"#$&'()*;<>?[\\]^`{|}~")) {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_u8(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append(out, word, 1);
    }
    buffer_append_u8(out, '\'');
}

void describe_program(struct perf_metadata *metadata, char *const *argv)
{
    AUTO_BUFFER byte_buffer text = {0};
    for (char *const *word = argv; *word; word++) {
        if (word != argv)
            buffer_append_u8(&text, ' ');
        append_shell_word(&text, *word);
    }
    metadata->target = string_pool_intern(&metadata->strings, buffer_text(&text));
}

void describe_processes(struct perf_metadata *metadata, struct kernel *kernel, const u32_vec *pids)
{
    AUTO_BUFFER byte_buffer text = {0};
    buffer_append_text(&text, pids->count == 1 ? "process" : "processes");
    vec_foreach (pid, pids) {
        AUTO_FREE char *name = process_read_thread_name(kernel, (int32_t)*pid, (int32_t)*pid);
        buffer_printf(&text, "%s %u (%s)", pid == pids->items ? "" : ",", *pid, name ?: "ended");
    }
    metadata->target = string_pool_intern(&metadata->strings, buffer_text(&text));
}
