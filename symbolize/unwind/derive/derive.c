#include "symbolize/unwind/derive/derive.h"

#include "symbolize/elf/plt.h"

enum {
    MAX_SEARCH_STEPS = 1 << 15,
    MAX_MODULE_STEPS = 1 << 27,
    MAX_KEPT_EFFECTS = 1 << 16,
    MAX_OPEN_PATHS = 1024,
    MAX_UNNAMED_FUNCTION_SIZE = 1 << 16,
};

/* Paths are followed in this order. */
enum doubt {
    DOUBT_NONE,
    DOUBT_CALL,  /* it may never come back */
    DOUBT_TABLE, /* the cases of a switch are only taken to follow its jump */
    DOUBT_COUNT,
};

struct open_path {
    uint64_t link_address;
    bool has_called;
    bool has_switched;
    struct term top_at_call; /* the highest that the stack pointer was at a call */
    struct path_state state;
};

struct search {
    struct deriver *deriver;
    struct frame_place place;
    uint64_t link_start; /* of the function; both are zero if it is not known */
    uint64_t link_end;
    VEC(struct open_path) open[DOUBT_COUNT];
    uint32_t step_count;
    bool is_incomplete;
};

void deriver_free(struct deriver *deriver)
{
    tracker_free(&deriver->tracker);
    arena_free(&deriver->rows);
    vec_free(&deriver->effects);
    id_map_free(&deriver->effect_by_address);
    vec_free(&deriver->last_search);
}

static void search_free(struct search *search)
{
    for (size_t i = 0; i < DOUBT_COUNT; i++)
        vec_free(&search->open[i]);
}

static uint32_t find_effect(struct deriver *deriver, uint64_t link_address)
{
    const uint32_t known = id_map_get(&deriver->effect_by_address, link_address);
    if (known != NO_ID)
        return known;
    const struct bytes code = elf_image_bytes_at(deriver->module->image, link_address);
    const enum arch arch = deriver->tracker.arch;
    struct stack_effect effect;
    if (!(arch == ARCH_ARM64 ? stack_effect_arm64(code, &effect)
                             : stack_effect_x86(instruction_set_of(arch), code, &effect)))
        return NO_ID;
    id_map_put(&deriver->effect_by_address, link_address, (uint32_t)deriver->effects.count);
    vec_push(&deriver->effects, effect);
    vec_push(&deriver->last_search, 0);
    return (uint32_t)deriver->effects.count - 1;
}

static struct term stack_top(const struct search *search, const struct open_path *path)
{
    return path->state.registers[arch_registers(search->deriver->tracker.arch).stack_pointer];
}

static void begin_search(struct search *search, uint64_t link_address, bool is_after_call)
{
    struct deriver *deriver = search->deriver;
    if (deriver->effects.count > MAX_KEPT_EFFECTS) {
        deriver->effects.count = deriver->last_search.count = 0;
        id_map_free(&deriver->effect_by_address);
        deriver->effect_by_address = (struct id_map){0};
    }
    deriver->search_count++;
    struct open_path path = {.link_address = link_address, .has_called = is_after_call};
    tracker_begin(&deriver->tracker, is_after_call, &path.state);
    path.top_at_call = stack_top(search, &path);
    vec_push(&search->open[DOUBT_NONE], path);
}

static void postpone(struct search *search, const struct open_path *path, uint64_t link_address,
                     enum doubt doubt)
{
    if (search->open[doubt].count == MAX_OPEN_PATHS) {
        search->is_incomplete = true;
        return;
    }
    vec_push(&search->open[doubt], *path);
    vec_last(&search->open[doubt])->link_address = link_address;
}

static bool next_path(struct search *search, struct open_path *path)
{
    for (size_t i = 0; i < DOUBT_COUNT; i++) {
        if (search->open[i].count) {
            *path = search->open[i].items[--search->open[i].count];
            return true;
        }
    }
    return false;
}

/* False if the path ends here: at a trap, or where another has been. */
static bool next_effect(struct search *search, const struct open_path *path,
                        struct stack_effect *effect)
{
    struct deriver *deriver = search->deriver;
    const uint32_t id =
        search->step_count++ < MAX_SEARCH_STEPS && deriver->step_count++ < MAX_MODULE_STEPS
            ? find_effect(deriver, path->link_address)
            : NO_ID;
    search->is_incomplete |= id == NO_ID;
    if (id == NO_ID || deriver->last_search.items[id] == deriver->search_count)
        return false;
    deriver->last_search.items[id] = deriver->search_count;
    *effect = deriver->effects.items[id];
    return true;
}

static bool is_in_function(const struct search *search, uint64_t link_address)
{
    return link_address >= search->link_start && link_address < search->link_end;
}

static bool is_above(struct term a, struct term b)
{
    return a.base != b.base || a.number > b.number;
}

