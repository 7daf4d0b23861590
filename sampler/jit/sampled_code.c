#include "sampler/jit/sampled_code.h"

enum {
    MAX_ADDRESSES = 1 << 18,
};

void sampled_code_free(struct sampled_code *sampled)
{
    vec_free(&sampled->runtime_addresses);
    id_map_free(&sampled->seen);
}

void sampled_code_add_range(struct sampled_code *sampled, struct generated_range range)
{
    if (range.runtime_end <= range.runtime_address)
        return;
    struct generated_range *span = &sampled->span;
    if (!span->runtime_end || range.runtime_address < span->runtime_address)
        span->runtime_address = range.runtime_address;
    span->runtime_end = MAX_OF(span->runtime_end, range.runtime_end);
    range_map_unite(sampled->pool, &sampled->ranges, range.runtime_address, range.runtime_end);
}

void sampled_code_inherit_ranges(struct sampled_code *sampled, const struct sampled_code *parent)
{
    sampled->ranges = range_map_copy(parent->pool, parent->ranges);
    sampled->span = parent->span;
}

static void add_address(struct sampled_code *sampled, uint64_t runtime_address, uint64_t time)
{
    if (!range_map_at(sampled->pool, sampled->ranges, runtime_address).end)
        return;
    if (sampled->runtime_addresses.count == 0 || time < sampled->first_time)
        sampled->first_time = time;
    sampled->last_time = MAX_OF(sampled->last_time, time);
    if (sampled->runtime_addresses.count < MAX_ADDRESSES &&
        id_map_get(&sampled->seen, runtime_address) == NO_ID) {
        id_map_put(&sampled->seen, runtime_address, 0);
        vec_push(&sampled->runtime_addresses, runtime_address);
    }
}

/* A call may be the last instruction, so the byte before a return address is the one to ask for. */
static void add_return_addresses(struct sampled_code *sampled, struct bytes words, uint64_t time)
{
    const uint64_t lowest = sampled->span.runtime_address;
    const uint64_t span = sampled->span.runtime_end - lowest;
    for (struct cursor cursor = cursor_over(words); cursor_remaining(&cursor);) {
        const uint64_t runtime_address = cursor_u64(&cursor) - 1;
        if (runtime_address - lowest < span)
            add_address(sampled, runtime_address, time);
    }
}

void sampled_code_add_sample(struct sampled_code *sampled, const struct perf_sample *sample)
{
    if (!sampled->span.runtime_end)
        return;
    add_address(sampled, sample->runtime_address, sample->id.time);
    const struct bytes lists[] = {sample->call_chain, sample->user_registers, sample->user_stack,
                                  sample->branch_stack};
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        add_return_addresses(sampled, lists[i], sample->id.time);
}

void sampled_code_forget_addresses(struct sampled_code *sampled)
{
    sampled->runtime_addresses.count = 0;
    id_map_free(&sampled->seen);
}
