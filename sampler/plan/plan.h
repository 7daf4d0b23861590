/* The places in files where probes go, and what each is to fetch. A plan owns all that is in it. */
#pragma once

#include "core/base/notices.h"
#include "formats/probes/definitions.h"
#include "formats/probes/operand.h"
#include "sampler/plan/binaries.h"

struct value_place {
    struct operand operand;
    /* Follow this many pointers from the operand. A text then starts `text_offset` further on; for
       a number, that is added to the last pointer before it is followed. */
    uint8_t indirections;
    int8_t text_offset;
};

struct site_place {
    uint64_t file_offset;
    uint64_t semaphore_file_offset; /* or zero */
    /* Or zero. The instruction before has read this variable, so that one watchpoint can stand for
       the breakpoints of all such sites. */
    uint64_t watched_link_address;
    bool fetches_frame_pointer; /* in place of the stack pointer, on x86 */
    struct value_place values[MAX_PROBE_ARGUMENTS];
    uint64_t
        timed_probes; /* a bit for each of the first probes, if it is one of that one's exits */
};

static inline uint64_t timed_probe_bit(uint32_t probe)
{
    return probe < 64 ? UINT64_C(1) << probe : 0;
}

struct probe_plan {
    struct probe_definitions definitions;
    VEC(struct site_place) places; /* one for each site */
    enum arch arch;
    uint32_t breakpoint_slots; /* set before planning if sites are to be breakpoints, not uprobes */
    bool has_backtrace_slots;  /* so that each site that counts can have a second breakpoint */
    bool has_frame_pointers;   /* all code that leads to its sites is known to keep them */
};

/* Whether a site has the watchpoint of the one before it. */
static inline bool site_shares_watchpoint(const struct probe_plan *plan, size_t site)
{
    if (!site || site >= plan->places.count)
        return false;
    const uint64_t watched_link_address = plan->places.items[site].watched_link_address;
    return watched_link_address &&
           plan->places.items[site - 1].watched_link_address == watched_link_address &&
           plan->definitions.sites.items[site - 1].path == plan->definitions.sites.items[site].path;
}

void probe_plan_free(struct probe_plan *plan);

/* The probe of that kind and name, which is added if it is new. */
uint32_t probe_plan_name(struct probe_plan *plan, enum probe_kind kind, const char *name);

/* Appends a site. The caller has set its path and link address; an exit needs no condition. */
uint32_t probe_plan_add_site(struct probe_plan *plan, struct probe_site site, uint64_t file_offset);

/* `kind` may be ARGUMENT_UNKNOWN, for the kind of number that the operand is. */
void probe_plan_add_value(struct probe_plan *plan, uint32_t site, struct value_place place,
                          enum argument_kind kind);