static bool ends_function(const struct search *search, uint64_t link_address)
{
    if (is_in_function(search, link_address - 1))
        return link_address == search->link_end;
    const struct elf_symbol *symbol = module_symbol(search->deriver->module, link_address - 1);
    return symbol && symbol->is_sized && symbol->link_end == link_address;
}

/* Passes the instruction. False if the path does not go straight on. */
static bool advance(struct search *search, struct open_path *path,
                    const struct stack_effect *effect)
{
    const uint64_t next = path->link_address + effect->size;
    const uint64_t target = path->link_address + (uint64_t)(int64_t)effect->distance;
    tracker_pass(&search->deriver->tracker, effect, &path->state);
    path->link_address = next;
    switch (effect->flow) {
    case FLOW_CONDITIONAL:
        /* Forward first, which is the short way through an unrolled loop. */
        postpone(search, path, MIN_OF(next, target), DOUBT_NONE);
        path->link_address = MAX_OF(next, target);
        return true;
    case FLOW_JUMP:
        path->link_address = target;
        return true;
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        if (!path->has_called || is_above(stack_top(search, path), path->top_at_call))
            path->top_at_call = stack_top(search, path);
        path->has_called = true;
        if (!ends_function(search, next))
            postpone(search, path, next, DOUBT_CALL);
        return false;
    default:
        return !effect->traps && next != search->link_end && effect->flow != FLOW_RETURN &&
               effect->flow != FLOW_INDIRECT_JUMP;
    }
}

/* A jump to such a place is a tail call, which is as good as a return. */
static bool starts_other_function(const struct search *search, uint64_t link_address)
{
    struct module *module = search->deriver->module;
    if (is_in_function(search, link_address))
        return false;
    if (plt_contains(module->image, link_address))
        return true;
    const struct cfi_function *function = module_cfi(module, link_address);
    const struct cfi_row *row = function ? cfi_function_row(function, link_address) : NULL;
    return row && function->link_address == link_address &&
           cfi_row_is_bare(row, search->deriver->tracker.arch);
}

/* A jump through a register, where nothing was popped, may be a tail call or a switch. */
enum way_kind {
    WAY_SURE,
    WAY_PAST_SWITCH,
    WAY_BY_TAIL_CALL,
    WAY_COUNT,
};

struct way_out {
    const struct cfi_row *rows[WAY_COUNT];
    bool exists;
};

static void take_way_out(struct search *search, const struct open_path *path, uint8_t link,
                         enum way_kind kind, struct way_out *way)
{
    struct deriver *deriver = search->deriver;
    /* A function seldom calls with nothing on the stack. More likely the path has run on, past a
       call that never comes back, into another function. */
    if (path->has_called && !is_above(stack_top(search, path), path->top_at_call))
        return;
    const struct cfi_row **row =
        &way->rows[kind == WAY_SURE && path->has_switched ? WAY_PAST_SWITCH : kind];
    *row = *row ?: row_by_return(&deriver->tracker, &path->state, link, &deriver->rows);
    way->exists = true;
}

static void follow_to_return(struct search *search, struct open_path *path, struct way_out *way)
{
    const struct arch_registers numbers = arch_registers(search->deriver->tracker.arch);
    for (struct stack_effect effect; next_effect(search, path, &effect);) {
        const bool goes_on = advance(search, path, &effect);
        if (effect.flow == FLOW_RETURN) {
            take_way_out(search, path, effect.branch_register, WAY_SURE, way);
        } else if (effect.flow == FLOW_INDIRECT_JUMP) {
            const bool has_popped =
                is_above(stack_top(search, path), (struct term){numbers.stack_pointer, 0}) &&
                is_above(stack_top(search, path), path->top_at_call);
            take_way_out(search, path, numbers.return_address,
                         has_popped ? WAY_SURE : WAY_BY_TAIL_CALL, way);
            path->has_switched = true;
            search->is_incomplete = true;
            if (!has_popped && !ends_function(search, path->link_address))
                postpone(search, path, path->link_address, DOUBT_TABLE);
        } else if (effect.flow == FLOW_JUMP && starts_other_function(search, path->link_address)) {
            take_way_out(search, path, numbers.return_address, WAY_SURE, way);
            return;
        }
        if (!goes_on)
            return;
    }
}

static struct way_out find_way_out(struct search *search)
{
    struct way_out way = {0};
    const uint64_t start = search->place.link_address + search->place.is_in_call;
    if (start != search->link_end)
        begin_search(search, start, search->place.is_in_call);
    for (struct open_path path;
         !way.rows[WAY_SURE] && !way.rows[WAY_PAST_SWITCH] && next_path(search, &path);)
        follow_to_return(search, &path, &way);
    return way;
}

