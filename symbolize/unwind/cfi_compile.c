/* Runs a function's DW_CFA program once, and keeps the rules at each address where they change. */
#include "symbolize/unwind/cfi_entry.h"

#include <dwarf.h>

enum {
    MAX_REMEMBERED_STATES = 64
};

struct rule_set {
    struct cfi_rule cfa;
    struct cfi_rule registers[CFI_REGISTER_COUNT];
};

struct compiler {
    const struct cfi_table *table;
    const struct cfi_common *common;
    struct cursor program;
    uint64_t link_address;
    struct rule_set now;
    struct rule_set initial;
    VEC(struct rule_set) remembered;
    VEC(struct cfi_row) rows;
    VEC(struct cfi_rule) rules;
};

static void emit_row(struct compiler *compiler)
{
    struct cfi_row row = {.link_address = compiler->link_address,
                          .cfa = compiler->now.cfa,
                          .return_register = compiler->common->return_register,
                          .is_signal_frame = compiler->common->is_signal_frame};
    for (unsigned target = 0; target < CFI_REGISTER_COUNT; target++) {
        struct cfi_rule rule = compiler->now.registers[target];
        rule.target = (uint8_t)target;
        if (rule.kind != CFI_UNCHANGED) {
            vec_push(&compiler->rules, rule);
            row.rule_count++;
        }
    }
    vec_push(&compiler->rows, row);
}

static void move_to(struct compiler *compiler, uint64_t link_address)
{
    compiler->program.failed |= link_address < compiler->link_address;
    if (compiler->program.failed || link_address == compiler->link_address)
        return;
    emit_row(compiler);
    compiler->link_address = link_address;
}

static void advance(struct compiler *compiler, uint64_t units)
{
    move_to(compiler, compiler->link_address + units * compiler->common->code_alignment);
}

static int64_t scaled(const struct compiler *compiler, uint64_t factor)
{
    return (int64_t)(factor * (uint64_t)compiler->common->data_alignment);
}

static struct cfi_rule offset_rule(const struct compiler *compiler, enum cfi_rule_kind kind,
                                   uint64_t factor)
{
    return (struct cfi_rule){.kind = (uint8_t)kind, .offset = scaled(compiler, factor)};
}

static struct cfi_rule register_rule(uint64_t source, int64_t offset)
{
    if (source >= CFI_REGISTER_COUNT)
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    return (struct cfi_rule){
        .kind = CFI_FROM_REGISTER, .source = (uint8_t)source, .offset = offset};
}

static struct cfi_rule expression_rule(struct compiler *compiler, enum cfi_rule_kind kind)
{
    const struct bytes code = cursor_bytes(&compiler->program, cursor_uleb128(&compiler->program));
    return (struct cfi_rule){
        .kind = (uint8_t)kind, .expression = code.data, .expression_size = (uint32_t)code.size};
}

/* The instructions whose first operand is the register that they describe. */
static void describe_register(struct compiler *compiler, uint8_t opcode, uint64_t target)
{
    struct cursor *program = &compiler->program;
    struct cfi_rule rule = {.kind = CFI_UNCHANGED};
    switch (opcode) {
    case DW_CFA_offset_extended:
        rule = offset_rule(compiler, CFI_SAVED_AT_OFFSET, cursor_uleb128(program));
        break;
    case DW_CFA_offset_extended_sf:
        rule = offset_rule(compiler, CFI_SAVED_AT_OFFSET, (uint64_t)cursor_sleb128(program));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule = offset_rule(compiler, CFI_SAVED_AT_OFFSET, -cursor_uleb128(program));
        break;
    case DW_CFA_val_offset:
        rule = offset_rule(compiler, CFI_IS_OFFSET, cursor_uleb128(program));
        break;
    case DW_CFA_val_offset_sf:
        rule = offset_rule(compiler, CFI_IS_OFFSET, (uint64_t)cursor_sleb128(program));
        break;
    case DW_CFA_restore_extended:
        rule = compiler->initial.registers[target % CFI_REGISTER_COUNT];
        break;
    case DW_CFA_undefined:
        rule.kind = CFI_UNDEFINED;
        break;
    case DW_CFA_same_value:
        break;
    case DW_CFA_register:
        rule = register_rule(cursor_uleb128(program), 0);
        break;
    case DW_CFA_expression:
        rule = expression_rule(compiler, CFI_SAVED_AT_EXPRESSION);
        break;
    case DW_CFA_val_expression:
        rule = expression_rule(compiler, CFI_IS_EXPRESSION);
        break;
    default:
        program->failed = true;
    }
    if (target < CFI_REGISTER_COUNT)
        compiler->now.registers[target] = rule;
}

