#include "symbolize/unwind/derive/tracker.h"

#include "core/base/buffer.h"

#include <dwarf.h>

enum {
    BASE_NOTHING = CFI_REGISTER_COUNT,
    FIRST_OWN_BASE,
    MAX_NESTED_LOADS = 2,
};

void tracker_free(struct tracker *tracker)
{
    vec_free(&tracker->addresses);
}

static struct term loaded_from(struct tracker *tracker, struct term address)
{
    vec_push(&tracker->addresses, address);
    return (struct term){FIRST_OWN_BASE + (uint32_t)tracker->addresses.count - 1, 0};
}

static struct term unknown(struct tracker *tracker)
{
    return loaded_from(tracker, (struct term){BASE_NOTHING, 0});
}

static struct term plus(struct term term, int64_t number)
{
    return (struct term){term.base, (int32_t)(uint32_t)(term.number + number)};
}

void tracker_begin(struct tracker *tracker, bool is_after_call, struct path_state *state)
{
    tracker->addresses.count = 0;
    state->stored_count = 0;
    for (uint32_t i = 0; i < CFI_REGISTER_COUNT; i++)
        state->registers[i] = (struct term){i, 0};
    if (is_after_call)
        state->registers[arch_registers(tracker->arch).return_address] = unknown(tracker);
}

static struct term load(struct tracker *tracker, const struct path_state *state,
                        struct term address)
{
    for (size_t i = 0; i < state->stored_count; i++)
        if (term_equal(state->stored[i].address, address))
            return state->stored[i].value;
    return loaded_from(tracker, address);
}

static void store(const struct tracker *tracker, struct path_state *state, struct term address,
                  struct term value)
{
    const uint8_t stack_pointer = arch_registers(tracker->arch).stack_pointer;
    size_t slot = 0;
    while (slot < state->stored_count && !term_equal(state->stored[slot].address, address))
        slot++;
    if (slot == ARRAY_COUNT(state->stored) ||
        (address.base != stack_pointer && address.base != state->registers[stack_pointer].base))
        return;
    state->stored[slot] = (struct stored_term){address, value};
    if (slot == state->stored_count)
        state->stored_count++;
}

static void pass_move(struct tracker *tracker, struct move move, struct path_state *state)
{
    struct term *registers = state->registers;
    const struct term sum = plus(registers[move.base], move.number);
    switch (move.kind) {
    case MOVE_COPY:
        registers[move.subject] = sum;
        break;
    case MOVE_LOAD:
        registers[move.subject] = load(tracker, state, sum);
        break;
    case MOVE_STORE:
        store(tracker, state, sum,
              move.subject == NO_REGISTER ? unknown(tracker) : registers[move.subject]);
        break;
    case MOVE_CONSTANT:
        registers[move.subject] = (struct term){BASE_NOTHING, move.number};
        break;
    default: {
        const int64_t number = registers[move.number].number;
        registers[move.subject] =
            registers[move.number].base == BASE_NOTHING
                ? plus(registers[move.base], move.kind == MOVE_ADD ? number : -number)
                : unknown(tracker);
    }
    }
}

void tracker_pass(struct tracker *tracker, const struct stack_effect *effect,
                  struct path_state *state)
{
    for (size_t i = 0; i < effect->move_count; i++)
        pass_move(tracker, effect->moves[i], state);
    for (uint32_t left = effect->clobbered; left; left &= left - 1)
        state->registers[__builtin_ctz(left)] = unknown(tracker);
}

static bool append_expression(const struct tracker *tracker, struct term term, unsigned loads_left,
                              byte_buffer *code)
{
    if (term.base < BASE_NOTHING) {
        buffer_append_u8(code, (uint8_t)(DW_OP_breg0 + term.base));
        buffer_append_u8(code, 0);
    } else if (term.base > BASE_NOTHING && loads_left &&
               append_expression(tracker, tracker->addresses.items[term.base - FIRST_OWN_BASE],
                                 loads_left - 1, code)) {
        buffer_append_u8(code, DW_OP_deref);
    } else {
        return false;
    }
    buffer_append_u8(code, DW_OP_const4s);
    buffer_append_u32(code, (uint32_t)term.number);
    buffer_append_u8(code, DW_OP_plus);
    return true;
}

static struct cfi_rule expression_rule(const struct tracker *tracker, enum cfi_rule_kind kind,
                                       struct term term, struct arena *arena)
{
    AUTO_BUFFER byte_buffer code = {0};
    if (!append_expression(tracker, term, MAX_NESTED_LOADS, &code))
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    return (struct cfi_rule){.kind = (uint8_t)kind,
                             .expression = arena_copy(arena, code.items, code.count),
                             .expression_size = (uint32_t)code.count};
}

static struct cfi_rule saved_at(int64_t offset)
{
    return (struct cfi_rule){.kind = CFI_SAVED_AT_OFFSET, .offset = offset};
}

static struct cfi_rule from_register(uint32_t source, int64_t offset)
{
    return (struct cfi_rule){
        .kind = CFI_FROM_REGISTER, .source = (uint8_t)source, .offset = offset};
}

