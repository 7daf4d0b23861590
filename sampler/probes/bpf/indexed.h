/*
 * Values such as `table[i]`, whose address takes two registers. A uprobe cannot fetch those, so a
 * small BPF program on the site's event reads each and sends it ahead of the hit. Zero has nothing
 * to read. The reader owns its descriptors.
 */
#pragma once

#include "sampler/probes/bpf/program.h"
#include "sampler/probes/events.h"

struct indexed_reader {
    event_list output; /* the one event through which all programs send, or none */
    struct counter_set counters;
    struct bpf_attachments attachments;
    VEC(int) fds;
};

/* After the hits' counters have been opened. After a failure, such values stay unknown. */
bool indexed_reader_open(struct indexed_reader *reader, const struct probe_plan *plan,
                         const struct probe_events *events, struct error *error);
void indexed_reader_close(struct indexed_reader *reader);
