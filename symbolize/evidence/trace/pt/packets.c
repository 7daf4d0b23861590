#include "symbolize/evidence/trace/pt/packets.h"

#include "core/base/cursor.h"

enum opcode {
    OP_PAD = 0x00,
    OP_EXTENDED = 0x02,
    OP_TSC = 0x19,
    OP_MTC = 0x59,
    OP_MODE = 0x99,
    OP_TRIG = 0xd9,
    /* The low five bits of the packets with an address. */
    OP_TIP = 0x0d,
    OP_TIP_PGE = 0x11,
    OP_TIP_PGD = 0x01,
    OP_FUP = 0x1d,
};

enum extended_opcode {
    EXT_CBR = 0x03,
    EXT_CFE = 0x13,
    EXT_PWRE = 0x22,
    EXT_PSBEND = 0x23,
    EXT_PIP = 0x43,
    EXT_EVD = 0x53,
    EXT_EXSTOP = 0x62,
    EXT_TMA = 0x73,
    EXT_PSB = 0x82,
    EXT_STOP = 0x83,
    EXT_PWRX = 0xa2,
    EXT_LONG_TNT = 0xa3,
    EXT_MWAIT = 0xc2,
    EXT_MNT = 0xc3,
    EXT_VMCS = 0xc8,
    EXT_OVF = 0xf3,
    EXT_PTW = 0x12, /* in the low five bits */
};

static const uint8_t psb[PT_PSB_SIZE] = {2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                         2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82};

/* Its buffer has room for all the outcomes that the trace can hold. */
struct bit_writer {
    uint8_t *bytes;
    uint64_t pending; /* the bits from `written` on */
    uint32_t pending_count;
    uint32_t written; /* a multiple of eight */
};

struct parser {
    struct pt_flow *flow;
    struct cursor in;
    struct pt_clock clock;
    uint64_t last_address;
    struct bit_writer bits;
    enum pt_item_kind meaning_of_fup;
    bool is_in_header;
    bool time_is_pending;
    bool is_damaged;
};

static inline uint32_t bit_position(const struct bit_writer *writer)
{
    return writer->written + writer->pending_count;
}

void pt_flow_free(struct pt_flow *flow)
{
    buffer_free(&flow->bits);
    vec_free(&flow->items);
    vec_free(&flow->events);
    vec_free(&flow->moments);
}

size_t pt_find_psb(struct bytes trace, size_t from)
{
    const uint8_t *found =
        from < trace.size ? memmem(trace.data + from, trace.size - from, psb, sizeof psb) : NULL;
    if (!found)
        return trace.size;
    /* The packet before it may end in the same two bytes. */
    while (found + sizeof psb + 2 <= trace.data + trace.size &&
           memcmp(found + 2, psb, sizeof psb) == 0 &&
           !(found + 2 * sizeof psb <= trace.data + trace.size &&
             memcmp(found + sizeof psb, psb, sizeof psb) == 0))
        found += 2;
    return (size_t)(found - trace.data);
}

static void add_moment(struct parser *parser)
{
    struct pt_flow *flow = parser->flow;
    const struct pt_moment moment = {pt_clock_time(&parser->clock), bit_position(&parser->bits),
                                     (uint32_t)flow->items.count};
    parser->time_is_pending = false;
    if (moment.time == 0)
        return;
    if (flow->moments.count && vec_last(&flow->moments)->bit_position == moment.bit_position &&
        vec_last(&flow->moments)->item_position == moment.item_position)
        flow->moments.count--;
    vec_push(&flow->moments, moment);
}

/* MTC and CYC date the branch whose packet follows them, so their moment comes after that. */
static inline void add_item(struct parser *parser, enum pt_item_kind kind, uint64_t runtime_address)
{
    if (parser->time_is_pending && kind != ITEM_TARGET)
        add_moment(parser);
    if (kind != ITEM_TARGET)
        vec_push(&parser->flow->events, (uint32_t)parser->flow->items.count);
    vec_push(&parser->flow->items,
             (struct pt_item){runtime_address, bit_position(&parser->bits), kind});
    if (parser->time_is_pending)
        add_moment(parser);
}

