/*
 * The frames of goroutines that were set aside. Any thread may resume any of them, and a trace does
 * not say which: it shows only the addresses that the goroutine returns to. So a resumed goroutine
 * has no callers until it returns to an address that has always had the same ones.
 */
#pragma once

#include "symbolize/evidence/trace/stacks/call_frame.h"

struct kept_frame {
    struct call_frame frame;
    uint32_t caller; /* NO_ID for a root */
};

/* Zero is empty. */
struct goroutine_table {
    VEC(struct kept_frame) frames;
    struct hash_index index;
    struct id_map frame_by_place; /* that a return there leads to, by process and address */
    struct id_map roots;          /* contexts, by thread, function and kind of root */
    call_frames found;
};

enum callers_known {
    CALLERS_KNOWN,
    CALLERS_DIFFER,
    CALLERS_UNSEEN,
};

void goroutine_table_free(struct goroutine_table *table);

/* `known` is about the callers of the first of these frames, of which a whole stack has none. */
void goroutine_park(struct goroutine_table *table, uint32_t process, const call_frames *frames,
                    enum callers_known known);

/* If they are known, the table's `found` has the frames that are left after a return there. */
enum callers_known goroutine_find(struct goroutine_table *table, uint32_t process, uint64_t place);
