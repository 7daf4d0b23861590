#include "symbolize/code/sites.h"

#include "symbolize/code/instruction.h"
#include "symbolize/code/module_code.h"

#include <Zydis/Zydis.h>

enum {
    MAX_SCANNED_SIZE = 1 << 20,
    ARM64_LOOK_BACK = 4,
    X86_CALLEE_SAVED = 1 << 3 | 1 << 5 | 0xf << 12, /* rbx, rbp, r12 to r15 */
};

/* A site's surroundings. Add `link_bias` to a file offset for the link address. */
struct code {
    struct module *module;
    struct code_span span;
    enum instruction_set set;
    uint64_t link_bias;
};

struct x86_instruction {
    ZydisDecodedInstruction head;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode_x86(const struct code *code, uint64_t file_offset, struct x86_instruction *out)
{
    const struct bytes bytes = code_span_from(code->span, file_offset);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return bytes.size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data, bytes.size,
                                                             &out->head, out->operands));
}

static bool is_got_slot(const struct code *code, uint64_t link_address)
{
    static const char *const names[] = {".got", ".got.plt"};
    for (size_t i = 0; code->module->image && i < ARRAY_COUNT(names); i++) {
        const struct elf_section section = elf_image_section(code->module->image, names[i]);
        if (link_address - section.link_address < section.size)
            return true;
    }
    return false;
}

static bool reads_got(const struct code *code, const ZydisDecodedOperand *operand,
                      uint64_t end_offset)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP &&
           is_got_slot(code, end_offset + code->link_bias + (uint64_t)operand->mem.disp.value);
}

/* Zero for anything but a general register. */
static uint32_t register_bit(const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER)
        return 0;
    const ZydisRegister whole =
        ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
               ? UINT32_C(1) << (whole - ZYDIS_REGISTER_RAX)
               : 0;
}

static void pass_instruction(struct site_scanner *scanner, const struct code *code,
                             const struct x86_instruction *instruction)
{
    const ZydisMnemonic mnemonic = instruction->head.mnemonic;
    const ZydisDecodedOperand *source = &instruction->operands[1];
    scanner->file_offset += instruction->head.length;
    const bool loads_constant =
        mnemonic == ZYDIS_MNEMONIC_MOV &&
        (instruction->head.raw.imm[0].size == 64 || reads_got(code, source, scanner->file_offset) ||
         (register_bit(source) & scanner->constant_registers));
    /* An epilogue's pops do not reach the code that happens to follow it. */
    for (size_t i = 0; mnemonic != ZYDIS_MNEMONIC_POP && i < instruction->head.operand_count; i++)
        if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            scanner->constant_registers &= ~register_bit(&instruction->operands[i]);
    if (loads_constant)
        scanner->constant_registers |= register_bit(&instruction->operands[0]);
    if (mnemonic == ZYDIS_MNEMONIC_CALL)
        scanner->constant_registers &= X86_CALLEE_SAVED;
}

/* Leaves the scanner at the instruction that holds the offset, and returns its size; or zero. */
static size_t scan_to(struct site_scanner *scanner, const struct code *code, uint64_t file_offset)
{
    const struct function_start start = module_function_at(code->module, file_offset);
    if (!start.is_known || file_offset - start.file_offset > MAX_SCANNED_SIZE)
        return 0;
    if (scanner->module != code->module || scanner->function_offset != start.file_offset ||
        scanner->file_offset > file_offset)
        *scanner = (struct site_scanner){code->module, start.file_offset, start.file_offset, 0};
    for (struct x86_instruction next; decode_x86(code, scanner->file_offset, &next);) {
        if (file_offset < scanner->file_offset + next.head.length)
            return next.head.length;
        pass_instruction(scanner, code, &next);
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

static void inspect_x86(const struct code *code, uint64_t start, uint32_t constant_registers,
                        struct site *site)
{
    struct x86_instruction branch;
    if (!decode_x86(code, start, &branch))
        return;
    site->is_linkage = reads_got(code, &branch.operands[0], start + branch.head.length);
    site->is_constant = register_bit(&branch.operands[0]) & constant_registers;
}

static uint32_t arm64_word(const struct code *code, uint64_t file_offset)
{
    struct cursor cursor = cursor_over(code_span_from(code->span, file_offset));
    return cursor_u32(&cursor);
}

/* Finds `movk xN` or `adrp xM, PAGE; ldr xN, [xM, SLOT]` before a branch through xN. */
static void inspect_arm64(const struct code *code, uint64_t start, struct site *site)
{
    uint32_t wanted = arm64_word(code, start) >> 5 & 31;
    uint64_t slot = UINT64_MAX;
    for (uint64_t at = start - 4; at >= start - 4 * ARM64_LOOK_BACK && at < start; at -= 4) {
        const uint32_t word = arm64_word(code, at);
        if ((word & 31) != wanted)
            continue;
        if (slot == UINT64_MAX && (word & 0xffc00000) == 0xf9400000) {
            slot = (uint64_t)(word >> 10 & 0xfff) * 8;
            wanted = word >> 5 & 31;
            continue;
        }
        const uint32_t immediate = (word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3);
        const int64_t pages = (int32_t)(immediate << 11) >> 11;
        const uint64_t page =
            ((at + code->link_bias) & ~UINT64_C(0xfff)) + (uint64_t)(pages * 0x1000);
        site->is_constant = slot == UINT64_MAX && (word & 0xff800000) == 0xf2800000;
        site->is_linkage = slot != UINT64_MAX && (word & 0x9f000000) == 0x90000000 &&
                           is_got_slot(code, page + slot);
        return;
    }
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
}

static uint64_t find_start(struct site_scanner *scanner, const struct code *code,
                           const struct location *location, uint32_t *constant_registers)
{
    const uint64_t within = location->file_offset;
    if (code->set == SET_ARM64)
        return within & ~UINT64_C(3);
    const bool is_return = location->use == LOCATION_RETURN;
    const size_t size = scan_to(scanner, code, within);
    if (size && scanner->file_offset + (is_return ? size - 1 : 0) == within) {
        *constant_registers = scanner->constant_registers;
        return scanner->file_offset;
    }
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
    if (site.kind == SITE_DIRECT_CALL || site.kind == SITE_DIRECT_JUMP)
        follow_direct(&code, start + (uint64_t)branch.distance, &site);
    else if (site.kind != SITE_OTHER && code.set == SET_ARM64)
        inspect_arm64(&code, start, &site);
    else if (site.kind != SITE_OTHER)
        inspect_x86(&code, start, constant_registers, &site);
    site.is_linkage |= module_function_at(code.module, start).is_stub;
    return site;
}
