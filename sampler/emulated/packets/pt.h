/* Writes Intel PT packets as a CPU does when it traces 64-bit user code only. */
#pragma once

#include "sampler/emulated/packets/stream.h"

enum {
    PT_TIP_PGD = 0x01,
    PT_EXTENDED = 0x02,
    PT_TIP = 0x0d,
    PT_TIP_PGE = 0x11,
    PT_TSC = 0x19,
    PT_FUP = 0x1d,
    PT_MODE = 0x99,
    PT_EXTENDED_PSBEND = 0x23,
    PT_EXTENDED_PSB = 0x82,
    PT_MODE_64_BIT = 0x01,

    PT_OUTCOMES_PER_PACKET = 6,
    PT_RETURN_STACK_SIZE = 64,
};

/* The calls whose returns may be compressed. */
struct pt_return_stack {
    uint32_t top;
    uint64_t runtime_addresses[PT_RETURN_STACK_SIZE];
    uint32_t depth; /* beside `top`, both would be loaded as one, which waits for their stores */
};

static ALWAYS_INLINE void pt_flush(struct packet_stream *stream)
{
    if (stream->outcomes != NO_OUTCOMES)
        stream_put(stream, stream->outcomes << 1);
    stream->outcomes = NO_OUTCOMES;
}

/* True if it has written a packet. */
static ALWAYS_INLINE bool pt_put_outcome(struct packet_stream *stream, bool is_taken)
{
    stream->outcomes = stream->outcomes * 2 + is_taken;
    if (LIKELY(stream->outcomes < 1 << PT_OUTCOMES_PER_PACKET))
        return false;
    pt_flush(stream);
    return true;
}

/* A TIP, TIP.PGE or FUP, without the high bytes that repeat those of the last address. */
static ALWAYS_INLINE void pt_put_address(struct packet_stream *stream, uint32_t type,
                                         uint64_t runtime_address)
{
    pt_flush(stream);
    const uint64_t changed = runtime_address ^ stream->addresses[0];
    stream->addresses[0] = runtime_address;
    if (changed >> 16 == 0)
        stream_put_packet(stream, type | 1 << 5, runtime_address, 2);
    else if (changed >> 32 == 0)
        stream_put_packet(stream, type | 2 << 5, runtime_address, 4);
    else if (runtime_address >> 47 == 0)
        stream_put_packet(stream, type | 3 << 5, runtime_address, 6);
    else
        stream_put_packet(stream, type | 6 << 5, runtime_address, 8);
}

static ALWAYS_INLINE void pt_note_call(struct pt_return_stack *stack, uint64_t return_address)
{
    stack->runtime_addresses[++stack->top % PT_RETURN_STACK_SIZE] = return_address;
    stack->depth += stack->depth < PT_RETURN_STACK_SIZE;
}

/*
 * True if it has written a packet. Decoders disagree on whether an uncompressed return pops, so
 * nothing older is relied on.
 */
static ALWAYS_INLINE bool pt_put_return(struct packet_stream *stream, struct pt_return_stack *stack,
                                        uint64_t target)
{
    if (stack->depth && stack->runtime_addresses[stack->top % PT_RETURN_STACK_SIZE] == target) {
        stack->top--;
        stack->depth--;
        return pt_put_outcome(stream, true);
    }
    stack->depth = 0;
    pt_put_address(stream, PT_TIP, target);
    return true;
}

static inline void pt_put_time(struct packet_stream *stream, uint64_t time)
{
    pt_flush(stream);
    stream_put_packet(stream, PT_TSC, time, 7);
}

/* PSB+. `runtime_address` is that of the next instruction, or zero in the kernel. */
static inline void pt_put_sync(struct packet_stream *stream, struct pt_return_stack *stack,
                               uint64_t time, uint64_t runtime_address)
{
    pt_flush(stream);
    for (int i = 0; i < 8; i++)
        stream_put_packet(stream, PT_EXTENDED, PT_EXTENDED_PSB, 1);
    /* perf 6.1 expands the FUP from the address before the PSB, so it is written in full. */
    stream->addresses[0] = runtime_address ? ~runtime_address : 0;
    stack->depth = 0;
    pt_put_time(stream, time);
    stream_put_packet(stream, PT_MODE, PT_MODE_64_BIT, 1);
    if (runtime_address)
        pt_put_address(stream, PT_FUP, runtime_address);
    stream_put_packet(stream, PT_EXTENDED, PT_EXTENDED_PSBEND, 1);
}

/* The next system call, or the like, enters the kernel. */
static inline void pt_put_system_call(struct packet_stream *stream)
{
    pt_flush(stream);
    stream_put(stream, PT_TIP_PGD);
}

/* The kernel is entered before the instruction at `runtime_address`. */
static inline void pt_put_interrupt(struct packet_stream *stream, uint64_t runtime_address)
{
    pt_put_address(stream, PT_FUP, runtime_address);
    stream_put(stream, PT_TIP_PGD);
}

static inline void pt_put_resume(struct packet_stream *stream, uint64_t time,
                                 uint64_t runtime_address)
{
    pt_put_time(stream, time);
    pt_put_address(stream, PT_TIP_PGE, runtime_address);
}