static struct cfi_rule rule_for(const struct tracker *tracker, struct term value, struct term cfa,
                                struct arena *arena)
{
    if (value.base < BASE_NOTHING && value.number == 0)
        return from_register(value.base, 0);
    if (value.base <= BASE_NOTHING || value.number)
        return expression_rule(tracker, CFI_IS_EXPRESSION, value, arena);
    const struct term address = tracker->addresses.items[value.base - FIRST_OWN_BASE];
    return address.base == cfa.base
               ? saved_at((int64_t)address.number - cfa.number)
               : expression_rule(tracker, CFI_SAVED_AT_EXPRESSION, address, arena);
}

/* `rules` is by register. */
static const struct cfi_row *make_row(enum arch arch, struct cfi_rule cfa,
                                      const struct cfi_rule *rules, struct arena *arena)
{
    struct cfi_row row = {.cfa = cfa, .return_register = arch_registers(arch).return_address};
    if (cfa.kind == CFI_UNDEFINED || rules[row.return_register].kind == CFI_UNDEFINED)
        return NULL;
    struct cfi_rule changed[CFI_REGISTER_COUNT];
    for (unsigned i = 0; i < CFI_REGISTER_COUNT; i++) {
        if (rules[i].kind == CFI_UNCHANGED ||
            (rules[i].kind == CFI_FROM_REGISTER && rules[i].source == i))
            continue;
        changed[row.rule_count] = rules[i];
        changed[row.rule_count++].target = (uint8_t)i;
    }
    if (row.rule_count)
        row.rules = arena_copy(arena, changed, row.rule_count * sizeof *changed);
    return arena_copy(arena, &row, sizeof row);
}

const struct cfi_row *row_by_return(struct tracker *tracker, const struct path_state *state,
                                    uint8_t link, struct arena *arena)
{
    const struct arch_registers numbers = arch_registers(tracker->arch);
    const struct term top = state->registers[numbers.stack_pointer];
    const struct term cfa = plus(top, numbers.pushed_by_call);
    if (cfa.base == numbers.stack_pointer && cfa.number < 0)
        return NULL;
    const struct term return_address =
        numbers.pushed_by_call ? load(tracker, state, top) : state->registers[link];
    struct cfi_rule rules[CFI_REGISTER_COUNT] = {0};
    rules[numbers.return_address] = rule_for(tracker, return_address, cfa, arena);
    for (uint32_t left = numbers.preserved; left; left &= left - 1)
        rules[__builtin_ctz(left)] =
            rule_for(tracker, state->registers[__builtin_ctz(left)], cfa, arena);
    return make_row(tracker->arch,
                    cfa.base < BASE_NOTHING
                        ? from_register(cfa.base, cfa.number)
                        : expression_rule(tracker, CFI_IS_EXPRESSION, cfa, arena),
                    rules, arena);
}

/* Where the value is now that the register had on entry. */
static struct cfi_rule find_first_value(struct arch_registers numbers,
                                        const struct path_state *state, uint32_t number)
{
    const struct term first = {number, 0};
    if (term_equal(state->registers[number], first))
        return (struct cfi_rule){.kind = CFI_UNCHANGED};
    for (size_t i = 0; i < state->stored_count; i++)
        if (term_equal(state->stored[i].value, first) &&
            state->stored[i].address.base == numbers.stack_pointer)
            return saved_at((int64_t)state->stored[i].address.number - numbers.pushed_by_call);
    for (uint32_t i = 0; i < CFI_REGISTER_COUNT; i++)
        if (term_equal(state->registers[i], first))
            return from_register(i, 0);
    return (struct cfi_rule){.kind = CFI_UNDEFINED};
}

const struct cfi_row *row_since_entry(const struct tracker *tracker, const struct path_state *state,
                                      struct arena *arena)
{
    const struct arch_registers numbers = arch_registers(tracker->arch);
    struct cfi_rule rules[CFI_REGISTER_COUNT] = {0};
    rules[numbers.return_address] = numbers.pushed_by_call
                                        ? saved_at(-(int64_t)numbers.pushed_by_call)
                                        : find_first_value(numbers, state, numbers.return_address);
    for (uint32_t left = numbers.preserved; left; left &= left - 1)
        rules[__builtin_ctz(left)] =
            find_first_value(numbers, state, (uint32_t)__builtin_ctz(left));

    /* Another path may have taken more of the stack, so a frame pointer is the best anchor. */
    const struct term *registers = state->registers;
    const struct cfi_rule record = rules[numbers.frame_pointer];
    const bool has_record =
        record.kind == CFI_SAVED_AT_OFFSET &&
        term_equal(
            registers[numbers.frame_pointer],
            plus((struct term){numbers.stack_pointer, numbers.pushed_by_call}, record.offset));
    uint32_t anchor = has_record ? numbers.frame_pointer : numbers.stack_pointer;
    for (uint32_t i = 0; i < CFI_REGISTER_COUNT && registers[anchor].base != numbers.stack_pointer;
         i++)
        if (numbers.preserved >> i & 1)
            anchor = i;
    if (registers[anchor].base != numbers.stack_pointer)
        return NULL;
    return make_row(
        tracker->arch,
        from_register(anchor, (int64_t)numbers.pushed_by_call - registers[anchor].number), rules,
        arena);
}
