/*
 * Intel PT packets, sorted into three lists for the walker: the outcomes of conditional branches
 * and compressed returns as one run of bits, everything with an address, and the times.
 * The flow owns the lists, and can be used again.
 */
#pragma once

#include "symbolize/evidence/trace/pt/clock.h"

enum {
    PT_PSB_SIZE = 16,
    PT_MAX_HEADER_SIZE = 256, /* of a PSB and the packets up to its PSBEND */
};

enum pt_item_kind {
    ITEM_TARGET,    /* TIP */
    ITEM_ENABLE,    /* TIP.PGE, or the FUP after an overflow */
    ITEM_DISABLE,   /* TIP.PGD */
    ITEM_INTERRUPT, /* FUP; a target or a disabling follows */
    ITEM_SYNC,      /* the FUP of a PSB */
    ITEM_HINT,      /* the FUP of an event that leaves the flow as it is */
    ITEM_OVERFLOW,
    ITEM_DAMAGE,
    ITEM_END, /* always last; with an address if the next segment goes on from there */
};

struct pt_item {
    uint64_t runtime_address; /* or zero */
    uint32_t bit_position;    /* how many bits came before it */
    uint32_t kind;            /* enum pt_item_kind */
};

struct pt_moment {
    uint64_t time;
    uint32_t bit_position;
    uint32_t item_position;
};

struct pt_packet_counts {
    uint64_t tnt, tip, mtc, psb;
};

struct pt_flow {
    byte_buffer bits; /* the first in bit 0; followed by zeros */
    VEC(struct pt_item) items;
    u32_vec events;                /* the positions of the items that are no targets */
    VEC(struct pt_moment) moments; /* the last has the highest positions, and no time */
    struct pt_packet_counts counts;
    bool has_overflow;
    bool has_transactions;
    bool has_new_packets; /* event or trigger tracing, which Debian's libipt cannot read */
    bool is_unusual;      /* it is malformed, or has code that is not 64-bit */
};

void pt_flow_free(struct pt_flow *flow);

/* `trace` starts with a PSB. Its last `overlap` bytes, if any, start the next segment. */
void pt_flow_parse(struct pt_flow *flow, struct bytes trace, size_t overlap, struct pt_clock clock);

/* The position of the first PSB from `from` on, or the size of `trace`. */
size_t pt_find_psb(struct bytes trace, size_t from);

struct pt_header {
    bool is_sound; /* it is whole, and without an overflow */
    uint64_t time;
    uint64_t runtime_address; /* zero if tracing is off there */
};

struct pt_header pt_read_header(struct bytes from_psb, struct pt_clock clock);