/* A short TNT's outcomes follow its highest set bit, oldest first. */
#define OUTCOME_COUNT(byte) (30 - __builtin_clz((byte) | 2))
#define REVERSED(byte) \
    ((((byte)*UINT64_C(0x80200802) & UINT64_C(0x0884422110)) * 0x0101010101 >> 32) & 0xff)
#define OUTCOMES(byte)                                                                 \
    {                                                                                  \
        REVERSED((byte) >> 1 << (8 - OUTCOME_COUNT(byte)) & 0xff), OUTCOME_COUNT(byte) \
    }
#define OUTCOMES_4(byte) \
    OUTCOMES(byte), OUTCOMES((byte) + 2), OUTCOMES((byte) + 4), OUTCOMES((byte) + 6)
#define OUTCOMES_16(byte) \
    OUTCOMES_4(byte), OUTCOMES_4((byte) + 8), OUTCOMES_4((byte) + 16), OUTCOMES_4((byte) + 24)
#define OUTCOMES_64(byte) \
    OUTCOMES_16(byte), OUTCOMES_16((byte) + 32), OUTCOMES_16((byte) + 64), OUTCOMES_16((byte) + 96)

/* By half the packet's byte; the oldest outcome is in bit 0. */
static const struct {
    uint8_t bits;
    uint8_t count;
} short_tnts[128] = {OUTCOMES_64(0), OUTCOMES_64(128)};

static inline void write_outcomes(struct bit_writer *writer)
{
    const uint32_t whole = writer->pending_count & ~7U;
    memcpy(writer->bytes + writer->written / 8, &writer->pending, sizeof writer->pending);
    writer->pending >>= whole;
    writer->pending_count -= whole;
    writer->written += whole;
}

static inline void add_outcomes(struct bit_writer *writer, uint8_t short_tnt)
{
    writer->pending |= (uint64_t)short_tnts[short_tnt / 2].bits << writer->pending_count;
    writer->pending_count += short_tnts[short_tnt / 2].count;
    if (RARELY(writer->pending_count > 56))
        write_outcomes(writer);
}

static void add_long_outcomes(struct parser *parser, uint64_t marked)
{
    parser->is_damaged |= marked == 0;
    for (int bit = marked ? 63 - __builtin_clzll(marked) : 0; bit-- > 0;)
        add_outcomes(&parser->bits, marked >> bit & 1 ? 6 : 4);
    parser->flow->counts.tnt++;
}

/* Zero if the address is suppressed. */
static inline uint64_t read_address(struct parser *parser, uint8_t opcode)
{
    uint64_t *last = &parser->last_address;
    switch (opcode >> 5) {
    case 0:
        return 0;
    case 1:
        return *last = (*last >> 16 << 16) | cursor_u16(&parser->in);
    case 2:
        return *last = (*last >> 32 << 32) | cursor_u32(&parser->in);
    case 3:
        return *last = (uint64_t)((int64_t)(cursor_uint(&parser->in, 6) << 16) >> 16);
    case 4:
        return *last = (*last >> 48 << 48) | cursor_uint(&parser->in, 6);
    case 6:
        return *last = cursor_u64(&parser->in);
    default:
        parser->is_damaged = true;
        return 0;
    }
}

static void add_enabling(struct parser *parser, uint64_t runtime_address)
{
    /* Some CPUs put an address into a PSB just before tracing starts (erratum BDM70). */
    struct pt_flow *flow = parser->flow;
    if (flow->items.count && vec_last(&flow->items)->kind == ITEM_SYNC &&
        vec_last(&flow->items)->bit_position == bit_position(&parser->bits))
        vec_last(&flow->items)->runtime_address = 0;
    add_item(parser, ITEM_ENABLE, runtime_address);
}

