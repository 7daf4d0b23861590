/*
 * Walks Lua's calls. Nothing lists the states that a thread is running, but each of those points
 * to its innermost protected call, which lies on that thread's native stack. They are found from
 * the last walk's outermost, through the arguments of `resume`, or else on the native stack.
 */
#pragma once

#include "sampler/scripts/walk/walk.h"

/* Offsets and tags that 5.3 and 5.4 share. */
enum {
    LUA_OBJECT_TAG = 8,
    LUA_STATE_GLOBAL = 24,
    LUA_STATE_CALL = 32,
    LUA_STATE_SIZE = 256, /* at most */
    LUA_CALL_FUNCTION = 0,
    LUA_CALL_PREVIOUS = 16,
    LUA_CLOSURE_PROTO = 24,
    LUA_CLOSURE_UPVALUES = 32,
    LUA_PROTO_SIZES = 20, /* of the constants, and then of the code */
    LUA_VALUE_TAG = 8,
    LUA_VALUE_SIZE = 16,

    LUA_TAG_COLLECTABLE = 0x40,
    LUA_TAG_STRING = 4,
    LUA_TAG_TABLE = 5,
    LUA_TAG_CLOSURE = 6,
    LUA_TAG_THREAD = 8,
    LUA_TAG_LONG_STRING = 0x14,
    LUA_TAG_C_CLOSURE = 0x26,

    LUA_CALL_KIND = 2, /* set for Lua's functions in 5.3, and for the others in 5.4 */
    LUA_CALL_IS_TAIL = 32,
};

enum {
    LUA_MAX_STACK_DISTANCE = 1 << 20,
    LUA_SEARCHED_WORDS = 2048,
    LUA_MAX_SKIPPED_SEARCHES = 31,
};

static inline bool lua_is_script_call(const struct walk *walk, uint16_t status)
{
    return ((status & LUA_CALL_KIND) != 0) == (walk->result.interpreter.minor_version == 3);
}

/* Returns the call's status, which is its last field. */
static inline uint16_t lua_load_call(struct walk *walk, uint64_t call)
{
    const uint32_t status_offset = walk->result.interpreter.lua.call_status;
    walk_load(walk, call, status_offset + (uint32_t)sizeof(uint16_t));
    return (uint16_t)walk_field(walk, status_offset);
}

/* Zero if the value has another tag. */
static inline uint64_t lua_object_at(struct walk *walk, uint64_t value, uint8_t tag)
{
    struct {
        uint64_t object;
        uint8_t tag;
    } read;
    walk_read(walk, value, &read, LUA_VALUE_TAG + 1);
    return read.tag == (tag | LUA_TAG_COLLECTABLE) ? read.object : 0;
}

/* As in struct running_state; zero unless this thread runs the state. */
static inline uint64_t lua_depth_of(struct walk *walk, uint64_t state)
{
    const struct lua_layout *layout = &walk->result.interpreter.lua;
    if (!state || walk_byte(walk, state + LUA_OBJECT_TAG) != LUA_TAG_THREAD)
        return 0;
    const uint64_t jump = walk_word(walk, state + layout->state_jump);
    if (jump)
        return jump - walk->result.stack_pointer < LUA_MAX_STACK_DISTANCE ? jump : 0;
    /* A host may call its main state without protection. */
    const uint64_t global = walk_word(walk, state + LUA_STATE_GLOBAL);
    return walk_word(walk, state + LUA_STATE_CALL) - state > LUA_STATE_SIZE &&
                   walk_word(walk, global + layout->global_main_thread) == state
               ? walk->result.stack_pointer + LUA_MAX_STACK_DISTANCE
               : 0;
}

static inline struct running_state *lua_state(struct walk *walk, uint32_t index)
{
    uint64_t slot = index;
    __asm__ volatile("" : "+r"(slot));
    return &walk->states[slot & (WALK_MAX_STATES - 1)];
}

/* Takes a state that runs within all those that were known when `limit` was set. */
static inline bool lua_add_state(struct walk *walk, uint64_t state)
{
    const uint64_t depth = lua_depth_of(walk, state);
    if (!depth || depth >= walk->limit)
        return false;
    if (walk->state_count < WALK_MAX_STATES)
        *lua_state(walk, walk->state_count) = (struct running_state){state, depth};
    walk->state_count++;
    walk->found = depth;
    return true;
}

