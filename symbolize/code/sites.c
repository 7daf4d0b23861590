#include "symbolize/code/sites.h"

#include "symbolize/code/instruction.h"
#include "symbolize/code/module_code.h"
#include "symbolize/code/x86_operation.h"
#include "symbolize/machine/processes.h"

enum {
    MAX_SCANNED_SIZE = 1 << 20,
    SHORTEST_CONSTANT_LOAD = 6,                     /* bytes */
    X86_CALLEE_SAVED = 1 << 3 | 1 << 5 | 0xf << 12, /* rbx, rbp, r12 to r15 */
};

/* A site's surroundings. Add `link_bias` to a file offset for the link address. */
struct code {
    struct module *module;
    struct code_span span;
    enum instruction_set set;
    uint64_t link_bias;
};

static bool decode_x86(const struct code *code, uint64_t file_offset, struct x86_operation *out)
{
    return x86_operation_decode(code_span_from(code->span, file_offset), out);
}

static bool is_got_slot(const struct code *code, uint64_t link_address)
{
    const struct elf_image *image = code->module->image;
    for (size_t i = 0; image && i < ARRAY_COUNT(image->got_sections); i++)
        if (link_address - image->got_sections[i].link_address < image->got_sections[i].size)
            return true;
    return false;
}

static bool reads_got(const struct code *code, const struct x86_operand *operand,
                      uint64_t end_offset)
{
    return operand->kind == X86_MEMORY && operand->base == X86_NEXT_ADDRESS &&
           is_got_slot(code, end_offset + code->link_bias + (uint64_t)operand->number);
}

static uint64_t constant_in(const struct site_scanner *scanner, const struct x86_operand *operand)
{
    return x86_register_bit(operand) & scanner->constant_registers
               ? scanner->constants[operand->base]
               : 0;
}

static void pass_x86_instruction(struct site_scanner *scanner, const struct code *code,
                                 const struct x86_operation *operation)
{
    const struct x86_operand *source = &operation->operands[1];
    scanner->file_offset += operation->size;
    const bool loads_constant =
        operation->mnemonic == ZYDIS_MNEMONIC_MOV &&
        (operation->has_wide_immediate || reads_got(code, source, scanner->file_offset) ||
         (x86_register_bit(source) & scanner->constant_registers));
    const uint64_t value =
        operation->has_wide_immediate ? (uint64_t)source->number : constant_in(scanner, source);
    /* An epilogue's pops do not reach the code that happens to follow it. */
    if (operation->mnemonic != ZYDIS_MNEMONIC_POP)
        scanner->constant_registers &= ~(uint32_t)operation->written_registers;
    const uint32_t loaded = loads_constant ? x86_register_bit(&operation->operands[0]) : 0;
    scanner->constant_registers |= loaded;
    if (loaded)
        scanner->constants[__builtin_ctz(loaded)] = value;
    if (operation->mnemonic == ZYDIS_MNEMONIC_CALL)
        scanner->constant_registers &= X86_CALLEE_SAVED;
}

/* False if it is not valid. Where nothing that it does can matter, only its size is found. */
static bool decode_next_x86(const struct site_scanner *scanner, const struct code *code,
                            struct x86_operation *operation)
{
    const struct bytes bytes = code_span_from(code->span, scanner->file_offset);
    struct instruction usual;
    if (scanner->constant_registers || !x86_decode_usual(bytes, &usual) ||
        usual.size >= SHORTEST_CONSTANT_LOAD)
        return x86_operation_decode(bytes, operation);
    *operation = (struct x86_operation){.mnemonic = ZYDIS_MNEMONIC_NOP, .size = usual.size};
    return true;
}

static uint32_t arm64_word(const struct code *code, uint64_t file_offset)
{
    struct cursor cursor = cursor_over(code_span_from(code->span, file_offset));
    return cursor_u32(&cursor);
}