static void parse_address_packet(struct parser *parser, uint8_t opcode)
{
    const uint8_t kind = opcode & 0x1f;
    if (kind != OP_TIP && kind != OP_TIP_PGE && kind != OP_TIP_PGD && kind != OP_FUP) {
        parser->is_damaged = true;
        return;
    }
    const uint64_t runtime_address = read_address(parser, opcode);
    if (parser->in.failed || parser->is_damaged)
        return;
    if (kind == OP_TIP) {
        parser->flow->counts.tip++;
        add_item(parser, ITEM_TARGET, runtime_address);
    } else if (kind == OP_TIP_PGE) {
        add_enabling(parser, runtime_address);
    } else if (kind == OP_TIP_PGD) {
        add_item(parser, ITEM_DISABLE, runtime_address);
    } else {
        /* A header with two addresses has lost its end, as in erratum SKD007. */
        parser->flow->is_unusual |= parser->is_in_header && parser->meaning_of_fup != ITEM_SYNC;
        add_item(parser, parser->meaning_of_fup, runtime_address);
    }
    parser->meaning_of_fup = ITEM_INTERRUPT;
}

/* For a packet that says nothing about the flow, but may be followed by a FUP of its own. */
static void skip_event(struct parser *parser, size_t size, bool has_fup)
{
    cursor_skip(&parser->in, size);
    if (has_fup && parser->meaning_of_fup == ITEM_INTERRUPT)
        parser->meaning_of_fup = ITEM_HINT;
}

static void parse_mode(struct parser *parser)
{
    enum {
        LEAF_EXEC = 0,
        LEAF_TSX = 1,
        EXEC_64_BIT = 1,
        TSX_ABORTED = 2
    };
    const uint8_t payload = cursor_u8(&parser->in);
    const unsigned state = payload & 3;
    if (payload >> 5 == LEAF_EXEC) {
        parser->flow->is_unusual |= state != EXEC_64_BIT;
        skip_event(parser, 0, true);
    } else if (payload >> 5 == LEAF_TSX) {
        parser->flow->has_transactions |= !parser->is_in_header;
        skip_event(parser, 0, state != TSX_ABORTED);
    } else {
        parser->is_damaged = true;
    }
}

static void parse_cycles(struct parser *parser, uint8_t opcode)
{
    uint64_t cycles = opcode >> 3;
    bool has_more = opcode & 4;
    for (unsigned shift = 5; has_more && shift < 64; shift += 7) {
        const uint8_t byte = cursor_u8(&parser->in);
        cycles |= (uint64_t)(byte >> 1) << shift;
        has_more = byte & 1;
    }
    parser->clock.cycles += cycles;
    parser->time_is_pending = true;
}