static const struct cfi_row *find_way_in(struct search *search)
{
    struct deriver *deriver = search->deriver;
    const struct frame_place place = search->place;
    const struct term empty = {arch_registers(deriver->tracker.arch).stack_pointer, 0};
    /* A place that no direct branch reaches is a case of a switch, in the frame of its jump. */
    const struct cfi_row *at_table = NULL;
    begin_search(search, search->link_start, false);
    for (struct open_path path; next_path(search, &path);) {
        struct stack_effect effect;
        while (is_in_function(search, path.link_address) && next_effect(search, &path, &effect)) {
            const bool is_there =
                path.link_address + (place.is_in_call ? effect.size - 1U : 0) == place.link_address;
            const bool goes_on = (!is_there || place.is_in_call) && advance(search, &path, &effect);
            if (is_there)
                return row_since_entry(&deriver->tracker, &path.state, &deriver->rows);
            if (effect.flow == FLOW_INDIRECT_JUMP &&
                (!at_table || !term_equal(stack_top(search, &path), empty)))
                at_table = row_since_entry(&deriver->tracker, &path.state, &deriver->rows);
            if (!goes_on)
                break;
        }
    }
    return at_table;
}

static const struct cfi_row *derive_within(struct deriver *deriver, uint64_t link_start,
                                           uint64_t link_end, struct frame_place place)
{
    CLEANUP(search_free)
    struct search search = {
        .deriver = deriver, .place = place, .link_start = link_start, .link_end = link_end};
    return is_in_function(&search, place.link_address) ? find_way_in(&search) : NULL;
}

const struct cfi_row *derive_frame_from(struct deriver *deriver, uint64_t entry_link_address,
                                        struct frame_place place)
{
    return derive_within(deriver, entry_link_address,
                         entry_link_address + MAX_UNNAMED_FUNCTION_SIZE, place);
}

/* Only the way in shows that the saved frame pointer is part of a chain. */
static bool may_hide_frame_record(const struct cfi_row *row, enum arch arch)
{
    const struct arch_registers numbers = arch_registers(arch);
    const struct cfi_rule *saved = cfi_row_rule(row, numbers.frame_pointer);
    return saved && saved->kind == CFI_SAVED_AT_OFFSET && saved->offset == -2 * numbers.word_size &&
           !cfi_row_has_frame_record(row, arch);
}

static bool is_anchored_in_stack(const struct cfi_row *row, enum arch arch)
{
    const struct arch_registers numbers = arch_registers(arch);
    return row->cfa.kind == CFI_FROM_REGISTER &&
           (row->cfa.source == numbers.stack_pointer || (numbers.preserved >> row->cfa.source & 1));
}

struct derived_frame derive_frame(struct deriver *deriver, struct frame_place place)
{
    const enum arch arch = deriver->tracker.arch;
    CLEANUP(search_free) struct search search = {.deriver = deriver, .place = place};
    if (plt_contains(deriver->module->image, place.link_address)) {
        struct path_state untouched;
        tracker_begin(&deriver->tracker, false, &untouched);
        return (struct derived_frame){
            row_since_entry(&deriver->tracker, &untouched, &deriver->rows), true, false};
    }
    const struct cfi_function *function = module_cfi(deriver->module, place.link_address);
    const struct elf_symbol *symbol =
        function ? NULL : module_symbol(deriver->module, place.link_address);
    const bool is_bounded = function || (symbol && symbol->is_sized);
    if (is_bounded) {
        search.link_start = function ? function->link_address : symbol->link_address;
        search.link_end = function ? function->link_end : symbol->link_end;
    }
    const struct way_out way = find_way_out(&search);
    const struct cfi_row *sure = way.rows[WAY_SURE];
    struct derived_frame frame = {sure, sure != NULL, !way.exists && !search.is_incomplete};
    const bool knows_entry = function || (symbol && !strstr(symbol->name, ".cold"));
    /* Code that switches stacks returns to another caller than its own. */
    const bool is_sure = sure && is_anchored_in_stack(sure, arch);
    if (knows_entry && (!is_sure || may_hide_frame_record(sure, arch))) {
        const struct cfi_row *row =
            is_bounded ? derive_within(deriver, search.link_start, search.link_end, place)
                       : derive_within(deriver, symbol->link_address, symbol->link_end, place);
        if (row && (!is_sure || cfi_row_has_frame_record(row, arch)))
            frame.row = row;
    }
    frame.row = frame.row ?: way.rows[WAY_PAST_SWITCH] ?: way.rows[WAY_BY_TAIL_CALL];
    return frame;
}

bool call_ends_in_trap(struct deriver *deriver, struct frame_place place)
{
    enum {
        REACH = 8
    };
    uint64_t link_address = place.link_address + 1;
    for (int i = 0; place.is_in_call && i < REACH; i++) {
        const uint32_t id = find_effect(deriver, link_address);
        if (id == NO_ID)
            break;
        const struct stack_effect *effect = &deriver->effects.items[id];
        if (effect->traps)
            return true;
        if (effect->flow != FLOW_NEXT && effect->flow != FLOW_FAR && effect->flow != FLOW_CALL &&
            effect->flow != FLOW_INDIRECT_CALL)
            break;
        link_address += effect->size;
    }
    return false;
}
