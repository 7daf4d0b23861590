#include "sampler/output/trim.h"

#include "symbolize/unwind/frame_state.h"

#include <elf.h>
#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    MAX_AUXILIARY_TYPE = 63,
    /* From the entry that points to the random bytes, past the rest of the vector, to them. */
    MAX_RANDOM_DISTANCE = 512,
    /* From the argument count on. An unwinder may take that for a return address. */
    KEPT_WORDS = 8,
};

/*
 * A process starts with this on its stack, from the lowest address: the count of arguments, their
 * pointers, zero, the environment's pointers, zero, the auxiliary vector's pairs, random bytes, and
 * the strings. One pair points to those bytes just above it, which no copy of the vector does.
 */
static bool is_random_entry(const struct stack_dump *dump, size_t index)
{
    const uint64_t runtime_address = dump->runtime_address + index * WORD;
    const uint64_t distance = bytes_u64_at(dump->bytes, index + 1) - runtime_address;
    if (distance > MAX_RANDOM_DISTANCE)
        return false;
    for (size_t at = index; (at + 2) * WORD <= dump->bytes.size; at += 2) {
        const uint64_t type = bytes_u64_at(dump->bytes, at);
        const size_t passed = (at + 2 - index) * WORD;
        if (type > MAX_AUXILIARY_TYPE || passed > distance)
            return false;
        if (type == AT_NULL)
            return distance - passed < 2 * WORD;
    }
    return false;
}

/* It stops early at a pointer that the program has replaced by one to its heap. */
static bool find_argument_count(const struct stack_dump *dump, size_t *index)
{
    bool has_page_size = false;
    size_t at = *index;
    for (; at >= 2 && bytes_u64_at(dump->bytes, at - 2) - 1 < MAX_AUXILIARY_TYPE; at -= 2)
        has_page_size |= bytes_u64_at(dump->bytes, at - 2) == AT_PAGESZ;
    if (!has_page_size || at == 0 || bytes_u64_at(dump->bytes, at - 1) != 0)
        return false;
    const uint64_t vector_address = dump->runtime_address + at * WORD;
    for (uint64_t word; at > 0; at--)
        if ((word = bytes_u64_at(dump->bytes, at - 1)) && word < vector_address)
            break;
    *index = at - (at > 0);
    return true;
}

/* Every dump is searched, so this goes by the type's one byte. */
static bool find_process_start(const struct stack_dump *dump, size_t *index)
{
    const struct bytes bytes = dump->bytes;
    for (size_t offset = 0; offset < bytes.size; offset = (*index + 1) * WORD) {
        const uint8_t *found = memchr(bytes.data + offset, AT_RANDOM, bytes.size - offset);
        if (!found)
            break;
        *index = (size_t)(found - bytes.data) / WORD;
        if (bytes_u64_at(bytes, *index) == AT_RANDOM && is_random_entry(dump, *index))
            return find_argument_count(dump, index);
    }
    return false;
}

/*
 * Code without frame pointers often has an object in that register, and the kernel takes a field
 * of it for a return address. Where the dump has the whole stack, a chain that ends there adds
 * nothing. A longer one may lead to another stack, as Go's does.
 */
static void drop_lone_return_address(struct bytes *chain)
{
    const size_t length = chain->size / WORD;
    if (length >= 3 && bytes_u64_at(*chain, length - 3) == (uint64_t)PERF_CONTEXT_USER)
        chain->size -= WORD;
}

void sample_trim(const struct perf_event_attr *attr, struct perf_sample *sample)
{
    struct frame_state state;
    if (sample->id.pid != sample->id.tid || sample->user_register_abi != PERF_SAMPLE_REGS_ABI_64 ||
        !frame_state_from_sample(&state, ARCH_HOST, attr->sample_regs_user, sample->user_registers))
        return;
    const struct stack_dump dump = {state.registers[arch_registers(ARCH_HOST).stack_pointer],
                                    sample->user_stack, false};
    size_t start;
    if (!find_process_start(&dump, &start))
        return;
    sample->user_stack.size = MIN_OF(sample->user_stack.size, (start + KEPT_WORDS) * WORD);
    drop_lone_return_address(&sample->call_chain);
}
