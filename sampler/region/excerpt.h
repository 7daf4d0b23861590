/*
 * Decides what of a run goes into its recording: not what happened during a pause, and with
 * snapshots only what a history of bounded size holds when one is taken. The source says when by
 * extent marks among its records, from EXTENT_STARTED to a last EXTENT_ENDS and EXTENT_SNAPSHOT.
 *
 * Side-band records wait in the history with the rest, and are stored as they leave it, so the file
 * stays in the order of time. The excerpt borrows the metadata, whose events must be complete.
 */
#pragma once

#include "core/base/notices.h"
#include "formats/perf/extent_marks.h"
#include "formats/perf/metadata.h"
#include "sampler/region/options.h"

#define DEFAULT_HISTORY_SIZE (32 * MIB)

struct excerpt;

/* NULL if the options want all of the run. `max_size` is that of the file, or zero. */
struct excerpt *excerpt_create(const struct perf_metadata *metadata,
                               const struct control_options *control,
                               const struct snapshot_options *snapshots, uint64_t max_size);
void excerpt_destroy(struct excerpt *excerpt);

/* Takes a round of whole records. An AUXTRACE record's bytes follow it unpadded. */
void excerpt_add(struct excerpt *excerpt, struct bytes records);

/* Replaces `round` by the next that is to be stored. Ask until there is none, before adding more.
 */
bool excerpt_next(struct excerpt *excerpt, byte_buffer *round);

/* For the sources: appends a mark of the recording's first event, and of no thread. */
void excerpt_mark(const struct perf_event_info *event, enum extent_mark_kind kind, uint64_t time,
                  byte_buffer *out);
