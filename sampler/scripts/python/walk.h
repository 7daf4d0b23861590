/* Walks CPython's frames, from the state of the sampled thread. */
#pragma once

#include "sampler/scripts/walk/walk.h"

enum {
    PYTHON_MAX_THREADS = 4096,
    PYTHON_FIRST_OWNER_IN_C = 3, /* such a frame only marks where the interpreter was entered */
    PYTHON_REFERENCE_TAGS = 3,
};

/* These reach past the last field that a walk needs. */
static inline uint32_t python_frame_extent(const struct python_layout *layout)
{
    return layout->frame_owner + 1;
}

static inline uint32_t python_code_extent(const struct python_layout *layout)
{
    return layout->code_lines + (uint32_t)sizeof(uint64_t);
}

/* The innermost frame of a thread state. Until 3.12, `cframe` gets its _PyCFrame. */
static inline uint64_t python_frame_of(struct walk *walk, uint64_t state, uint64_t *cframe)
{
    const struct interpreter *interpreter = &walk->result.interpreter;
    const struct python_layout *layout = &interpreter->python;
    if (walk_word(walk, state + layout->thread_id) != walk->own_tid)
        return 0;
    *cframe = walk_word(walk, state + layout->thread_frame);
    return interpreter->minor_version > 12 ? *cframe
                                           : walk_word(walk, *cframe + layout->cframe_frame);
}

/* `outer_position` is the next interpreter, and `position` the next of its threads. */
static inline long python_search_step(uint32_t turn, struct walk *const *context)
{
    (void)turn;
    struct walk *walk = *context;
    const struct python_layout *layout = &walk->result.interpreter.python;
    const uint64_t state = walk->position, interpreter = walk->outer_position;
    uint64_t cframe = 0;
    if (!state && !interpreter)
        return WALK_STOP;
    if (!state) {
        walk->position = walk_word(walk, interpreter + layout->first_thread);
        walk->outer_position = walk_word(walk, interpreter + layout->next_interpreter);
        return WALK_GO_ON;
    }
    if (python_frame_of(walk, state, &cframe)) {
        walk->hint.state_runtime_address = state;
        return WALK_STOP;
    }
    walk->position = walk_word(walk, state + layout->next_thread);
    return WALK_GO_ON;
}

/* The frames so far are run by the native frame that holds `anchor`. */
static inline long python_end_run(struct walk *walk, uint64_t anchor)
{
    if (anchor < walk->result.stack_pointer)
        return walk_end(walk, WALK_UNSOUND);
    struct walked_frame *last = walk_frame(walk, walk->result.frame_count - 1);
    if (walk->result.frame_count && !(last->flags & WALKED_FIRST)) {
        last->flags |= WALKED_FIRST;
        last->anchor = anchor;
    }
    return WALK_GO_ON;
}

/* `position` is the next frame. */
static inline long python_frame_step(uint32_t turn, struct walk *const *context)
{
    (void)turn;
    struct walk *walk = *context;
    const uint32_t minor_version = walk->result.interpreter.minor_version;
    const struct python_layout *layout = &walk->result.interpreter.python;
    const uint64_t frame = walk->position;
    if (!frame)
        return walk_end(walk, WALK_DONE);
    if (!walk_load(walk, frame, python_frame_extent(layout)))
        return walk_end(walk, WALK_UNSOUND);
    walk->position = walk_field(walk, layout->frame_previous);
    /* In 3.11 this is `is_entry`, of a frame that has code. */
    const uint8_t owner = (uint8_t)walk_field(walk, layout->frame_owner);
    if (minor_version > 11 && owner >= PYTHON_FIRST_OWNER_IN_C)
        return python_end_run(walk, frame);
    if (walk->result.frame_count >= WALK_MAX_FRAMES)
        return WALK_STOP;

    struct walked_frame *walked = walk_frame(walk, walk->result.frame_count++);
    *walked = (struct walked_frame){0};
    walked->holder = walk_field(walk, layout->frame_code) & ~(uint64_t)PYTHON_REFERENCE_TAGS;
    walked->context = walk_field(walk, layout->frame_globals);
    walked->instruction = walk_field(walk, layout->frame_instruction);
    if (minor_version > 11 || !owner)
        return WALK_GO_ON;
    const uint64_t cframe = walk->outer_position;
    walk->outer_position = walk_word(walk, cframe + layout->cframe_previous);
    if (walk_word(walk, walk->outer_position + layout->cframe_frame) != walk->position)
        return walk_end(walk, WALK_UNSOUND);
    return python_end_run(walk, cframe);
}

static inline void python_walk(struct walk *walk)
{
    const struct interpreter *interpreter = &walk->result.interpreter;
    struct walk_hint *hint = &walk->hint;
    uint64_t cframe = 0;
    walk->result.frame_count = 0;
    walk->position = hint->state_runtime_address
                         ? python_frame_of(walk, hint->state_runtime_address, &cframe)
                         : 0;
    if (!walk->position) {
        walk->result.status = walk_has_signature(walk) ? WALK_DONE : WALK_FOREIGN;
        if (walk->result.status == WALK_FOREIGN)
            return;
        /* A library's own threads never have a state, and the list may be long. */
        if (hint->searches_to_skip) {
            hint->searches_to_skip--;
            return;
        }
        const uint64_t old_state = hint->state_runtime_address;
        hint->state_runtime_address = walk->position = 0;
        walk->outer_position = walk_word(walk, interpreter->state_runtime_address +
                                                   interpreter->python.first_interpreter);
        WALK_REPEAT(PYTHON_MAX_THREADS, python_search_step, walk);
        if (!hint->state_runtime_address) {
            hint->state_runtime_address = old_state;
            hint->searches_to_skip = ++hint->failed_searches > 64 && !old_state ? 15 : 0;
            return;
        }
        walk->position = python_frame_of(walk, hint->state_runtime_address, &cframe);
    }
    walk->outer_position = cframe;
    walk->result.status = WALK_CUT;
    WALK_REPEAT(2 * WALK_MAX_FRAMES + 1, python_frame_step, walk);
}

/* Fills in `code` and `fingerprint`; the first stays zero if the holder is no code. */
static inline void python_identify(struct walk *walk, struct walked_frame *frame)
{
    const struct interpreter *interpreter = &walk->result.interpreter;
    const struct python_layout *layout = &interpreter->python;
    const uint64_t code = frame->holder;
    frame->code = 0;
    if (!walk_load(walk, code, python_code_extent(layout)) ||
        walk_field(walk, layout->object_type) != interpreter->code_type_runtime_address)
        return;
    uint64_t hash = walk_mix((uint32_t)walk_field(walk, layout->code_line),
                             walk_field(walk, layout->code_name));
    hash = walk_mix(hash, walk_field(walk, layout->code_file));
    hash = walk_mix(hash, walk_field(walk, layout->code_lines));
    frame->fingerprint = (uint32_t)walk_mix(hash, walk_field(walk, layout->object_size));
    frame->code = code;
}
