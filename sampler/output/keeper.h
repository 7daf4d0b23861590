/*
 * Makes sure that a report will know each mapped binary. One that is not at its path for the
 * recorder, as in a container or a memfd, or that is gone from there at the end, is copied into
 * the recording with its debug files. One whose mapping names no build ID gets a stamp in the
 * metadata. The copying has a thread of its own, so that it holds up neither the records nor, for
 * long, the program's mounts.
 */
#pragma once

#include "core/base/notices.h"
#include "formats/perf/metadata.h"

struct keeper;

/* Borrows both arguments. One thread at a time may use it. */
struct keeper *keeper_create(struct perf_metadata *metadata, struct notices *notices);
void keeper_destroy(struct keeper *keeper);

/* Takes an MMAP2 record, as soon as possible: the process must still exist. */
void keeper_note(struct keeper *keeper, struct bytes record);

/* Appends the copies, if any, to the finished recording in `fd`, and adds to `file_size`. */
bool keeper_finish(struct keeper *keeper, int fd, uint64_t *file_size, struct error *error);
