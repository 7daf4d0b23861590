#include "symbolize/unwind/join/witnesses.h"

void witnesses_free(struct witnesses *witnesses)
{
    vec_free(&witnesses->groups);
    vec_free(&witnesses->places);
    vec_free(&witnesses->spans);
    hash_index_free(&witnesses->place_index);
    id_map_free(&witnesses->group_index);
}

static uint32_t add_group(struct witnesses *witnesses, uint32_t place, uint32_t wider,
                          enum group_level level)
{
    vec_push(&witnesses->groups, (struct group){.place = place,
                                                .wider = wider,
                                                .caller = NO_ID,
                                                .first_narrower = NO_ID,
                                                .level = (uint8_t)level});
    return (uint32_t)witnesses->groups.count - 1;
}

static uint32_t find_place(struct witnesses *witnesses, const struct sighting *sighting)
{
    struct hash_probe probe = {hash_combine(sighting->stack_address, sighting->location)};
    for (uint32_t id; (id = hash_index_next(&witnesses->place_index, &probe)) != NO_ID;) {
        const struct place *place = &witnesses->places.items[id];
        if (place->stack_address == sighting->stack_address &&
            place->location == sighting->location)
            return place->group;
    }
    const uint32_t id = (uint32_t)witnesses->places.count;
    hash_index_add(&witnesses->place_index, &probe, id);
    vec_push(&witnesses->places,
             (struct place){.stack_address = sighting->stack_address,
                            .location = sighting->location,
                            .group = add_group(witnesses, id, NO_ID, LEVEL_PLACE),
                            .first_span = NO_ID,
                            .last_span = NO_ID,
                            .shortest_run = UINT32_MAX});
    return vec_last(&witnesses->places)->group;
}

static uint32_t find_within(struct witnesses *witnesses, uint32_t wider, uint32_t hash,
                            enum group_level level)
{
    const uint32_t first = witnesses->groups.items[wider].first_narrower;
    uint32_t id = first == NO_ID || witnesses->groups.items[first].hash == hash
                      ? first
                      : id_map_get(&witnesses->group_index, id_pair(wider, hash));
    if (id != NO_ID)
        return id;
    id = add_group(witnesses, witnesses->groups.items[wider].place, wider, level);
    witnesses->groups.items[id].hash = hash;
    if (first == NO_ID)
        witnesses->groups.items[wider].first_narrower = id;
    else
        id_map_put(&witnesses->group_index, id_pair(wider, hash), id);
    return id;
}

static uint32_t find_state(struct witnesses *witnesses, const struct sighting *sighting)
{
    const uint32_t call =
        find_within(witnesses, find_place(witnesses, sighting), sighting->registers, LEVEL_CALL);
    return find_within(witnesses, call, sighting->contents, LEVEL_STATE);
}

uint32_t witnesses_add_cut(struct witnesses *witnesses, const struct sighting *sighting)
{
    const uint32_t state = find_state(witnesses, sighting);
    struct group *call = &witnesses->groups.items[witnesses->groups.items[state].wider];
    if (call->cut_count < UINT16_MAX)
        call->cut_count++;
    return state;
}

/* The narrowest that holds both. `state` may be NO_CALLER. */
static uint32_t common_group(const struct group *groups, uint32_t so_far, uint32_t state)
{
    if (so_far == NO_ID || so_far == state)
        return state;
    if (!is_group(so_far) || !is_group(state) || groups[so_far].place != groups[state].place)
        return MANY_CALLERS;
    while (so_far != state) {
        uint32_t *narrower = groups[so_far].level > groups[state].level ? &so_far : &state;
        *narrower = groups[*narrower].wider;
    }
    return state;
}

static void extend_spans(struct witnesses *witnesses, uint32_t sample, uint32_t call,
                         uint32_t calling_place)
{
    struct place *place = place_of(witnesses, call);
    struct span *last =
        place->last_span == NO_ID ? NULL : &witnesses->spans.items[place->last_span];
    if (last && last->calling_place != calling_place) {
        place->shortest_run = MIN_OF(place->shortest_run, place->run);
        place->run = 0;
    }
    place->run++;
    const bool goes_on = last && last->calling_place == calling_place && last->call == call;
    if (goes_on && sample - last->last_sample <= MAX_SPAN_GAP) {
        last->last_sample = sample;
        return;
    }
    struct group *group = &witnesses->groups.items[call];
    if (!goes_on)
        group->has_come_back = group->witness_count > 0;
    place->call_count += group->witness_count == 0;
    place->last_span = (uint32_t)witnesses->spans.count;
    *(last ? &last->next : &place->first_span) = place->last_span;
    vec_push(&witnesses->spans, (struct span){sample, sample, call, calling_place, NO_ID});
}

static void witness(struct witnesses *witnesses, uint32_t sample, uint32_t state, uint32_t caller)
{
    struct group *groups = witnesses->groups.items;
    struct group *call = &groups[groups[state].wider];
    if (groups[state].witness_count != call->witness_count)
        call->has_many_states = true;
    extend_spans(witnesses, sample, groups[state].wider,
                 caller == NO_CALLER ? NO_CALLER : place_of(witnesses, caller)->group);
    for (uint32_t id = state; id != NO_ID; id = groups[id].wider) {
        groups[id].caller = common_group(groups, groups[id].caller, caller);
        if (groups[id].witness_count++ == 0)
            groups[id].first_witness = sample;
        groups[id].last_witness = sample;
    }
    place_of(witnesses, state)->is_deceptive |= groups[state].caller == MANY_CALLERS;
}

struct sorted_sighting {
    struct sighting sighting;
    uint32_t state;
};

void witnesses_read(struct witnesses *witnesses, const struct history *history,
                    uint64_t lowest_stack_address)
{
    /* Most frames were in the sample before too, and this spares them three lookups. */
    enum {
        CACHE_SIZE = 1024
    };
    AUTO_FREE struct sorted_sighting *cache = xcalloc(CACHE_SIZE, sizeof *cache);
    CLEANUP(history_reader_free)
    struct history_reader reader = {.log = cursor_over(buffer_bytes(&history->log))};
    for (uint32_t sample = 0; history_read(&reader); sample++) {
        uint32_t caller = reader.reaches_root ? NO_CALLER : NO_ID;
        for (size_t i = reader.frames.count;
             i-- > 0 && reader.frames.items[i].stack_address >= lowest_stack_address;) {
            const struct sighting *frame = &reader.frames.items[i];
            struct sorted_sighting *known = &cache[hash_u64(frame->stack_address) % CACHE_SIZE];
            if (!sighting_equal(&known->sighting, frame))
                *known = (struct sorted_sighting){*frame, find_state(witnesses, frame)};
            if (caller != NO_ID)
                witness(witnesses, sample, known->state, caller);
            caller = known->state;
        }
    }
}
