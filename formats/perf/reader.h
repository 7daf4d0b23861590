/*
 * The records of a perf.data file, in file order and decompressed. Records that only carry
 * metadata, as in pipe mode, go into the file's metadata instead. Damage ends the reading with a
 * notice, after every sound record.
 */
#pragma once

#include "formats/perf/file.h"

/* Decompressed bytes, shared by the records in them. */
struct perf_chunk;

struct perf_record {
    uint32_t type;
    struct bytes bytes;       /* with the header */
    struct bytes payload;     /* what follows an AUXTRACE or TRACING_DATA record */
    const char *file_name;    /* of the file or the part that it is in, for messages */
    uint64_t file_offset;     /* of the record, or of the compressed one that held it */
    struct perf_chunk *chunk; /* NULL if the bytes are the file's own */
};

struct perf_reader;

/* Borrows both arguments. */
struct perf_reader *perf_reader_create(struct perf_file *file, struct notices *notices);
/* Reads one of the file's parts instead. Borrows both arguments; `whole` is the file's reader. */
struct perf_reader *perf_reader_create_for_part(struct perf_reader *whole,
                                                const struct perf_part *part);
void perf_reader_destroy(struct perf_reader *reader);

/* False at the end. The record is valid until the next call, unless it is held. */
bool perf_reader_next(struct perf_reader *reader, struct perf_record *record);

/*
 * The same, if the next record is the kernel's or ends a round, and reading it changes neither the
 * metadata nor the notices. So one thread may call it while another uses those.
 */
bool perf_reader_next_early(struct perf_reader *reader, struct perf_record *record);

/* Instead of perf_reader_next(): the records as they lie in the file, compressed or not. */
bool perf_reader_next_stored(struct perf_reader *reader, struct perf_record *record);

/* Each held record gets the three calls in turn. Once settled, it is outside the reader's share. */
void perf_reader_hold(struct perf_reader *reader, const struct perf_record *record);
void perf_reader_settle(struct perf_reader *reader, const struct perf_record *record);
void perf_reader_release(struct perf_reader *reader, const struct perf_record *record);

/* Whether the held records keep more memory in use than is this reader's share. */
bool perf_reader_holds_too_much(const struct perf_reader *reader);

/* The index of the event that wrote a kernel record; NO_ID for a sample of no known event. */
uint32_t perf_reader_event_of(const struct perf_reader *reader, const struct perf_record *record);

/* NO_ID if no event has this ID. */
uint32_t perf_reader_event_by_id(const struct perf_reader *reader, uint64_t event_id);
