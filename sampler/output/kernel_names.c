#include "sampler/output/kernel_names.h"

#include "core/base/cursor.h"

void kernel_names_free(struct kernel_names *names)
{
    id_map_free(&names->seen_addresses);
    vec_free(&names->runtime_addresses);
    kallsyms_free(&names->table);
    id_map_free(&names->given_symbols);
}

static void note_address(struct kernel_names *names, uint64_t runtime_address)
{
    if (id_map_get(&names->seen_addresses, runtime_address) != NO_ID)
        return;
    id_map_put(&names->seen_addresses, runtime_address, 0);
    vec_push(&names->runtime_addresses, runtime_address);
    /* A return address is looked up by the call before it. */
    vec_push(&names->runtime_addresses, runtime_address - 1);
}

void kernel_names_note_sample(struct kernel_names *names, const struct perf_sample *sample)
{
    if (sample->cpu_mode == PERF_RECORD_MISC_KERNEL)
        note_address(names, sample->runtime_address);
    for (struct cursor branches = cursor_over(sample->branch_stack); cursor_remaining(&branches);) {
        struct perf_branch_entry entry;
        cursor_copy(&branches, &entry, sizeof entry);
        /* The kernel has the upper half of the address space. */
        if (entry.from >> 63)
            note_address(names, entry.from);
        if (entry.to >> 63)
            note_address(names, entry.to);
    }
    struct cursor chain = cursor_over(sample->call_chain);
    if (cursor_u64(&chain) != (uint64_t)PERF_CONTEXT_KERNEL)
        return;
    for (uint64_t entry; (entry = cursor_u64(&chain)) && entry < (uint64_t)PERF_CONTEXT_MAX;)
        note_address(names, entry);
}

void kernel_names_read_table(struct kernel_names *names, struct kernel *kernel)
{
    AUTO_BUFFER byte_buffer text = {0};
    kernel->read_file(kernel, "/proc/kallsyms", SIZE_MAX, &text);
    kallsyms_free(&names->table);
    kallsyms_parse(&names->table, buffer_bytes(&text));
}

void kernel_names_append_new(struct kernel_names *names, struct kernel *kernel, byte_buffer *out)
{
    const u64_vec *addresses = &names->runtime_addresses;
    if (addresses->count && !names->table.text)
        kernel_names_read_table(names, kernel);
    u64_vec wanted = {0};
    for (; names->named_count < addresses->count; names->named_count++) {
        const uint64_t runtime_address = addresses->items[names->named_count];
        const struct kernel_symbol *symbol = kallsyms_find(&names->table, runtime_address);
        names->has_movable_code |= !symbol || symbol->module;
        const size_t place =
            vec_count_at_most(&names->table.symbols, runtime_address, runtime_address);
        if (id_map_get(&names->given_symbols, place) == NO_ID)
            vec_push(&wanted, runtime_address);
        id_map_put(&names->given_symbols, place, 0);
    }
    if (wanted.count)
        kallsyms_write_excerpt(&names->table, &wanted, out);
    vec_free(&wanted);
}

void kernel_names_append_all(struct kernel_names *names, struct kernel *kernel, byte_buffer *out)
{
    if (names->runtime_addresses.count == 0)
        return;
    if (!names->table.text || names->has_movable_code)
        kernel_names_read_table(names, kernel);
    kallsyms_write_excerpt(&names->table, &names->runtime_addresses, out);
}
