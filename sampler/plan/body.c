#include "sampler/plan/body.h"

#include "formats/probes/definitions.h"
#include "sampler/plan/x86.h"
#include "symbolize/unwind/frame_state.h"

static bool x86_is_push(const ZydisDecodedInstruction *decoded)
{
    return decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && (decoded->opcode & 0xf8) == 0x50;
}

static bool x86_is_emulated(const ZydisDecodedInstruction *decoded, const struct step *step)
{
    return x86_is_push(decoded) || step->flow == FLOW_JUMP || step->flow == FLOW_CALL ||
           step->condition != CONDITION_ALWAYS;
}

/* Locks and the segments that 64-bit code ignores, which double as `notrack` and as hints. */
static bool x86_is_refused(const ZydisDecodedInstruction *decoded)
{
    if (decoded->length == 1 && decoded->opcode == 0x90)
        return true;
    for (size_t i = 0; i < decoded->raw.prefix_count; i++)
        if (strchr("\xf0\x26\x2e\x36\x3e", decoded->raw.prefixes[i].value))
            return true;
    return decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
}

static void x86_note_effects(const struct x86_instruction *x86, struct step *step)
{
    const ZydisDecodedOperand *operands = x86->operands;
    for (size_t i = 0; i < x86->decoded.operand_count; i++) {
        const bool is_written = operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER &&
                                (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE);
        const uint8_t number = is_written ? x86_register(operands[i].reg.value) : NO_REGISTER;
        step->written_registers |= number == NO_REGISTER ? 0 : UINT32_C(1) << number;
        step->touches_memory |= operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY &&
                                operands[i].mem.type != ZYDIS_MEMOP_TYPE_AGEN &&
                                x86->decoded.mnemonic != ZYDIS_MNEMONIC_NOP;
    }
    step->is_addition = x86->decoded.mnemonic == ZYDIS_MNEMONIC_ADD &&
                        operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    if (x86->decoded.mnemonic == ZYDIS_MNEMONIC_SUB &&
        operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operands[0].reg.value == ZYDIS_REGISTER_RSP &&
        operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[1].imm.value.s > 0)
        step->stack_growth = (uint32_t)operands[1].imm.value.s;
    else if (x86_is_push(&x86->decoded))
        step->stack_growth = x86->decoded.operand_width / 8U;
}

static bool x86_only_computes(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_BINARY:
        return decoded->mnemonic != ZYDIS_MNEMONIC_DIV && decoded->mnemonic != ZYDIS_MNEMONIC_IDIV;
    case ZYDIS_CATEGORY_CMOV:
    case ZYDIS_CATEGORY_CONVERT:
    case ZYDIS_CATEGORY_DATAXFER:
    case ZYDIS_CATEGORY_LOGICAL:
    case ZYDIS_CATEGORY_LOGICAL_FP:
    case ZYDIS_CATEGORY_POP:
    case ZYDIS_CATEGORY_ROTATE:
    case ZYDIS_CATEGORY_SETCC:
    case ZYDIS_CATEGORY_SHIFT:
        return true;
    default:
        return decoded->mnemonic == ZYDIS_MNEMONIC_LEA || decoded->mnemonic == ZYDIS_MNEMONIC_LEAVE;
    }
}