static void parse_extended(struct parser *parser)
{
    struct cursor *in = &parser->in;
    const uint8_t opcode = cursor_u8(in);
    switch (opcode) {
    case EXT_PSB: {
        const struct bytes rest = cursor_bytes(in, sizeof psb - 2);
        parser->is_damaged |= rest.size && memcmp(rest.data, psb, rest.size) != 0;
        parser->flow->counts.psb++;
        parser->is_in_header = true;
        parser->meaning_of_fup = ITEM_SYNC;
        parser->last_address = 0;
        break;
    }
    case EXT_PSBEND:
        parser->is_in_header = false;
        parser->meaning_of_fup = ITEM_INTERRUPT;
        break;
    case EXT_OVF:
        add_item(parser, ITEM_OVERFLOW, 0);
        parser->flow->has_overflow = true;
        parser->is_in_header = false;
        parser->meaning_of_fup = ITEM_ENABLE;
        parser->last_address = 0;
        break;
    case EXT_LONG_TNT:
        add_long_outcomes(parser, cursor_uint(in, 6));
        break;
    case EXT_CBR:
        pt_clock_cbr(&parser->clock, (uint8_t)cursor_u16(in));
        break;
    case EXT_TMA: {
        const uint64_t fields = cursor_uint(in, 5);
        pt_clock_tma(&parser->clock, (uint16_t)fields, fields >> 24 & 0x1ff);
        break;
    }
    case EXT_CFE:
    case EXT_EVD:
        parser->flow->has_new_packets = true;
        if (opcode == EXT_CFE)
            skip_event(parser, 1, cursor_u8(in) >> 7);
        else
            cursor_skip(in, 9);
        break;
    case EXT_STOP:
        break;
    case EXT_PWRE:
    case EXT_PIP:
        cursor_skip(in, opcode == EXT_PIP ? 6 : 2);
        break;
    case EXT_PWRX:
    case EXT_VMCS:
        cursor_skip(in, 5);
        break;
    case EXT_MWAIT:
    case EXT_MNT:
        cursor_skip(in, opcode == EXT_MNT ? 9 : 8);
        break;
    default:
        if ((opcode & 0x7f) == EXT_EXSTOP)
            skip_event(parser, 0, opcode >> 7);
        else if ((opcode & 0x5f) == EXT_PTW)
            skip_event(parser, opcode & 0x20 ? 8 : 4, opcode >> 7);
        else
            parser->is_damaged = !in->failed;
    }
}

static void parse_packet(struct parser *parser, uint8_t opcode)
{
    if (opcode == OP_EXTENDED) {
        parse_extended(parser);
    } else if ((opcode & 3) == 3) {
        parse_cycles(parser, opcode);
    } else if (opcode == OP_TSC) {
        const uint64_t tsc = cursor_uint(&parser->in, 7);
        if (!parser->in.failed) {
            pt_clock_tsc(&parser->clock, tsc);
            add_moment(parser);
        }
    } else if (opcode == OP_MTC) {
        pt_clock_mtc(&parser->clock, cursor_u8(&parser->in));
        parser->flow->counts.mtc++;
        parser->time_is_pending = !parser->in.failed;
    } else if (opcode == OP_MODE) {
        parse_mode(parser);
    } else if (opcode == OP_TRIG) {
        const uint8_t flags = cursor_u8(&parser->in);
        parser->flow->has_new_packets = true;
        skip_event(parser, flags & 0x40 ? 3 : 1, flags >> 7);
    } else if (opcode != OP_PAD) {
        parse_address_packet(parser, opcode);
    }
}

static inline bool is_short_tnt(uint8_t opcode)
{
    return !(opcode & 1) && opcode > OP_EXTENDED;
}

static struct parser start_parser(struct pt_flow *flow, struct bytes trace, struct pt_clock clock)
{
    *flow = (struct pt_flow){
        .bits = flow->bits, .items = flow->items, .events = flow->events, .moments = flow->moments};
    flow->items.count = flow->events.count = flow->moments.count = 0;
    vec_reserve(&flow->bits, trace.size + 2 * sizeof(uint64_t));
    return (struct parser){.flow = flow,
                           .in = cursor_over(trace),
                           .bits.bytes = flow->bits.items,
                           .clock = clock,
                           .meaning_of_fup = ITEM_INTERRUPT};
}

/* Takes short TNTs and short targets, which are nearly all of a trace, with its state in registers.
 */
