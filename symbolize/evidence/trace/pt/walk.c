#include "symbolize/evidence/trace/pt/walk.h"

enum {
    RETURN_STACK_SIZE = 64, /* as in the CPU */
    STEP_BATCH = 4096,
    /* Direct branches need no trace, so a wrong turn could follow them for ever. */
    MAX_STEPS_WITHOUT_TRACE = 1 << 16,
};

struct pending_return {
    const struct code_path *call; /* NULL where nothing more is known */
    uint64_t bias;
};

struct walker {
    struct follower *follower;
    const struct pt_flow *flow;
    uint32_t bit; /* the next to be used */
    const struct pt_item *item;
    const uint32_t *event;
    const struct pt_moment *moment;
    struct pending_return returns[RETURN_STACK_SIZE];
    size_t return_top;
    bool is_disabled;
    bool was_consistent;
    bool is_done;
};

/* At least 57 of them. */
static inline uint64_t outcomes_at(const uint8_t *bits, uint32_t position)
{
    uint64_t window;
    memcpy(&window, bits + position / 8, sizeof window);
    return window >> position % 8;
}

static inline void push_return(struct walker *walker, size_t *top, const struct code_path *call,
                               uint64_t bias)
{
    *top = (*top + 1) % RETURN_STACK_SIZE;
    walker->returns[*top] = (struct pending_return){call, bias};
}

static inline struct pending_return pop_return(struct walker *walker, size_t *top)
{
    const struct pending_return popped = walker->returns[*top];
    if (popped.call) {
        walker->returns[*top].call = NULL;
        *top = (*top - 1) % RETURN_STACK_SIZE;
    }
    return popped;
}

static void forget_returns(struct walker *walker)
{
    walker->returns[walker->return_top].call = NULL;
}

/*
 * Takes whole paths for as long as no event or time can lie within them. This loop is where nearly
 * all of a trace is decoded. Time is shared out by steps, so where it stops must depend on the
 * trace alone, and not on what is cached.
 */
static void run_paths(struct walker *walker)
{
    struct follower *follower = walker->follower;
    const struct pt_item *const items = walker->flow->items.items;
    while (items + *walker->event < walker->item)
        walker->event++;
    const uint32_t limit = MIN_OF(items[*walker->event].bit_position, walker->moment->bit_position);
    if (follower->marks_bias || walker->bit >= limit)
        return;
    vec_reserve(&follower->out->steps, follower->out->steps.count + STEP_BATCH);
    union step *out = follower->out->steps.items + follower->out->steps.count;
    const union step *const out_end = out + STEP_BATCH;
    const uint8_t *const bits = walker->flow->bits.items;
    const struct path_link *link = &follower->arrival->link;
    const struct pt_item *item = walker->item;
    size_t return_top = walker->return_top;
    uint64_t bias = follower->bias;
    uint32_t bit = walker->bit;
    uint64_t outcomes = outcomes_at(bits, bit);

    while (out < out_end) {
        /* This load need not wait for the path, as one for the outcomes after it would. */
        uint64_t window = outcomes_at(bits, bit);
        const struct code_path *path = path_link_follow(path_link_read(link), outcomes);
        if (RARELY(!path))
            path = code_graph_path(follower->graph, link, outcomes);
        uint32_t bit_after = bit + path->bit_count;
        if (RARELY(bit_after >= limit))
            break;
        window >>= path->bit_count;
        if (path->end <= END_CALL) {
            if (path->end == END_CALL)
                push_return(walker, &return_top, path, bias);
            link = &path->next;
        } else if (path->end == END_RETURN && item->bit_position > bit_after) {
            const struct code_path *call = walker->returns[return_top].call;
            if (RARELY(!call || !path_link_read(&call->after_call).word || !(window & 1)))
                break;
            bit_after++;
            window >>= 1;
            link = &call->after_call;
            bias = pop_return(walker, &return_top).bias;
        } else {
            if (RARELY(path->end == END_UNUSUAL || item->kind != ITEM_TARGET ||
                       !item->runtime_address))
                break;
            const struct cached_target *target =
                follower_target(follower, path->last, path->last_key, item->runtime_address);
            if (!target)
                break;
            if (path->end == END_INDIRECT_CALL)
                push_return(walker, &return_top, path, bias);
            else if (path->end == END_RETURN)
                pop_return(walker, &return_top);
            item++;
            link = &target->link;
            bias = target->bias;
        }
        bit = bit_after;
        outcomes = window;
        out++->path = path;
    }
    follower->out->steps.count = (size_t)(out - follower->out->steps.items);
    follower->arrival = path_link_table(path_link_read(link))->arrival;
    follower->bias = bias;
    walker->return_top = return_top;
    walker->item = item;
    walker->bit = bit;
}

