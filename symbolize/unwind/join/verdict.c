/*
 * The same return address at the same stack address does not prove the same callers: two callers
 * with frames of one size put a function in the same place. In clang that misleads about one time
 * in a hundred. So a caller is taken from, in this order:
 *
 *  1. Witnesses with the same registers and contents, if they all agree. Those are the callers' own
 *     variables, so such a witness has nearly always seen the very same call.
 *  2. All witnesses of the place, if they agree, and either the code shows no other way there or
 *     they saw very many calls. To be near in time is not enough.
 *  3. The witnesses on both sides in time, if callers change there only after long runs.
 *
 * If the code does show another way, which no witness has seen, agreement says nothing. Then only
 * a call counts that was seen both before and after: closely, or with registers that no other had.
 */
#include "symbolize/unwind/join/verdict.h"

enum {
    FEW_WITNESSES = 8,
    MANY_CALLS = 64,
    BRIEF_CUTS = 4,
};

void judge_free(struct judge *judge)
{
    witnesses_free(&judge->witnesses);
    vec_free(&judge->notes);
}

/* One frame of one sample. */
struct hearing {
    struct judge *judge;
    const struct group *groups;
    const struct place *place;
    struct place_notes *notes;
    uint32_t sample;
    uint32_t until_sample;
};

/* Every question about time goes through this, so that the verdict is known to last. */
static bool is_before(struct hearing *hearing, uint32_t sample)
{
    if (hearing->sample >= sample)
        return false;
    hearing->until_sample = MIN_OF(hearing->until_sample, sample);
    return true;
}

/* The witnesses of the place on either side. They may be the same span, or NULL. */
struct neighbours {
    const struct span *before;
    const struct span *after;
};

static struct neighbours find_neighbours(struct hearing *hearing)
{
    const struct span *spans = hearing->judge->witnesses.spans.items;
    uint32_t *begun = &hearing->notes->begun_span;
    uint32_t next = *begun ? spans[*begun - 1].next : hearing->place->first_span;
    for (; next != NO_ID && !is_before(hearing, spans[next].first_sample); next = spans[next].next)
        *begun = next + 1;
    const struct span *before = *begun ? &spans[*begun - 1] : NULL;
    if (before && is_before(hearing, before->last_sample))
        return (struct neighbours){before, before};
    return (struct neighbours){before, next == NO_ID ? NULL : &spans[next]};
}

static enum rivalry rivalry_of(const struct hearing *hearing)
{
    if (!hearing->notes->rivalry)
        hearing->notes->rivalry = (uint8_t)find_rivals(
            hearing->judge->rivals, &hearing->judge->witnesses, hearing->place->group);
    return hearing->notes->rivalry;
}

static bool is_known(uint32_t caller)
{
    return caller != NO_ID && caller != MANY_CALLERS;
}

/* Whether this call, and no other like it, was under way on both sides of the sample. */
static bool lasts_through(struct hearing *hearing, const struct group *call)
{
    return !call->has_come_back && hearing->place->call_count > 1 &&
           !is_before(hearing, call->first_witness) && is_before(hearing, call->last_witness);
}

static bool judge_by_same_call(struct hearing *hearing, struct known_frame frame,
                               struct known_frame *caller)
{
    const struct group *group = &hearing->groups[frame.group];
    const struct group *call = group->level == LEVEL_STATE ? &hearing->groups[group->wider] : group;
    if (group->level == LEVEL_PLACE)
        return false;
    if (group->witness_count == 0) {
        /* Other contents may mean another call, unless they are known to keep changing. */
        if (!(call->has_many_states && call->witness_count >= FEW_WITNESSES) &&
            !lasts_through(hearing, call))
            return false;
        group = call;
    }
    *caller = (struct known_frame){group->caller, frame.is_proven || lasts_through(hearing, call)};
    if (!is_known(group->caller) || caller->is_proven)
        return is_known(group->caller);
    if (hearing->groups[hearing->place->group].caller == MANY_CALLERS)
        return !hearing->place->is_deceptive;
    if (rivalry_of(hearing) != RIVALS_EXIST)
        return true;
    const struct neighbours near = find_neighbours(hearing);
    return near.before && near.before == near.after && &hearing->groups[near.before->call] == call;
}

static bool judge_by_place(struct hearing *hearing, struct known_frame frame,
                           struct known_frame *caller)
{
    const struct group *groups = hearing->groups;
    const struct group *all = &groups[hearing->place->group];
    if (!is_known(all->caller))
        return false;
    *caller = (struct known_frame){all->caller, false};
    if (all->caller == NO_CALLER)
        return true;
    /* This may be another call than the witnesses', so its caller's registers are not known. */
    caller->group = place_of(&hearing->judge->witnesses, all->caller)->group;
    const enum rivalry rivalry = rivalry_of(hearing);
    if (rivalry == RIVALS_IMPOSSIBLE ||
        (rivalry == RIVALS_NONE && all->witness_count >= FEW_WITNESSES))
        return true;
    /* A call that is often cut and never witnessed is just what another caller would look like. */
    const struct group *own = &groups[frame.group];
    const uint32_t cut_count = (own->level == LEVEL_STATE ? &groups[own->wider] : own)->cut_count;
    return rivalry != RIVALS_EXIST && cut_count <= BRIEF_CUTS &&
           hearing->place->call_count >= MANY_CALLS;
}

static bool judge_by_neighbours(struct hearing *hearing, struct known_frame frame,
                                struct known_frame *caller)
{
    const struct neighbours near = find_neighbours(hearing);
    if (!near.before || !near.after || near.before->calling_place != near.after->calling_place)
        return false;
    const struct group *call = &hearing->groups[near.before->call];
    const bool may_be_that_call =
        hearing->groups[frame.group].level == LEVEL_PLACE && near.before->call == near.after->call;
    if (may_be_that_call && lasts_through(hearing, call)) {
        *caller = (struct known_frame){call->caller, true};
        return true;
    }
    *caller = (struct known_frame){near.before->calling_place, false};
    return MIN_OF(hearing->place->shortest_run, hearing->place->run) >= FEW_WITNESSES &&
           (hearing->groups[hearing->place->group].caller == MANY_CALLERS ||
            (may_be_that_call && rivalry_of(hearing) != RIVALS_EXIST));
}

struct verdict judge_caller(struct judge *judge, struct known_frame frame, uint32_t sample)
{
    const struct witnesses *witnesses = &judge->witnesses;
    vec_resize(&judge->notes, witnesses->places.count);
    struct hearing hearing = {.judge = judge,
                              .groups = witnesses->groups.items,
                              .place = place_of(witnesses, frame.group),
                              .notes =
                                  &judge->notes.items[witnesses->groups.items[frame.group].place],
                              .sample = sample,
                              .until_sample = UINT32_MAX};
    struct known_frame caller;
    const bool is_found = judge_by_same_call(&hearing, frame, &caller) ||
                          judge_by_place(&hearing, frame, &caller) ||
                          judge_by_neighbours(&hearing, frame, &caller);
    /* Only a signal leads to a lower address, and that way lie circles. */
    if (!is_found || (is_group(caller.group) && place_of(witnesses, caller.group)->stack_address <=
                                                    hearing.place->stack_address))
        caller = (struct known_frame){NO_ID, false};
    return (struct verdict){caller, hearing.until_sample};
}
