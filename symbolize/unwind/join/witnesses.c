#include "symbolize/unwind/join/witnesses.h"

#include "symbolize/unwind/join/lineage.h"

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

static struct hash_probe probe_for(const struct sighting *sighting)
{
    return (struct hash_probe){hash_combine(sighting->stack_address, sighting->location)};
}

/* Its group, or NO_ID. */
static uint32_t known_place(const struct witnesses *witnesses, const struct sighting *sighting,
                            struct hash_probe *probe)
{
    for (uint32_t id; (id = hash_index_next(&witnesses->place_index, probe)) != NO_ID;) {
        const struct place *place = &witnesses->places.items[id];
        if (place->stack_address == sighting->stack_address &&
            place->location == sighting->location)
            return place->group;
    }
    return NO_ID;
}

static uint32_t find_place(struct witnesses *witnesses, const struct sighting *sighting)
{
    struct hash_probe probe = probe_for(sighting);
    const uint32_t known = known_place(witnesses, sighting, &probe);
    if (known != NO_ID)
        return known;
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

static uint32_t find_state(struct witnesses *witnesses, uint32_t place,
                           const struct sighting *sighting)
{
    const uint32_t call = find_within(witnesses, place, sighting->registers, LEVEL_CALL);
    return find_within(witnesses, call, sighting->contents, LEVEL_STATE);
}

uint32_t witnesses_add_cut(struct witnesses *witnesses, const struct sighting *sighting)
{
    const uint32_t state = find_state(witnesses, find_place(witnesses, sighting), sighting);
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

/* A frame that has been the same, as have all outside it, since that sample. */
struct lasting_frame {
    uint32_t state;
    uint32_t first_sample;
    bool is_witness;
};

typedef VEC(struct lasting_frame) lasting_frames;

/* Ends all but the outermost frames. Its first witness has told all of each but how long it lasted.
 */
static void end_frames(struct witnesses *witnesses, lasting_frames *path, size_t kept_count,
                       uint32_t last_sample)
{
    struct group *groups = witnesses->groups.items;
    while (path->count > kept_count) {
        const struct lasting_frame frame = path->items[--path->count];
        const uint32_t repeats = last_sample - frame.first_sample;
        if (!frame.is_witness || repeats == 0)
            continue;
        struct place *place = place_of(witnesses, frame.state);
        place->run += repeats;
        witnesses->spans.items[place->last_span].last_sample = last_sample;
        for (uint32_t id = frame.state; id != NO_ID; id = groups[id].wider) {
            groups[id].witness_count += repeats;
            groups[id].last_witness = last_sample;
        }
    }
}

static void add_calling_places(struct witnesses *witnesses, const struct history *history,
                               struct thread_pool *threads)
{
    sightings frames = {0};
    uint64_t lowest = UINT64_MAX;
    vec_foreach (place, &witnesses->places) {
        vec_push(&frames, (struct sighting){place->stack_address, .location = place->location});
        lowest = MIN_OF(lowest, place->stack_address);
    }
    lineage_add_callers(&frames, history, lowest, threads);
    vec_foreach (frame, &frames)
        find_place(witnesses, frame);
    vec_free(&frames);
}

void witnesses_read(struct witnesses *witnesses, const struct history *history,
                    struct thread_pool *threads)
{
    add_calling_places(witnesses, history, threads);
    CLEANUP(history_reader_free)
    struct history_reader reader = history_reader_for(history, 0, 1);
    lasting_frames path = {0};
    uint32_t sample = 0;
    for (; history_read(&reader); sample++) {
        end_frames(witnesses, &path, reader.unchanged_count, sample - 1);
        for (size_t i = reader.frames.count - path.count; i-- > 0;) {
            const struct sighting *frame = &reader.frames.items[i];
            struct hash_probe probe = probe_for(frame);
            const uint32_t place = known_place(witnesses, frame, &probe);
            if (place == NO_ID)
                break;
            const uint32_t state = find_state(witnesses, place, frame);
            const uint32_t caller = path.count            ? vec_last(&path)->state
                                    : reader.reaches_root ? NO_CALLER
                                                          : NO_ID;
            if (caller != NO_ID)
                witness(witnesses, sample, state, caller);
            vec_push(&path, (struct lasting_frame){state, sample, caller != NO_ID});
        }
    }
    end_frames(witnesses, &path, 0, sample - 1);
    vec_free(&path);
}