/* Of memory, only the stack and the module's own variables are sure to be there. */
static enum quietness x86_quietness(const struct x86_instruction *x86)
{
    if (x86->decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
        return QUIET;
    enum quietness quietness = x86_only_computes(&x86->decoded) ? QUIET : NOT_QUIET;
    for (size_t i = 0; quietness != NOT_QUIET && i < x86->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &x86->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY ||
            operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        const ZydisRegister base = operand->mem.base;
        if (operand->mem.index != ZYDIS_REGISTER_NONE ||
            (base != ZYDIS_REGISTER_RSP && base != ZYDIS_REGISTER_RIP &&
             base != ZYDIS_REGISTER_RBP))
            quietness = NOT_QUIET;
        else if (base == ZYDIS_REGISTER_RBP)
            quietness = QUIET_IN_A_FRAME;
    }
    return quietness;
}

/* A retpoline's tail starts by storing the register that it jumps through. */
static void x86_see_through_thunk(const struct elf_image *image, struct step *step)
{
    const struct bytes thunk = elf_image_bytes_at(image, step->target_link_address);
    struct instruction call;
    struct x86_instruction store;
    if (thunk_called_at(SET_X86_64, thunk) != THUNK_JUMPS ||
        !instruction_decode(SET_X86_64, thunk, &call) ||
        !x86_decode(elf_image_bytes_at(image, step->target_link_address + (uint64_t)call.distance),
                    &store))
        return;
    step->flow = step->flow == FLOW_CALL ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
    step->target = x86_operand(&store.operands[1], 0);
    step->target_link_address = 0;
}

static bool describe_x86(const struct elf_image *image, struct bytes code, struct step *step)
{
    struct x86_instruction x86;
    if (!x86_decode(code, &x86))
        return false;
    const uint8_t row = x86.decoded.opcode & 0xf0;
    if (step->flow == FLOW_CONDITIONAL && (row == 0x70 || row == 0x80))
        step->condition = x86.decoded.opcode & 0x0f;
    step->is_refused = x86_is_refused(&x86.decoded);
    step->is_emulated = !step->is_refused && x86_is_emulated(&x86.decoded, step);
    step->is_nop = x86.decoded.mnemonic == ZYDIS_MNEMONIC_NOP;
    step->quietness = x86_quietness(&x86);
    x86_note_effects(&x86, step);
    if (step->flow == FLOW_INDIRECT_CALL || step->flow == FLOW_INDIRECT_JUMP)
        step->target = x86_operand(&x86.operands[0], step->link_address + x86.decoded.length);
    else if (step->flow == FLOW_CALL || step->flow == FLOW_JUMP)
        x86_see_through_thunk(image, step);
    return true;
}

/* Effects are not decoded, so an entry probe stays on the first instruction that can take one. */
static void describe_arm64(struct bytes code, struct step *step)
{
    static const uint32_t NOP = 0xd503201f;
    struct cursor cursor = cursor_over(code);
    const uint32_t word = cursor_u32(&cursor);
    const bool is_hint = (word & 0xfffff01f) == NOP;
    step->is_emulated = step->flow != FLOW_NEXT;
    step->is_refused = word == NOP;
    step->touches_memory = !is_hint;
    step->is_addition = (word & 0xff000000) == 0x8b000000;
    step->target = operand_register(word >> 5 & 31);
}

static bool read_steps(struct body *body)
{
    const struct elf_image *image = body->place.module->image;
    uint64_t at = body->place.link_address;
    do {
        const struct bytes code = elf_image_bytes_at(image, at);
        struct instruction instruction;
        if (!instruction_decode(instruction_set_of(image->arch), code, &instruction))
            return false;
        struct step step = {
            .link_address = at, .flow = instruction.flow, .condition = CONDITION_ALWAYS};
        if (step.flow == FLOW_CONDITIONAL || step.flow == FLOW_JUMP || step.flow == FLOW_CALL)
            step.target_link_address = at + (uint64_t)instruction.distance;
        if (image->arch == ARCH_ARM64)
            describe_arm64(code, &step);
        else if (!describe_x86(image, code, &step))
            return false;
        vec_push(&body->steps, step);
        at += instruction.size;
    } while (at < body->place.link_end);
    return at == body->place.link_end;
}

struct body body_read(struct function_place place)
{
    struct body body = {.place = place};
    body.is_sound = read_steps(&body);
    vec_foreach (step, &body.steps) {
        const uint64_t target = step->target_link_address;
        if (!body_holds(&body, target))
            continue;
        struct step *reached =
            &body.steps.items[vec_count_at_most(&body.steps, link_address, target) - 1];
        body.is_sound &= reached->link_address == target;
        reached->is_jumped_to |= step->flow != FLOW_CALL;
    }
    return body;
}

const struct step *body_step_at(const struct body *body, uint64_t link_address)
{
    const size_t count = vec_count_at_most(&body->steps, link_address, link_address);
    return count && body->steps.items[count - 1].link_address == link_address
               ? &body->steps.items[count - 1]
               : NULL;
}

void body_free(struct body *body)
{
    vec_free(&body->steps);
}

struct entry_point body_entry_point(const struct body *body, uint32_t needed_registers)
{
    enum {
        MAX_PASSED = 8
    };
    const enum arch arch = body->place.module->image->arch;
    const uint32_t kept = needed_registers | UINT32_C(1) << stack_pointer_register(arch);
    struct entry_point best = {0};
    uint32_t frame_size = empty_frame_size(arch);
    for (size_t i = 0; i < body->steps.count && i <= MAX_PASSED; i++) {
        const struct step *step = &body->steps.items[i];
        if (i && (step->is_jumped_to || !body->is_sound))
            break;
        if (!step->is_refused && (step->is_emulated || !best.step))
            best = (struct entry_point){step, frame_size};
        const bool may_pass = step->is_refused || (!step->touches_memory && !step->is_jumped_to);
        if (step->is_emulated || step->flow != FLOW_NEXT || !may_pass ||
            ((step->written_registers & kept) && !step->stack_growth))
            break;
        frame_size += step->stack_growth;
    }
    return best;
}

bool has_frame_at(struct module *module, uint64_t link_address)
{
    const struct cfi_function *rules = module_cfi(module, link_address);
    const struct cfi_row *row = rules ? cfi_function_row(rules, link_address) : NULL;
    const enum arch arch = module->image->arch;
    return row && !(row->cfa.kind == CFI_FROM_REGISTER &&
                    row->cfa.source == arch_registers(arch).stack_pointer &&
                    row->cfa.offset == empty_frame_size(arch));
}