static void pass_moments(struct walker *walker)
{
    const size_t item_position = (size_t)(walker->item - walker->flow->items.items);
    for (; walker->moment->bit_position <= walker->bit &&
           walker->moment->item_position <= item_position;
         walker->moment++)
        follower_set_time(walker->follower, walker->moment->time);
}

/* The time comes first, as it decides what code is there. */
static void go_to(struct walker *walker, uint64_t runtime_address)
{
    pass_moments(walker);
    if (!follower_arrive(walker->follower, runtime_address))
        forget_returns(walker);
}

static void lose_track(struct walker *walker, enum gap_cause cause)
{
    follower_gap(walker->follower, cause);
    forget_returns(walker);
    walker->was_consistent &= cause != GAP_DAMAGE;
}

/* While nothing is followed, passes over the trace up to the next address. */
static void find_address(struct walker *walker)
{
    struct follower *follower = walker->follower;
    const struct pt_item *item = walker->item;
    if (!follower->is_in_gap && item->bit_position != walker->bit)
        lose_track(walker, GAP_DAMAGE);
    walker->bit = item->bit_position;
    pass_moments(walker);
    walker->item++;
    switch (item->kind) {
    case ITEM_TARGET:
    case ITEM_ENABLE:
    case ITEM_SYNC:
    case ITEM_HINT:
        if (item->runtime_address &&
            (item->kind != ITEM_HINT || (follower->is_in_gap && !walker->is_disabled))) {
            walker->is_disabled = false;
            go_to(walker, item->runtime_address);
        }
        break;
    case ITEM_DISABLE:
        walker->is_disabled = true;
        break;
    case ITEM_OVERFLOW:
    case ITEM_DAMAGE:
        lose_track(walker, item->kind == ITEM_DAMAGE ? GAP_DAMAGE : GAP_OVERFLOW);
        break;
    case ITEM_END:
        walker->is_done = true;
        break;
    default:
        break;
    }
}

/* Some CPUs report this as an interrupt before the instruction (erratum SKD022). */
static bool enters_guest(const struct follower *follower, uint64_t runtime_address)
{
    const struct code_block *block = follower->arrival->to;
    const uint64_t into = runtime_address - (block->address + follower->bias);
    struct cursor code = cursor_at(code_block_bytes(block), into);
    return (cursor_uint(&code, 3) | 0x010000) == 0xc3010f; /* vmlaunch or vmresume */
}

/* Acts on the next item if it concerns the block that is about to run. */
static bool take_event(struct walker *walker)
{
    struct follower *follower = walker->follower;
    const struct pt_item *item = walker->item;
    const struct code_block *block = follower->arrival->to;
    const bool is_here = item->runtime_address - (block->address + follower->bias) < block->size;
    switch (item->kind) {
    case ITEM_SYNC:
    case ITEM_HINT:
        walker->item++;
        return true;
    case ITEM_OVERFLOW:
    case ITEM_DAMAGE:
        walker->item++;
        lose_track(walker, item->kind == ITEM_DAMAGE ? GAP_DAMAGE : GAP_OVERFLOW);
        return true;
    case ITEM_INTERRUPT:
    case ITEM_END:
        if (!is_here && item->runtime_address)
            return false;
        walker->was_consistent &= !enters_guest(follower, item->runtime_address);
        follower_run_until(follower, item->runtime_address ?: block->address + follower->bias);
        walker->is_done = item->kind == ITEM_END;
        walker->item++;
        pass_moments(walker);
        if (!walker->is_done)
            follower_stop(follower);
        return true;
    default:
        return false;
    }
}

