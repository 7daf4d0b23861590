/*
 * The distinct code addresses of a recording. Stacks are first built from these, and each is named
 * once at the end. A location holds all that unwinding needs, so a frame costs one cache lookup.
 */
#pragma once

#include "symbolize/machine/machine.h"

#include <setjmp.h>

/* The locations that stand for missing outer frames. */
enum {
    TRUNCATED_LOCATION = 0,
    GAP_LOCATION = 1,
};

enum location_use {
    LOCATION_INSTRUCTION,
    LOCATION_RETURN, /* an address that a call returns to, which stands for that call */
    LOCATION_BRANCH, /* the start of a call or a jump that was taken */
};

struct location {
    struct module *module; /* NULL only for those two */
    /* For a return address, within the call before it. Without an image it is a file offset, and
       in the kernel or in anonymous memory a runtime address. */
    uint64_t link_address;
    uint64_t file_offset;
    const struct cfi_row *row; /* or NULL */
    uint8_t use;               /* enum location_use */
    uint8_t flow;              /* of a branch, if its source knows: enum flow_kind */
    bool wants_label;
    bool is_sampled; /* as the innermost of a stack */
    bool is_in_image;
    bool is_signal_trampoline : 1;
    bool starts_stack : 1; /* though it has no unwind rules that say so */

    /* The rest is for the unwinder, and is set by locations_examine(). */
    bool is_examined : 1;
    bool is_derived : 1;  /* its row is from its instructions, and may be wrong */
    bool needs_check : 1; /* its row is to be checked by locations_derive() if it misleads */
    bool has_way_out : 1;
    bool never_returns : 1;
    bool is_runtime_stub : 1; /* in a runtime's binary, but laid out like its generated code */
    uint8_t go_role;          /* enum go_role */
};

struct location_cache_entry {
    uint64_t space_version;
    uint64_t key;
    uint32_t location;
};

struct module_rules;

struct module_locations {
    /* From a short stretch of code to its newest location. Neighbours then share a lookup. */
    struct id_map newest_by_stretch;
    const struct cfi_function *last_function; /* that a location was found in, or NULL */
    bool has_coverage;
    struct source_coverage coverage;
};

struct locations {
    struct machine *machine; /* borrowed */
    VEC(struct location) all;
    u32_vec older; /* by location: the one before it in its stretch, or NO_ID */
    VEC(struct module_locations) by_module;
    VEC(struct module_rules *) rules; /* by module; NULL until needed */
    struct location_cache_entry *cache;
    bool unwinding_is_over; /* then new locations may lack their rows */
    uint64_t revision;      /* counts changes to the rows of examined locations */
    jmp_buf *refusal;       /* only in a frozen view: where to go instead of changing anything */
};

/* A process at a moment. */
struct space_view {
    const struct address_space *space;
    uint64_t time;
};

void locations_init(struct locations *locations, struct machine *machine);
void locations_free(struct locations *locations);

/*
 * Makes `view` one through which a thread can unwind beside others, for as long as neither
 * `locations` nor its machine changes. It yields only what no later examination will alter, and
 * jumps to `refusal` otherwise. It starts as zero, and owns only its cache, which it keeps.
 */
void locations_freeze(struct locations *view, const struct locations *locations, jmp_buf *refusal);

/* Comes before whatever changes locations or their modules' rules. No lock may be held. */
static inline void locations_refuse_if_frozen(const struct locations *locations)
{
    if (locations->refusal)
        longjmp(*locations->refusal, 1);
}

uint32_t locations_user(struct locations *locations, struct space_view view,
                        uint64_t runtime_address, bool is_return_address);
/* The same for an instruction that is never unwound from, so a view need not see it examined. */
uint32_t locations_user_leaf(struct locations *locations, struct space_view view,
                             uint64_t runtime_address);
uint32_t locations_kernel(struct locations *locations, uint64_t runtime_address,
                          bool is_return_address);
uint32_t locations_at(struct locations *locations, struct module *module, uint64_t file_offset,
                      enum location_use use);
uint32_t locations_unknown(struct locations *locations);

struct instruction_run {
    uint64_t first_file_offset;
    uint64_t last_file_offset;
};

/*
 * Whether nothing but a symbol will name these instructions, so that one location can stand for all
 * in a function. A stripped library may still have DWARF for the little that it took from libgcc.
 */
bool locations_may_merge(struct locations *locations, struct module *module,
                         struct instruction_run run);

/* Finds what only unwinding needs, such as a row for code whose binary has none or a false one. */
void locations_examine(struct locations *locations, uint32_t id);
void locations_derive(struct locations *locations, uint32_t id);

/* For a module that has an image. */
struct module_rules *locations_rules(struct locations *locations, struct module *module);