/* `position` is the innermost known state; it becomes zero if that runs a script. */
static inline long lua_resume_step(uint32_t turn, struct walk *const *context)
{
    (void)turn;
    struct walk *walk = *context;
    walk->limit = walk->found;
    const uint64_t call = walk_word(walk, walk->position + LUA_STATE_CALL);
    if (lua_is_script_call(walk, lua_load_call(walk, call))) {
        walk->position = 0;
        return WALK_STOP;
    }
    const uint64_t function = walk_field(walk, LUA_CALL_FUNCTION);
    const uint64_t wrapper = lua_object_at(walk, function, LUA_TAG_C_CLOSURE);
    const uint64_t resumed = lua_object_at(
        walk, wrapper ? wrapper + LUA_CLOSURE_UPVALUES : function + LUA_VALUE_SIZE, LUA_TAG_THREAD);
    if (!lua_add_state(walk, resumed))
        return WALK_STOP;
    walk->position = resumed;
    return WALK_GO_ON;
}

/* States are met from the inside out. `found` is the depth of the last. */
static inline long lua_search_step(uint32_t turn, struct walk *const *context)
{
    struct walk *walk = *context;
    const uint64_t slot = walk->result.stack_pointer + turn * sizeof(uint64_t);
    if (slot >= walk->limit)
        return WALK_STOP;
    /* A piece ends where a page may, so it is readable if its first word is. */
    const uint32_t in_piece = slot % WALK_OBJECT_SIZE;
    if ((turn == 0 || in_piece < sizeof slot) &&
        !walk_load(walk, slot, WALK_OBJECT_SIZE - in_piece))
        return WALK_STOP;
    const uint64_t word = walk_field(walk, slot - walk->object_runtime_address);
    uint8_t tag;
    if (word % sizeof word || word >> 16 == 0 || word >> 48 || word == walk->position ||
        word - slot + LUA_MAX_STACK_DISTANCE / 16 < LUA_MAX_STACK_DISTANCE / 8 ||
        !walk_probe(walk, word + LUA_OBJECT_TAG, &tag, sizeof tag) || tag != LUA_TAG_THREAD ||
        lua_depth_of(walk, word) <= walk->found)
        return WALK_GO_ON;
    walk->position = word;
    lua_add_state(walk, word);
    return WALK_GO_ON;
}

/* A search takes many reads, so one that fails is repeated ever more seldom. */
static inline void lua_search(struct walk *walk)
{
    struct walk_hint *hint = &walk->hint;
    if (hint->searches_to_skip) {
        hint->searches_to_skip--;
        return;
    }
    const uint32_t known = walk->state_count;
    walk->found = 0;
    WALK_REPEAT(LUA_SEARCHED_WORDS, lua_search_step, walk);
    if (walk->state_count == known) {
        if (hint->failed_searches < 4 * LUA_MAX_SKIPPED_SEARCHES)
            hint->failed_searches++;
        hint->searches_to_skip = hint->failed_searches / 4;
        return;
    }
    hint->failed_searches = 0;
    if (!known)
        hint->state_runtime_address = lua_state(walk, walk->state_count - 1)->runtime_address;
}

/* Finds the innermost state beyond the depth `limit`, as `outer_position` with depth `found`. */
static inline long lua_next_state_step(uint32_t turn, struct walk *const *context)
{
    struct walk *walk = *context;
    const struct running_state *state = lua_state(walk, turn);
    if (turn >= walk->state_count)
        return WALK_STOP;
    if (state->depth > walk->limit && state->depth < walk->found) {
        walk->found = state->depth;
        walk->outer_position = state->runtime_address;
    }
    return WALK_GO_ON;
}

static inline long lua_enter_state(struct walk *walk)
{
    walk->found = UINT64_MAX;
    WALK_REPEAT(WALK_MAX_STATES, lua_next_state_step, walk);
    if (walk->found == UINT64_MAX)
        return walk_end(walk, WALK_DONE);
    walk->limit = walk->found;
    walk->position = walk_word(walk, walk->outer_position + LUA_STATE_CALL);
    walk->found = walk_word(walk, walk->outer_position + LUA_STATE_GLOBAL);
    return WALK_GO_ON;
}

/*
 * `position` is the next call of the state `outer_position`, or zero between states. `found` is
 * that state's global one.
 */