/* For a branch that needs trace, when what comes next is neither an outcome nor a target. */
static void end_at_branch(struct walker *walker)
{
    const struct pt_item *item = walker->item;
    if (item->bit_position == walker->bit && item->kind == ITEM_DISABLE) {
        walker->item++;
        follower_stop(walker->follower);
    } else {
        lose_track(walker, GAP_DAMAGE);
    }
}

static void follow_target(struct walker *walker)
{
    if (walker->item->kind != ITEM_TARGET || !walker->item->runtime_address) {
        end_at_branch(walker);
        return;
    }
    if (walker->follower->last->flow == FLOW_FAR)
        follower_stop(walker->follower);
    go_to(walker, walker->item++->runtime_address);
}

static void follow_return(struct walker *walker, bool has_outcome)
{
    const struct pending_return pending = pop_return(walker, &walker->return_top);
    if (!has_outcome) {
        follow_target(walker);
    } else if (pending.call && (outcomes_at(walker->flow->bits.items, walker->bit++) & 1)) {
        const struct code_block *call = pending.call->last;
        go_to(walker, call->address + call->size + pending.bias);
    } else {
        /* The call may have been within code that could not be followed. */
        lose_track(walker, walker->follower->missed_code ? GAP_MISSING_CODE : GAP_DAMAGE);
    }
}

static void run_block(struct walker *walker)
{
    struct follower *follower = walker->follower;
    const bool has_outcome = walker->bit < walker->item->bit_position;
    if (!has_outcome && take_event(walker))
        return;
    const struct code_path *path = follower_run_block(follower);
    const struct code_block *block = path->last;
    const uint64_t next = block->address + follower->bias + block->size;
    const uint64_t target = block->address + follower->bias + (uint64_t)block->distance;
    if (block->flow == FLOW_CALL || block->flow == FLOW_INDIRECT_CALL)
        push_return(walker, &walker->return_top, path, follower->bias);
    switch (block->flow) {
    case FLOW_NEXT:
        go_to(walker, next);
        break;
    case FLOW_CONDITIONAL:
        if (has_outcome)
            go_to(walker, outcomes_at(walker->flow->bits.items, walker->bit++) & 1 ? target : next);
        else
            end_at_branch(walker);
        break;
    case FLOW_JUMP:
    case FLOW_CALL:
        /* It may leave a filter's range, which some CPUs say without the address (SKL014). */
        if (!has_outcome && walker->item->kind == ITEM_DISABLE &&
            (walker->item->runtime_address == target ||
             !trace_filter_admits(follower->recording, block->function->module,
                                  block->file_offset + (uint64_t)block->distance)))
            end_at_branch(walker);
        else
            go_to(walker, target);
        break;
    case FLOW_RETURN:
        follow_return(walker, has_outcome);
        break;
    default:
        follow_target(walker);
    }
}

bool pt_walk(struct follower *follower, const struct pt_flow *flow)
{
    struct walker walker = {.follower = follower,
                            .flow = flow,
                            .item = flow->items.items,
                            .event = flow->events.items,
                            .moment = flow->moments.items,
                            .was_consistent = true};
    follower_set_instruction_set(follower, SET_X86_64);
    uint64_t progress = 0;
    size_t steps_at_progress = 0;
    while (!walker.is_done) {
        pass_moments(&walker);
        if (!follower->arrival) {
            find_address(&walker);
            continue;
        }
        run_paths(&walker);
        run_block(&walker);
        const uint64_t used = walker.bit + (uint64_t)(walker.item - flow->items.items);
        if (used != progress) {
            progress = used;
            steps_at_progress = follower->out->steps.count;
        } else if (follower->out->steps.count - steps_at_progress > MAX_STEPS_WITHOUT_TRACE) {
            follower->out->steps.count = steps_at_progress;
            lose_track(&walker, GAP_DAMAGE);
        }
    }
    return walker.was_consistent;
}
