/* A dump ends where its process's stack starts, and nowhere before. */
#include "sampler/output/trim.h"
#include "tests/sampler/run.h"
#include "tests/support/fixtures.h"

#include <elf.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    FRAME_WORDS = 3,
    KEPT_SIZE = (FRAME_WORDS + 8) * WORD,
    WHOLE_WORDS = 24,
    WHOLE_SIZE = WHOLE_WORDS * WORD,
};

static const uint64_t STACK = 0x7ffc00001000;
static const uint64_t TEXTS = STACK + 0x2000;

/* Frames, the arguments, the environment, the auxiliary vector and the random bytes. */
static const uint64_t START_OF_STACK[WHOLE_WORDS] = {
    AT_RANDOM, STACK + 32, 0x401000,   2,          TEXTS,     TEXTS + 5,
    0,         TEXTS + 9,  TEXTS + 20, TEXTS + 30, 0,         0,
    AT_HWCAP,  0xff,       AT_PAGESZ,  4096,       AT_RANDOM, STACK + 22 * 8 + 1,
    AT_EXECFN, TEXTS + 40, AT_NULL,    0,          0x5eed,    0x5eed};

static struct perf_sample trimmed(uint64_t stack_pointer, size_t dump_size, size_t chain_length)
{
    static const uint64_t chain[] = {(uint64_t)PERF_CONTEXT_USER, 0x401234, 0x402000, 0x403000};
    const struct perf_event_attr attr = {.sample_regs_user = UINT64_C(3)
                                                             << (ARCH_HOST == ARCH_ARM64 ? 31 : 7)};
    const uint64_t registers[] = {stack_pointer, chain[1]};
    struct perf_sample sample = {
        .call_chain = {(const uint8_t *)chain, chain_length * WORD},
        .user_register_abi = PERF_SAMPLE_REGS_ABI_64,
        .user_registers = {(const uint8_t *)registers, sizeof registers},
        .user_stack = {(const uint8_t *)START_OF_STACK, dump_size},
    };
    sample_trim(&attr, &sample);
    sample.user_registers = (struct bytes){0};
    return sample;
}

Test(trim, a_dump_ends_just_after_the_count_of_arguments)
{
    cr_assert_eq(trimmed(STACK, WHOLE_SIZE, 0).user_stack.size, KEPT_SIZE);
}

Test(trim, a_copy_of_the_start_is_part_of_a_frame)
{
    for (uint64_t distance = 16; distance < 2048; distance += 8)
        cr_assert_eq(trimmed(STACK - distance, WHOLE_SIZE, 0).user_stack.size, WHOLE_SIZE);
}

Test(trim, a_dump_that_ends_within_the_start_stays)
{
    for (size_t size = 0; size < WHOLE_SIZE - 2 * WORD; size++)
        cr_assert_eq(trimmed(STACK, size, 0).user_stack.size, size);
}

Test(trim, only_a_lone_return_address_goes_and_only_from_a_whole_stack)
{
    cr_assert_eq(trimmed(STACK, WHOLE_SIZE, 3).call_chain.size / WORD, 2);
    cr_assert_eq(trimmed(STACK, WHOLE_SIZE, 4).call_chain.size / WORD, 4);
    cr_assert_eq(trimmed(STACK, KEPT_SIZE, 3).call_chain.size / WORD, 3);
}

/* The dynamic loader may have such a pair in a frame of its own. */
Test(trim, real_dumps_reach_the_root_without_the_auxiliary_vector)
{
    record_program("split.c", "");
    assert_share(folded_stacks(""), "_start;.*;main;", 0.9, 1);
    const uint64_t pair[] = {AT_PAGESZ, (uint64_t)sysconf(_SC_PAGESIZE)};
    const struct recording *recording = read_recording("tracer.data");
    size_t dumps = 0, with_vector = 0;
    vec_foreach (record, &recording->records) {
        struct perf_sample sample;
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        cr_assert(perf_sample_parse(&recording->file.metadata.events.items[0].attr, record->bytes,
                                    &sample));
        const struct bytes dump = sample.user_stack;
        dumps += dump.size > 0;
        with_vector += dump.size && memmem(dump.data, dump.size, pair, sizeof pair);
    }
    cr_assert_lt(with_vector * 10, dumps, "%zu of %zu", with_vector, dumps);
}