static inline long lua_call_step(uint32_t turn, struct walk *const *context)
{
    struct walk *walk = *context;
    const struct interpreter *interpreter = &walk->result.interpreter;
    const bool is_5_3 = interpreter->minor_version == 3;
    const uint64_t call = walk->position;
    if (!call)
        return lua_enter_state(walk);
    const uint16_t status = lua_load_call(walk, call);
    walk->position = walk_field(walk, LUA_CALL_PREVIOUS);
    if (!walk->position) {
        walk_mark(walk, WALKED_FIRST | WALKED_COROUTINE_START | WALKED_WITHOUT_CALLER);
        return call - walk->outer_position < LUA_STATE_SIZE ? WALK_GO_ON
                                                            : walk_end(walk, WALK_UNSOUND);
    }
    if (status & (is_5_3 ? 256 : 128))
        walk_mark(walk, WALKED_FINALIZER);
    if (status & (is_5_3 ? 4 : 8)) /* in a hook */
        walk_mark(walk, WALKED_WITHOUT_CALLER);
    if (!lua_is_script_call(walk, status)) {
        walk_mark(walk, WALKED_FIRST | WALKED_WITHOUT_CALLER);
        walk->pending_flags = WALKED_IN_NATIVE_CALL;
        return WALK_GO_ON;
    }
    const uint64_t closure =
        lua_object_at(walk, walk_field(walk, LUA_CALL_FUNCTION), LUA_TAG_CLOSURE);
    /* A call that is returning has a result in place of its function. */
    if (!closure)
        return turn == 1 ? WALK_GO_ON : walk_end(walk, WALK_UNSOUND);
    if (walk->result.frame_count >= WALK_MAX_FRAMES)
        return WALK_STOP;
    struct walked_frame *walked = walk_frame(walk, walk->result.frame_count++);
    *walked = (struct walked_frame){.holder = closure, .flags = walk->pending_flags};
    walked->context = walk->found;
    walked->instruction = walk_field(walk, interpreter->lua.call_instruction);
    walked->flags |= (status & (is_5_3 ? 8 : 4) ? WALKED_FIRST : 0) |
                     (status & LUA_CALL_IS_TAIL ? WALKED_WITHOUT_CALLER : 0);
    walk->pending_flags = 0;
    return WALK_GO_ON;
}

static inline void lua_walk(struct walk *walk)
{
    walk->result.frame_count = walk->state_count = walk->pending_flags = 0;
    walk->limit = UINT64_MAX;
    walk->position = walk->hint.state_runtime_address;
    if (lua_add_state(walk, walk->position)) {
        WALK_REPEAT(WALK_MAX_STATES, lua_resume_step, walk);
    } else if (!walk_has_signature(walk)) {
        walk->result.status = WALK_FOREIGN;
        return;
    }
    if (!walk->state_count)
        walk->position = 0;
    if (walk->position || !walk->state_count)
        lua_search(walk);
    walk->result.status = WALK_UNSOUND;
    if (walk->state_count > WALK_MAX_STATES)
        return;
    walk->position = walk->limit = 0;
    walk->result.status = WALK_CUT;
    WALK_REPEAT(2 * WALK_MAX_FRAMES, lua_call_step, walk);
}

/* Fills in `code` and `fingerprint`; the first stays zero if the holder is no closure. */
static inline void lua_identify(struct walk *walk, struct walked_frame *frame)
{
    const struct interpreter *interpreter = &walk->result.interpreter;
    const struct lua_layout *layout = &interpreter->lua;
    const uint64_t proto = frame->code ?: walk_word(walk, frame->holder + LUA_CLOSURE_PROTO);
    frame->code = 0;
    walk_load(walk, proto, layout->proto_source + (uint32_t)sizeof(uint64_t));
    if ((uint8_t)walk_field(walk, LUA_OBJECT_TAG) != (interpreter->minor_version == 3 ? 9 : 10))
        return;
    uint64_t hash =
        walk_mix(walk_field(walk, layout->proto_line), walk_field(walk, LUA_PROTO_SIZES));
    hash = walk_mix(hash, walk_field(walk, layout->proto_source));
    frame->fingerprint = (uint32_t)walk_mix(hash, walk_field(walk, layout->proto_code));
    frame->code = proto;
}