static void describe_cfa(struct compiler *compiler, uint8_t opcode)
{
    struct cursor *program = &compiler->program;
    struct cfi_rule *cfa = &compiler->now.cfa;
    const bool has_register = cfa->kind == CFI_FROM_REGISTER;
    uint64_t source = has_register ? cfa->source : CFI_REGISTER_COUNT;
    int64_t offset = has_register ? cfa->offset : 0;
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
        source = cursor_uleb128(program);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        offset = (int64_t)cursor_uleb128(program);
    else if (opcode != DW_CFA_def_cfa_register)
        offset = scaled(compiler, (uint64_t)cursor_sleb128(program));
    *cfa = register_rule(source, offset);
}

static void run_extended(struct compiler *compiler, uint8_t opcode)
{
    struct cursor *program = &compiler->program;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* the unwinder strips signatures from every address */
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(program);
        break;
    case DW_CFA_set_loc:
        move_to(compiler, cfi_read_pointer(program, compiler->common->pointer_encoding,
                                           compiler->table->section_link_address));
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(compiler, cursor_uint(program, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_remember_state:
        program->failed |= compiler->remembered.count == MAX_REMEMBERED_STATES;
        vec_push(&compiler->remembered, compiler->now);
        break;
    case DW_CFA_restore_state:
        if (compiler->remembered.count)
            compiler->now = compiler->remembered.items[--compiler->remembered.count];
        else
            program->failed = true;
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        describe_cfa(compiler, opcode);
        break;
    case DW_CFA_def_cfa_expression:
        compiler->now.cfa = expression_rule(compiler, CFI_IS_EXPRESSION);
        break;
    default:
        describe_register(compiler, opcode, cursor_uleb128(program));
    }
}

static bool run(struct compiler *compiler, struct cursor program)
{
    compiler->program = program;
    while (cursor_remaining(&compiler->program)) {
        const uint8_t opcode = cursor_u8(&compiler->program);
        const uint8_t operand = opcode & 0x3f;
        if ((opcode & 0xc0) == DW_CFA_advance_loc)
            advance(compiler, operand);
        else if ((opcode & 0xc0) == DW_CFA_offset)
            describe_register(compiler, DW_CFA_offset_extended, operand);
        else if ((opcode & 0xc0) == DW_CFA_restore)
            describe_register(compiler, DW_CFA_restore_extended, operand);
        else
            run_extended(compiler, opcode);
    }
    return !compiler->program.failed;
}

static void store_rows(const struct compiler *compiler, struct cfi_function *function)
{
    const size_t row_count = compiler->rows.count;
    function->row_count = row_count;
    function->rows = xmalloc(row_count * sizeof(struct cfi_row) +
                             compiler->rules.count * sizeof(struct cfi_rule));
    struct cfi_rule *rules = (struct cfi_rule *)(function->rows + row_count);
    for (size_t i = 0; i < compiler->rules.count; i++)
        rules[i] = compiler->rules.items[i];
    for (size_t i = 0; i < row_count; i++) {
        function->rows[i] = compiler->rows.items[i];
        function->rows[i].rules = rules;
        rules += function->rows[i].rule_count;
    }
}

void cfi_compile(const struct cfi_table *table, const struct cfi_common *common,
                 struct cursor instructions, struct cfi_function *function)
{
    struct compiler compiler = {.table = table,
                                .common = common,
                                .link_address = function->link_address,
                                .now.cfa.kind = CFI_UNDEFINED};
    bool sound = run(&compiler, common->instructions);
    compiler.initial = compiler.now;
    sound = sound && run(&compiler, instructions);
    if (!sound)
        compiler.now.cfa = (struct cfi_rule){.kind = CFI_UNDEFINED};
    emit_row(&compiler);
    store_rows(&compiler, function);
    vec_free(&compiler.remembered);
    vec_free(&compiler.rows);
    vec_free(&compiler.rules);
}