static bool writes_arm64_register(uint32_t word)
{
    const bool is_arithmetic =
        (word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000;
    const bool is_load = (word & 0x0e000000) == 0x08000000 && (word & 0x00c00000);
    const bool is_epilogue = (word & 0x3e4003e0) == 0x284003e0; /* ldp from sp */
    return is_arithmetic || (is_load && !is_epilogue);
}

/* What `movz`, `movk` or `mov` leaves in its register; zero after any other instruction. */
static uint64_t arm64_moved_value(const struct site_scanner *scanner, uint32_t word)
{
    const unsigned shift = (word >> 21 & 3) * 16;
    const uint64_t part = (uint64_t)(word >> 5 & 0xffff) << shift;
    if ((word & 0xff800000) == 0xd2800000)
        return part;
    if ((word & 0xff800000) == 0xf2800000)
        return (scanner->constants[word & 31] & ~(UINT64_C(0xffff) << shift)) | part;
    return (word & 0xffe0ffe0) == 0xaa0003e0 ? scanner->constants[word >> 16 & 31] : 0;
}

/* An address is fixed by `adrp xM, PAGE; ldr xN, [xM, SLOT]` from the GOT, or by `movk`. */
static void pass_arm64_instruction(struct site_scanner *scanner, const struct code *code)
{
    const uint32_t word = arm64_word(code, scanner->file_offset);
    const uint32_t target = word & 31;
    const uint64_t page = scanner->pages[word >> 5 & 31];
    const bool loads_constant = ((word & 0xffc00000) == 0xf9400000 && page &&
                                 is_got_slot(code, page + (word >> 10 & 0xfff) * 8)) ||
                                (word & 0xff800000) == 0xf2800000 ||
                                ((word & 0xffe0ffe0) == 0xaa0003e0 &&
                                 (scanner->constant_registers >> (word >> 16 & 31) & 1));
    if (writes_arm64_register(word)) {
        scanner->constant_registers &= ~(UINT32_C(1) << target);
        scanner->constant_registers |= (uint32_t)loads_constant << target;
        scanner->constants[target] = arm64_moved_value(scanner, word);
        scanner->pages[target] = 0;
    }
    if ((word & 0x9f000000) == 0x90000000) {
        const uint32_t immediate = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
        const int64_t pages = (int32_t)(immediate << 11) >> 11;
        scanner->pages[target] = ((scanner->file_offset + code->link_bias) & ~UINT64_C(0xfff)) +
                                 (uint64_t)(pages * 0x1000);
    }
    scanner->file_offset += 4;
}

/* Leaves the scanner at the instruction that holds the offset, and returns its size; or zero. */
static size_t scan_to(struct site_scanner *scanner, const struct code *code, uint64_t file_offset)
{
    const struct function_start start = module_function_at(code->module, file_offset);
    if (!start.is_known || file_offset - start.file_offset > MAX_SCANNED_SIZE)
        return 0;
    if (scanner->module != code->module || scanner->function_offset != start.file_offset ||
        scanner->file_offset > file_offset)
        *scanner = (struct site_scanner){.module = code->module,
                                         .function_offset = start.file_offset,
                                         .file_offset = start.file_offset};
    if (code->set == SET_ARM64) {
        while (scanner->file_offset + 4 <= file_offset)
            pass_arm64_instruction(scanner, code);
        return 4;
    }
    for (struct x86_operation next; decode_next_x86(scanner, code, &next);) {
        if (file_offset < scanner->file_offset + next.size)
            return next.size;
        pass_x86_instruction(scanner, code, &next);
    }
    return 0;
}

/* Without a function to read from its start: a direct call within the code, or an indirect one. */
static uint64_t guess_call_before(const struct code *code, uint64_t return_offset)
{
    static const uint8_t sizes[] = {5, 6, 7, 3, 4, 2, 8};
    for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
        const uint64_t start = return_offset - sizes[i];
        struct instruction call;
        if (!instruction_decode(code->set, code_span_from(code->span, start), &call) ||
            call.size != sizes[i])
            continue;
        if (call.flow == FLOW_INDIRECT_CALL ||
            (call.flow == FLOW_CALL &&
             code_span_from(code->span, start + (uint64_t)call.distance).size))
            return start;
    }
    return UINT64_MAX;
}

/* Generated code has the runtime addresses of its callees, which may be in any module. */
static const char *function_called(const struct code *code, uint64_t runtime_address)
{
    const struct jit_file *file = code->module->jit;
    if (!file || !runtime_address)
        return NULL;
    const uint64_t time =
        file->has_exact_times ? jit_file_code(file, code->span.file_offset)->time : UINT64_MAX;
    const struct mapping *mapping =
        jit_overlay(file->space, address_space_find(file->space, runtime_address, time),
                    runtime_address, time, TIME_MAY_BE_EARLY);
    if (!mapping)
        return NULL;
    const uint64_t file_offset = runtime_address - mapping->runtime_address + mapping->file_offset;
    const struct function_start callee = module_function_at(mapping->module, file_offset);
    return callee.is_known && callee.file_offset == file_offset ? callee.symbol : NULL;
}

static void inspect_x86(const struct code *code, uint64_t start, const struct site_scanner *scanner,
                        uint32_t constant_registers, struct site *site)
{
    struct x86_operation branch;
    if (!decode_x86(code, start, &branch))
        return;
    site->is_linkage = reads_got(code, &branch.operands[0], start + branch.size);
    site->is_constant = x86_register_bit(&branch.operands[0]) & constant_registers;
    if (site->is_constant)
        site->callee = function_called(code, constant_in(scanner, &branch.operands[0]));
}