static void parse_common_packets(struct parser *parser)
{
    enum {
        BATCH_SIZE = 4096,
        LONGEST = 1 + sizeof(uint64_t),
    };
    struct pt_flow *flow = parser->flow;
    struct cursor ahead = parser->in;
    const struct bytes batch = cursor_bytes(&ahead, MIN_OF(cursor_remaining(&ahead), BATCH_SIZE));
    if (batch.size < LONGEST || parser->time_is_pending || parser->meaning_of_fup != ITEM_INTERRUPT)
        return;
    vec_reserve(&flow->items, flow->items.count + BATCH_SIZE);
    struct pt_item *item = flow->items.items + flow->items.count;
    struct bit_writer bits = parser->bits;
    uint64_t address = parser->last_address;
    uint64_t tnt_count = 0;
    const uint8_t *at = batch.data;
    for (const uint8_t *const last = batch.data + batch.size - LONGEST; at <= last;) {
        const uint8_t opcode = *at;
        if (is_short_tnt(opcode)) {
            add_outcomes(&bits, opcode);
            tnt_count++;
            at++;
            continue;
        }
        if ((opcode & 0x9f) != OP_TIP || opcode == OP_TIP)
            break;
        uint64_t payload;
        memcpy(&payload, at + 1, sizeof payload);
        if (opcode >> 5 == 1) {
            address = (address >> 16 << 16) | (uint16_t)payload;
            at += 3;
        } else if (opcode >> 5 == 2) {
            address = (address >> 32 << 32) | (uint32_t)payload;
            at += 5;
        } else {
            address = (uint64_t)((int64_t)(payload << 16) >> 16);
            at += 7;
        }
        *item++ = (struct pt_item){address, bit_position(&bits), ITEM_TARGET};
    }
    const size_t item_count = (size_t)(item - flow->items.items);
    flow->counts.tnt += tnt_count;
    flow->counts.tip += item_count - flow->items.count;
    flow->items.count = item_count;
    parser->bits = bits;
    parser->last_address = address;
    cursor_skip(&parser->in, (size_t)(at - batch.data));
}

void pt_flow_parse(struct pt_flow *flow, struct bytes trace, size_t overlap, struct pt_clock clock)
{
    const struct bytes own = {trace.data, trace.size - overlap};
    struct parser parser = start_parser(flow, own, clock);
    while (cursor_remaining(&parser.in)) {
        parse_common_packets(&parser);
        const uint8_t opcode = cursor_u8(&parser.in);
        if (is_short_tnt(opcode)) {
            flow->counts.tnt++;
            add_outcomes(&parser.bits, opcode);
            if (parser.time_is_pending)
                add_moment(&parser);
            continue;
        }
        const size_t position = parser.in.position;
        parse_packet(&parser, opcode);
        if (parser.is_damaged) {
            add_item(&parser, ITEM_DAMAGE, 0);
            flow->is_unusual = true;
            parser.is_damaged = false;
            parser.in = cursor_at(own, pt_find_psb(own, position));
        }
    }
    write_outcomes(&parser.bits);
    write_outcomes(&parser.bits); /* for the zeros after the last */
    struct pt_header next = {0};
    if (overlap)
        next = pt_read_header((struct bytes){own.data + own.size, overlap}, clock);
    add_item(&parser, ITEM_END, next.runtime_address);
    if (next.time)
        vec_push(&flow->moments, (struct pt_moment){next.time, bit_position(&parser.bits),
                                                    (uint32_t)flow->items.count});
    vec_push(&flow->moments, (struct pt_moment){0, UINT32_MAX, UINT32_MAX});
}

struct pt_header pt_read_header(struct bytes from_psb, struct pt_clock clock)
{
    CLEANUP(pt_flow_free) struct pt_flow flow = {0};
    from_psb.size = MIN_OF(from_psb.size, PT_MAX_HEADER_SIZE);
    struct parser parser = start_parser(&flow, from_psb, clock);
    do {
        const uint8_t opcode = cursor_u8(&parser.in);
        parser.is_damaged |= is_short_tnt(opcode);
        parse_packet(&parser, opcode);
    } while (parser.is_in_header && !parser.is_damaged && cursor_remaining(&parser.in));

    struct pt_header header = {.time = pt_clock_time(&parser.clock)};
    header.is_sound = flow.counts.psb == 1 && !parser.is_in_header && !parser.is_damaged &&
                      !parser.in.failed && flow.items.count <= 1 &&
                      (flow.items.count == 0 || flow.items.items[0].kind == ITEM_SYNC);
    if (header.is_sound && flow.items.count)
        header.runtime_address = flow.items.items[0].runtime_address;
    return header;
}
