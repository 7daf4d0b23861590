/* One sample while it is unwound: what the parts of the unwinder share. */
#pragma once

#include "symbolize/unwind/sighting.h"
#include "symbolize/unwind/weaving.h"

/* It owns only the states. */
struct unwinder {
    const struct unwind_request *request;
    u32_vec *stack;
    struct stack_dump dump;
    struct bytes frame_chain; /* by the kernel: the pc, then a return address for each record */
    struct frame_state sampled;
    uint64_t second_record; /* where the first lies below the dump, as Go's may */
    struct space_view view;
    bool is_deferred; /* the user stack was left to a later record */
    bool is_cut;      /* a frame reaches beyond the dump */
    bool is_whole;    /* once the walk has ended */
    size_t kernel_depth;
    unsigned guesses;
    bool keeps_states;
    frame_states states;           /* by frame of the stack, as far as they are known */
    struct sighted_stack *sighted; /* or NULL */
    size_t sighted_depth;          /* of the stack at the last sighting */
};

/* Locations move when one is added, so pointers to them last only until the next lookup. */
static inline struct location *unwinder_location(const struct unwinder *unwinder, uint32_t id)
{
    return &unwinder->request->locations->all.items[id];
}

static inline struct location *unwinder_outermost(const struct unwinder *unwinder)
{
    return unwinder_location(unwinder, *vec_last(unwinder->stack));
}

/* Pointer authentication signs return addresses in their top bits. */
static inline uint64_t unwinder_strip(const struct unwinder *unwinder, uint64_t runtime_address)
{
    return unwinder->request->arch == ARCH_ARM64 ? runtime_address & ((UINT64_C(1) << 48) - 1)
                                                 : runtime_address;
}

uint32_t unwinder_find(const struct unwinder *unwinder, uint64_t runtime_address,
                       bool is_return_address);

/* A look at an address that may not be a frame's. It need not have been examined. */
static inline struct location unwinder_peek(const struct unwinder *unwinder,
                                            uint64_t runtime_address, bool is_return_address)
{
    return *unwinder_location(unwinder,
                              unwinder_find(unwinder, runtime_address, is_return_address));
}

/* A return address outside all code is noise, and is left off: the result is then NULL. */
const struct location *unwinder_push(struct unwinder *unwinder, uint64_t runtime_address,
                                     bool is_return_address);

/* Keeps what weaving and joining need to know of the frame that was just pushed. */
void unwinder_note_state(struct unwinder *unwinder, const struct frame_state *state, bool is_leaf);

/* Takes back frames. */
void unwinder_cut_to(struct unwinder *unwinder, size_t depth);

/* Whether the outermost frames are those with which threads start. */
bool unwinder_is_at_thread_start(const struct unwinder *unwinder);

/* The kernel stops early at a page that is not there: one beyond the stack, or never touched. */
bool unwinder_has_full_dump(const struct unwinder *unwinder);

void unwinder_end_sighting(struct unwinder *unwinder, bool is_whole);
