/*
 * Writes unformatted ETMv4 packets as a trace unit does when it traces AArch64 user code only,
 * with context IDs and timestamps, and without speculation or a return stack.
 */
#pragma once

#include "sampler/emulated/packets/stream.h"

enum {
    ETM_TRACE_INFO = 0x01,
    ETM_TIMESTAMP = 0x02,
    ETM_TRACE_ON = 0x04,
    ETM_EXCEPTION = 0x06,
    ETM_IGNORE = 0x70,
    ETM_ADDRESS_WITH_CONTEXT = 0x85,
    ETM_ADDRESS_MATCH = 0x90,
    ETM_ADDRESS_SHORT = 0x95,
    ETM_ADDRESS_32 = 0x9a,
    ETM_ADDRESS_64 = 0x9d,

    ETM_CONTINUES = 0x80,
    ETM_CONTEXT_EL0_WITH_ID = 0xb0, /* AArch64, non-secure */
    ETM_OUTCOMES_PER_PACKET = 3,
};

enum etm_exception {
    ETM_EXCEPTION_CALL = 0x02,
    ETM_EXCEPTION_DATA_FAULT = 0x0c,
    ETM_EXCEPTION_IRQ = 0x0e,
};

static ALWAYS_INLINE void etm_flush(struct packet_stream *stream)
{
    /* Atom formats 1 to 3, which have the oldest outcome in the lowest bit. */
    static const uint8_t packets[16] = {0,    0,    0xf6, 0xf7, 0xd8, 0xda, 0xd9, 0xdb,
                                        0xf8, 0xfc, 0xfa, 0xfe, 0xf9, 0xfd, 0xfb, 0xff};
    if (stream->outcomes != NO_OUTCOMES)
        stream_put(stream, packets[stream->outcomes % ARRAY_COUNT(packets)]);
    stream->outcomes = NO_OUTCOMES;
}

/* True if it has written a packet. */
static ALWAYS_INLINE bool etm_put_outcome(struct packet_stream *stream, bool is_taken)
{
    stream->outcomes = stream->outcomes * 2 + is_taken;
    if (LIKELY(stream->outcomes < 1 << ETM_OUTCOMES_PER_PACKET))
        return false;
    etm_flush(stream);
    return true;
}

/* Bits 8:2 and 15:9 take a byte each, and the rest stay where they are. */
static ALWAYS_INLINE uint64_t etm_long_payload(uint64_t address)
{
    return (address & ~UINT64_C(0xffff)) | (address >> 1 & 0x7f00) | (address >> 2 & 0x7f);
}

static ALWAYS_INLINE void etm_remember_address(struct packet_stream *stream, uint64_t address)
{
    stream->addresses[2] = stream->addresses[1];
    stream->addresses[1] = stream->addresses[0];
    stream->addresses[0] = address;
}

static ALWAYS_INLINE void etm_put_address(struct packet_stream *stream, uint64_t address)
{
    etm_flush(stream);
    const uint64_t changed = address ^ stream->addresses[0];
    const uint64_t low_bits = address >> 2 & 0x7f;
    if (address == stream->addresses[1])
        stream_put(stream, ETM_ADDRESS_MATCH | 1);
    else if (address == stream->addresses[2])
        stream_put(stream, ETM_ADDRESS_MATCH | 2);
    else if (changed >> 9 == 0)
        stream_put_packet(stream, ETM_ADDRESS_SHORT, low_bits, 1);
    else if (changed >> 17 == 0)
        stream_put_packet(stream, ETM_ADDRESS_SHORT,
                          (address >> 1 & 0xff00) | ETM_CONTINUES | low_bits, 2);
    else if (changed >> 32 == 0)
        stream_put_packet(stream, ETM_ADDRESS_32, etm_long_payload(address), 4);
    else
        stream_put_packet(stream, ETM_ADDRESS_64, etm_long_payload(address), 8);
    etm_remember_address(stream, address);
}

static inline void etm_put_context(struct packet_stream *stream, uint64_t address, int32_t tid)
{
    stream_put_packet(stream, ETM_ADDRESS_WITH_CONTEXT, etm_long_payload(address), 8);
    stream_put_packet(stream, ETM_CONTEXT_EL0_WITH_ID, (uint32_t)tid, 4);
    etm_remember_address(stream, address);
}

static inline void etm_put_time(struct packet_stream *stream, uint64_t time)
{
    etm_flush(stream);
    stream_put(stream, ETM_TIMESTAMP);
    for (int i = 0; i < 8; i++, time >>= 7)
        stream_put(stream, ETM_CONTINUES | (time & 0x7f));
    stream_put(stream, (uint32_t)time);
}

/* Starts a chunk. `runtime_address` is that of the next instruction, or zero in the kernel. */
static inline void etm_put_sync(struct packet_stream *stream, uint64_t time,
                                uint64_t runtime_address, int32_t tid)
{
    stream_put_packet(stream, 0, 0, 8);
    stream_put_packet(stream, 0, 0x8000, 2);
    stream_put_packet(stream, ETM_TRACE_INFO, 0x0001, 2);
    memset(stream->addresses, 0, sizeof stream->addresses);
    if (runtime_address) {
        etm_put_context(stream, runtime_address, tid);
        etm_put_time(stream, time);
    }
}

/* perf drops whatever its decoder still holds when it has taken a chunk's last byte. */
static inline void etm_end_chunk(struct packet_stream *stream)
{
    etm_flush(stream);
    stream_put(stream, ETM_IGNORE);
}

/* Everything before `return_address` has run, and the kernel is entered. */
static inline void etm_put_exception(struct packet_stream *stream, enum etm_exception type,
                                     uint64_t return_address)
{
    etm_flush(stream);
    stream_put_packet(stream, ETM_EXCEPTION, (uint32_t)type << 1 | 1, 1);
    etm_put_address(stream, return_address);
}

static inline void etm_put_resume(struct packet_stream *stream, uint64_t time,
                                  uint64_t runtime_address, int32_t tid)
{
    stream_put(stream, ETM_TRACE_ON);
    etm_put_context(stream, runtime_address, tid);
    etm_put_time(stream, time);
}