static void inspect_arm64(const struct code *code, uint64_t start,
                          const struct site_scanner *scanner, uint32_t constant_registers,
                          struct site *site)
{
    const uint32_t number = arm64_word(code, start) >> 5 & 31;
    site->is_constant = constant_registers >> number & 1;
    if (site->is_constant)
        site->callee = function_called(code, scanner->constants[number]);
}

static enum site_kind kind_of(enum flow_kind flow)
{
    switch (flow) {
    case FLOW_CALL:
        return SITE_DIRECT_CALL;
    case FLOW_JUMP:
    case FLOW_CONDITIONAL:
        return SITE_DIRECT_JUMP;
    case FLOW_INDIRECT_CALL:
        return SITE_CALL;
    case FLOW_INDIRECT_JUMP:
        return SITE_JUMP;
    default:
        return SITE_OTHER;
    }
}

/* A direct branch to a retpoline or into the PLT stands for an indirect one. */
static void follow_direct(const struct code *code, uint64_t target, struct site *site)
{
    const struct bytes bytes = code_span_from(code->span, target);
    const struct function_start callee =
        bytes.size ? module_function_at(code->module, target) : (struct function_start){0};
    site->is_linkage = callee.is_stub;
    if (callee.is_stub || thunk_called_at(code->set, bytes) == THUNK_JUMPS)
        site->kind = site->kind == SITE_DIRECT_CALL ? SITE_CALL : SITE_JUMP;
    if (callee.is_known && callee.file_offset == target)
        site->callee = callee.symbol;
    else if (code->module->jit)
        site->callee = function_called(
            code,
            target - code->span.file_offset +
                jit_file_code(code->module->jit, code->span.file_offset)->first_runtime_address);
}

static bool is_inline_cache(const struct code *code, uint64_t start)
{
    const struct jit_file *file = code->module->jit;
    const struct jit_process *process =
        file ? jit_process_at(file->space, file->process_time) : NULL;
    const struct runtime *runtime = process ? jit_process_generator(process) : NULL;
    return runtime && runtime->is_inline_cache &&
           runtime->is_inline_cache(file->arch, code->span.bytes, start - code->span.file_offset);
}

static uint64_t find_start(struct site_scanner *scanner, const struct code *code,
                           const struct location *location, uint32_t *constant_registers)
{
    const uint64_t within = location->file_offset;
    const bool is_return = location->use == LOCATION_RETURN;
    /* Where the start is known, only a branch through a register needs what precedes it. */
    struct x86_operation branch;
    if (!is_return && code->set != SET_ARM64 &&
        (location->flow == FLOW_CALL || location->flow == FLOW_JUMP ||
         location->flow == FLOW_CONDITIONAL || !decode_x86(code, within, &branch) ||
         !x86_register_bit(&branch.operands[0])))
        return within;
    const size_t size = scan_to(scanner, code, within);
    if (size && scanner->file_offset + (is_return ? size - 1 : 0) == within) {
        *constant_registers = scanner->constant_registers;
        return scanner->file_offset;
    }
    if (code->set == SET_ARM64)
        return within & ~UINT64_C(3);
    return is_return ? guess_call_before(code, within + 1) : within;
}

struct site site_describe(struct site_scanner *scanner, const struct location *location)
{
    struct site site = {.kind = location->flow ? kind_of(location->flow) : SITE_UNKNOWN};
    const struct code code = {location->module,
                              module_code_around(location->module, location->file_offset),
                              instruction_set_of(module_arch(location->module)),
                              location->link_address - location->file_offset};
    if (code.span.bytes.size == 0 || module_arch(location->module) == ARCH_OTHER ||
        location->is_signal_trampoline)
        return site;
    uint32_t constant_registers = 0;
    const uint64_t start = find_start(scanner, &code, location, &constant_registers);
    struct instruction branch;
    if (!instruction_decode(code.set, code_span_from(code.span, start), &branch))
        return site;
    /* What ran may not be what the module has: generated code is patched. */
    if (location->flow && location->flow != branch.flow)
        return site;
    site.kind = kind_of(branch.flow);
    if (site.kind == SITE_DIRECT_CALL && is_inline_cache(&code, start))
        site.kind = SITE_CALL;
    else if (site.kind == SITE_DIRECT_CALL || site.kind == SITE_DIRECT_JUMP)
        follow_direct(&code, start + (uint64_t)branch.distance, &site);
    else if (site.kind != SITE_OTHER && code.set == SET_ARM64)
        inspect_arm64(&code, start, scanner, constant_registers, &site);
    else if (site.kind != SITE_OTHER)
        inspect_x86(&code, start, scanner, constant_registers, &site);
    site.is_linkage |= module_function_at(code.module, start).is_stub;
    return site;
}
