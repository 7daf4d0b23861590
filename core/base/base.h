/* Small macros that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACER_VERSION "0.1.0"

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define VPRINTF_LIKE(format_index) __attribute__((format(printf, format_index, 0)))
#define CLEANUP(function) __attribute__((cleanup(function)))
/* For inner loops, whose registers the compiler must not spend on what is rare. */
#define RARELY(condition) __builtin_expect_with_probability(!!(condition), 0, 0.9999)
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* These evaluate their arguments twice. */
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define NS_PER_SECOND UINT64_C(1000000000)

/* A borrowed run of bytes. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) & ~(alignment - 1);
}
