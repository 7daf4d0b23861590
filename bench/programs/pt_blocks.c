/*
 * libipt's bare block decoder on a recording of one thread: no stacks, names or counts.
 * Prints the number of instructions. Usage: pt_blocks RECORDING
 */
#include <stdio.h>

#ifdef HAS_LIBIPT

#include "formats/perf/auxtrace.h"
#include "formats/perf/reader.h"
#include "formats/perf/sideband.h"

#include <intel-pt.h>
#include <inttypes.h>

/* Sections come from a cache, without which libipt does not keep its decoded blocks. */
static void read_recording(struct perf_file *file, struct pt_image_section_cache *cache,
                           struct pt_image *image, byte_buffer *trace)
{
    struct notices notices = {0};
    struct perf_reader *reader = perf_reader_create(file, &notices);
    for (struct perf_record record; perf_reader_next(reader, &record);) {
        struct perf_mmap map;
        buffer_append(trace, record.payload.data, record.payload.size);
        if (record.type == PERF_RECORD_MMAP2 && perf_mmap_parse(record.bytes, &map))
            pt_image_add_cached(image, cache,
                                pt_iscache_add_file(cache, map.path, map.file_offset, map.size,
                                                    map.runtime_address),
                                NULL);
    }
    perf_reader_destroy(reader);
    notices_free(&notices);
}

static uint64_t count_instructions(struct pt_block_decoder *decoder)
{
    uint64_t count = 0;
    for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;) {
        while (status >= 0) {
            struct pt_event event;
            struct pt_block block = {.ninsn = 0};
            status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                                : pt_blk_next(decoder, &block, sizeof block);
            count += block.ninsn;
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    struct notices notices = {0};
    struct error error = {.message = "usage: pt_blocks RECORDING"};
    struct perf_file file;
    if (argc != 2 || !perf_file_open(&file, argv[1], &notices, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    struct pt_image *image = pt_image_alloc(NULL);
    AUTO_BUFFER byte_buffer trace = {0};
    pt_iscache_set_limit(cache, UINT64_MAX);
    read_recording(&file, cache, image, &trace);
    struct pt_config config;
    pt_config_init(&config);
    config.begin = trace.items;
    config.end = trace.items + trace.count;
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    pt_blk_set_image(decoder, image);
    printf("%" PRIu64 "\n", count_instructions(decoder));
    return 0;
}

#else

int main(void)
{
    fputs("this build has no libipt\n", stderr);
    return 1;
}

#endif
