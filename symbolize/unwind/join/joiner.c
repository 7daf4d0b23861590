#include "symbolize/unwind/join/joiner.h"

#include "symbolize/unwind/join/verdict.h"

enum {
    /* Most threads never have a cut stack. Until one has, only its recent past is kept. */
    MAX_IDLE_HISTORY = 256 * KIB,
};

struct cut {
    struct sighting outermost;
    uint32_t sample;      /* its number in the thread's history */
    uint32_t outer_count; /* of the frames beyond that sighting, which frame pointers gave */
    uint32_t result;
};

struct thread_stacks {
    struct history history;
    VEC(struct cut) cuts;
};

struct joiner {
    struct locations *locations;
    struct stack_table *stacks;
    VEC(struct thread_stacks) threads;
    VEC(struct joined_stack) results;
};

struct joiner *joiner_create(struct locations *locations, struct stack_table *stacks)
{
    struct joiner *joiner = xmalloc(sizeof *joiner);
    *joiner = (struct joiner){.locations = locations, .stacks = stacks};
    return joiner;
}

static void forget_threads(struct joiner *joiner)
{
    vec_foreach (thread, &joiner->threads) {
        history_free(&thread->history);
        vec_free(&thread->cuts);
    }
    vec_free(&joiner->threads);
}

void joiner_destroy(struct joiner *joiner)
{
    forget_threads(joiner);
    vec_free(&joiner->results);
    free(joiner);
}

static bool may_join(const struct sighted_stack *sighted)
{
    return !sighted->is_whole && sighted->frames.count;
}

/* Notes the cut, if any, and returns the history that the sample is for. */
static struct history *enter(struct joiner *joiner, uint32_t thread_id,
                             const struct sighted_stack *sighted)
{
    if (thread_id >= joiner->threads.count)
        vec_resize(&joiner->threads, thread_id + 1);
    struct thread_stacks *thread = &joiner->threads.items[thread_id];
    if (may_join(sighted))
        vec_push(&thread->cuts,
                 (struct cut){*vec_last(&sighted->frames), thread->history.sample_count,
                              sighted->outer_count, (uint32_t)joiner->results.count});
    if (thread->cuts.count == 0 && thread->history.log.count > MAX_IDLE_HISTORY)
        history_free(&thread->history);
    return &thread->history;
}

static struct stack_ticket issue_ticket(struct joiner *joiner, uint32_t stack,
                                        const struct sighted_stack *sighted)
{
    const uint32_t result = (uint32_t)joiner->results.count;
    if (!may_join(sighted) && !sighted->is_cut)
        return (struct stack_ticket){(uint64_t)stack << 1};
    vec_push(&joiner->results,
             (struct joined_stack){stack, sighted->is_cut ? STACK_STAYS_CUT : STACK_AS_UNWOUND});
    return (struct stack_ticket){(uint64_t)result << 1 | 1};
}

struct stack_ticket joiner_add(struct joiner *joiner, uint32_t thread, uint32_t stack,
                               const struct sighted_stack *sighted)
{
    if (sighted->frames.count)
        history_append(enter(joiner, thread, sighted), sighted);
    return issue_ticket(joiner, stack, sighted);
}

struct stack_ticket joiner_add_drafted(struct joiner *joiner, uint32_t thread, uint32_t stack,
                                       struct sighted_stack *sighted,
                                       const struct history_draft *draft)
{
    struct history *history = sighted->frames.count ? enter(joiner, thread, sighted) : NULL;
    const struct stack_ticket ticket = issue_ticket(joiner, stack, sighted);
    if (history)
        history_append_drafted(history, sighted, draft);
    return ticket;
}

struct joined_stack joiner_redeem(const struct joiner *joiner, struct stack_ticket ticket)
{
    return ticket.number & 1
               ? joiner->results.items[ticket.number >> 1]
               : (struct joined_stack){(uint32_t)(ticket.number >> 1), STACK_AS_UNWOUND};
}

/* The callers of a frame, as they were found for an earlier sample. */
struct known_callers {
    uint32_t stack;
    uint32_t until_sample; /* the first for which they must be found anew */
    uint32_t depth;
    bool is_whole;
};

struct route_step {
    struct known_frame frame;
    uint32_t until_sample;
};

/* The work on one thread. */
struct joining {
    struct joiner *joiner;
    struct judge judge;
    VEC(struct known_callers) memos;
    struct id_map memo_index; /* by frame */
    VEC(struct route_step) route;
    u32_vec own_frames;
    uint64_t steps_left;
};

