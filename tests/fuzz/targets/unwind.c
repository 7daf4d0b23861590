/* Unwind rules or code in place of a program's own, and samples that are unwound and joined. */
#include "tests/fuzz/fuzz.h"

#include "symbolize/unwind/join/joiner.h"
#include "symbolize/unwind/unwind.h"

enum {
    WORD_COUNT = 96, /* registers, then the stack */
    STACK_ADDRESS = 0x7000000,
    CODE_OFFSET = 0x200, /* past the headers */
    IS_ARM64 = 1,
    IS_DEBUG_FRAME = 2,
    LACKS_REGISTERS = 4,
    IS_CODE = 8,
    HAS_32_BITS = 16,
};

/* Most words point into the code or the stack, as chance would not have them do. */
static uint64_t word_from(uint16_t choice, uint64_t code_address)
{
    const uint64_t offset = choice & 0xfff;
    const uint64_t words[] = {code_address + offset, STACK_ADDRESS + offset % WORD_COUNT * 8,
                              offset, -offset};
    return words[choice >> 14];
}

static struct module *map_subject(struct machine *machine, enum arch arch, uint64_t *address)
{
    const char *path = arch == ARCH_ARM64 ? "subject-aarch64" : "subject-x86_64";
    struct module *module = module_create((uint32_t)machine->modules.count, MODULE_FILE, path,
                                          &(struct build_id){0}, &machine->sources);
    vec_push(&machine->modules, module);
    FUZZ_CHECK(module_image(module));
    *address = module->image->segments.items[0].link_address;
    address_space_map(machine_space(machine, 1), (struct mapping){.runtime_address = *address,
                                                                  .runtime_end = *address + 0x1000,
                                                                  .module = module});
    return module;
}

static void unwind(struct machine *machine, enum arch arch, uint8_t variant, const uint64_t *words)
{
    const uint64_t all = arch == ARCH_ARM64 ? (UINT64_C(1) << 33) - 1 : 0xff0fff;
    const uint64_t least = arch == ARCH_ARM64 ? UINT64_C(3) << 31 : 3 << 7;
    const struct perf_event_attr attr = {
        .sample_type = PERF_SAMPLE_STACK_USER,
        .sample_regs_user = variant & LACKS_REGISTERS ? least : all,
    };
    struct cursor cursor = cursor_over((struct bytes){(const uint8_t *)words, WORD_COUNT * 8});
    struct perf_sample sample = {.cpu_mode = PERF_RECORD_MISC_USER,
                                 .user_register_abi = variant & HAS_32_BITS
                                                          ? PERF_SAMPLE_REGS_ABI_32
                                                          : PERF_SAMPLE_REGS_ABI_64};
    sample.user_registers = cursor_array(&cursor, 33, sizeof *words);
    sample.frame_chain = cursor_array(&cursor, 4, sizeof *words);
    sample.user_stack = cursor_rest(&cursor);

    struct locations locations;
    locations_init(&locations, machine);
    CLEANUP(stack_table_free) struct stack_table stacks;
    stack_table_init(&stacks);
    struct joiner *joiner = joiner_create(&locations, &stacks);
    struct sighted_stack sighted = {0};
    u32_vec stack = {0};
    /* The same sample with ever shorter dumps. */
    for (; sample.user_stack.size > 64; sample.user_stack.size -= 64) {
        unwind_and_sight(
            &(struct unwind_request){
                &locations, {machine_space(machine, 1), 1}, arch, &attr, &sample},
            &stack, &sighted);
        FUZZ_CHECK(stack.count > 0);
        uint32_t id = EMPTY_STACK;
        while (stack.count)
            id = stack_table_push(&stacks, id, stack.items[--stack.count]);
        joiner_add(joiner, 0, id, &sighted);
    }
    joiner_finish(joiner, 1000);
    joiner_destroy(joiner);
    vec_free(&sighted.frames);
    vec_free(&stack);
    locations_free(&locations);
}

void fuzz(struct bytes input)
{
    const uint8_t variant = fuzz_take_variant(&input);
    const enum arch arch = variant & IS_ARM64 ? ARCH_ARM64 : ARCH_X86_64;
    const struct perf_metadata metadata = {0};
    CLEANUP(machine_free) struct machine machine;
    machine_init(&machine, (struct module_sources){.metadata = &metadata});
    uint64_t code_address;
    struct module *module = map_subject(&machine, arch, &code_address);

    struct cursor cursor = cursor_over(input);
    uint64_t words[WORD_COUNT];
    for (size_t i = 0; i < WORD_COUNT; i++)
        words[i] = word_from(cursor_u16(&cursor), code_address);
    /* The file is mapped privately. */
    if (variant & IS_CODE)
        cursor_copy(&cursor, elf_rawfile(module->image->elf, NULL) + CODE_OFFSET,
                    MIN_OF(cursor_remaining(&cursor),
                           module->image->segments.items[0].file_size - CODE_OFFSET));
    cfi_table_init(&module->eh_frame.table, cursor_rest(&cursor),
                   elf_image_section(module->image, ".eh_frame").link_address,
                   variant & IS_DEBUG_FRAME);
    module->eh_frame.is_loaded = module->debug_frame.is_loaded = true;
    unwind(&machine, arch, variant, words);
}