static struct known_callers *memo_of(struct joining *joining, struct known_frame frame)
{
    const uint64_t key = id_pair(frame.group, frame.is_proven);
    uint32_t index = id_map_get(&joining->memo_index, key);
    if (index == NO_ID) {
        index = (uint32_t)joining->memos.count;
        id_map_put(&joining->memo_index, key, index);
        vec_resize(&joining->memos, index + 1);
    }
    return &joining->memos.items[index];
}

static struct known_callers find_callers(struct joining *joining, struct known_frame frame,
                                         uint32_t sample)
{
    struct stack_table *stacks = joining->joiner->stacks;
    joining->route.count = 0;
    while (memo_of(joining, frame)->until_sample <= sample) {
        const struct verdict verdict = joining->steps_left
                                           ? judge_caller(&joining->judge, frame, sample)
                                           : (struct verdict){{NO_ID, false}, UINT32_MAX};
        joining->steps_left -= joining->steps_left > 0;
        const bool is_root = verdict.caller.group == NO_CALLER;
        if (is_root || verdict.caller.group == NO_ID) {
            *memo_of(joining, frame) = (struct known_callers){
                is_root ? EMPTY_STACK : stack_table_push(stacks, EMPTY_STACK, TRUNCATED_LOCATION),
                verdict.until_sample, 0, is_root};
            break;
        }
        vec_push(&joining->route, (struct route_step){frame, verdict.until_sample});
        frame = verdict.caller;
    }
    struct known_callers callers = *memo_of(joining, frame);
    while (joining->route.count) {
        const struct route_step step = joining->route.items[--joining->route.count];
        callers.stack = stack_table_push(
            stacks, callers.stack, place_of(&joining->judge.witnesses, frame.group)->location);
        callers.until_sample = MIN_OF(callers.until_sample, step.until_sample);
        callers.depth++;
        frame = step.frame;
        *memo_of(joining, frame) = callers;
    }
    return callers;
}

static void join_cut(struct joining *joining, const struct cut *cut, uint32_t state)
{
    struct stack_table *stacks = joining->joiner->stacks;
    struct joined_stack *result = &joining->joiner->results.items[cut->result];
    const struct known_callers callers =
        find_callers(joining, (struct known_frame){state, false}, cut->sample);
    if (callers.depth < cut->outer_count + !callers.is_whole)
        return;

    /* The sample's own frames come after the marker, and must agree as far as they go. */
    u32_vec *own = &joining->own_frames;
    stack_table_items(stacks, result->stack, own);
    const size_t first = cut->outer_count + 1;
    if (first >= own->count || own->items[0] != TRUNCATED_LOCATION ||
        own->items[first] != cut->outermost.location)
        return;
    for (uint32_t at = callers.stack, i = cut->outer_count; i > 0; i--) {
        if (stacks->nodes.items[at].item != own->items[i])
            return;
        at = stacks->nodes.items[at].caller;
    }
    result->stack = callers.stack;
    for (size_t i = first; i < own->count; i++)
        result->stack = stack_table_push(stacks, result->stack, own->items[i]);
    if (callers.is_whole)
        result->fate = STACK_JOINED;
}

static void join_thread(struct joiner *joiner, struct thread_stacks *thread, struct rivals *rivals,
                        uint64_t frame_limit)
{
    struct joining joining = {
        .joiner = joiner, .judge = {.rivals = rivals}, .steps_left = 16 * frame_limit};
    struct witnesses *witnesses = &joining.judge.witnesses;
    u32_vec states = {0};
    vec_foreach (cut, &thread->cuts)
        vec_push(&states, witnesses_add_cut(witnesses, &cut->outermost));
    witnesses_read(witnesses, &thread->history, joiner->locations->machine->sources.threads);
    history_free(&thread->history);
    for (size_t i = 0; i < states.count && joiner->stacks->nodes.count < frame_limit; i++)
        join_cut(&joining, &thread->cuts.items[i], states.items[i]);
    vec_free(&states);
    vec_free(&joining.own_frames);
    vec_free(&joining.route);
    vec_free(&joining.memos);
    id_map_free(&joining.memo_index);
    judge_free(&joining.judge);
}

void joiner_finish(struct joiner *joiner, uint64_t frame_limit)
{
    CLEANUP(rivals_free) struct rivals rivals = {.locations = joiner->locations};
    vec_foreach (thread, &joiner->threads)
        if (thread->cuts.count)
            join_thread(joiner, thread, &rivals, frame_limit);
    forget_threads(joiner);
}
