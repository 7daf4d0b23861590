/* A gzipped perftools.profiles.Profile message, as profile.proto of pprof describes it. */
#include "core/base/text.h"
#include "formats/export/depth.h"

#include <ctype.h>

#define ZLIB_CONST
#include <zlib.h>

enum profile_field {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14,
};

enum nested_field {
    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT = 2,

    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    SAMPLE_LABEL = 3,

    LABEL_KEY = 1,
    LABEL_TEXT = 2,
    LABEL_NUMBER = 3,
    LABEL_UNIT = 4,

    MAPPING_ID = 1,
    MAPPING_LIMIT = 3,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_INLINED = 10, /* the last of four such flags */

    LOCATION_ID = 1,
    LOCATION_MAPPING = 2,
    LOCATION_ADDRESS = 3,
    LOCATION_LINE = 4,

    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,

    FUNCTION_ID = 1,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_START_LINE = 5,
};

struct exporter {
    const struct profile *profile;
    FILE *out;
    z_stream deflater;
    byte_buffer pending; /* fields of the profile, not yet compressed */
    struct string_pool strings;
    struct id_map string_index; /* by interned pointer */
    struct id_map function_ids; /* by function and file */
    /* A location is a frame with those inlined into it; its id is its stack's in this table. */
    struct stack_table chains;
    struct id_map written_chains;
    u64_vec mapping_limits; /* by binary; zero if no location is in it */
};

static void append_number(byte_buffer *out, unsigned field, uint64_t value)
{
    if (value == 0)
        return;
    buffer_append_uleb128(out, field << 3);
    buffer_append_uleb128(out, value);
}

/* Empties `contents`. */
static void append_nested(byte_buffer *out, unsigned field, byte_buffer *contents)
{
    buffer_append_uleb128(out, field << 3 | 2);
    buffer_append_uleb128(out, contents->count);
    buffer_append(out, contents->items, contents->count);
    contents->count = 0;
}

/* With this, setting up the compressor cannot fail. */
static void *allocate_for_zlib(void *context, uInt count, uInt size)
{
    (void)context;
    return xcalloc(count, size);
}

static void compress_pending(struct exporter *exporter, int flush)
{
    z_stream *deflater = &exporter->deflater;
    deflater->next_in = exporter->pending.items;
    deflater->avail_in = (uInt)exporter->pending.count;
    do {
        uint8_t block[16 * KIB];
        deflater->next_out = block;
        deflater->avail_out = sizeof block;
        deflate(deflater, flush);
        fwrite(block, 1, sizeof block - deflater->avail_out, exporter->out);
    } while (deflater->avail_out == 0);
    exporter->pending.count = 0;
}

/* Strings must be UTF-8, and pprof prints them to a terminal as they are. */
static uint32_t string_index(struct exporter *exporter, const char *text)
{
    text = string_pool_intern(&exporter->strings, text ? text : "");
    uint32_t index = id_map_get(&exporter->string_index, (uintptr_t)text);
    if (index == NO_ID) {
        index = (uint32_t)exporter->string_index.count;
        id_map_put(&exporter->string_index, (uintptr_t)text, index);
        AUTO_BUFFER byte_buffer printable = {0};
        text_append_printable(&printable, text);
        append_nested(&exporter->pending, PROFILE_STRING, &printable);
    }
    return index;
}

/* pprof keeps the file with the function, so a function has an entry for each file it spans. */
static uint32_t function_id(struct exporter *exporter, const struct profile_frame *frame)
{
    const struct profile_function *function = &exporter->profile->functions.items[frame->function];
    const char *file = frame->file ? frame->file : function->file;
    const uint32_t file_index = string_index(exporter, file);
    uint32_t id = id_map_get(&exporter->function_ids, id_pair(frame->function, file_index));
    if (id != NO_ID)
        return id;
    id = (uint32_t)exporter->function_ids.count + 1;
    id_map_put(&exporter->function_ids, id_pair(frame->function, file_index), id);
    /* Without a system name, pprof does not try to demangle the name again. */
    AUTO_BUFFER byte_buffer message = {0};
    append_number(&message, FUNCTION_ID, id);
    append_number(&message, FUNCTION_NAME, string_index(exporter, function->shown_name));
    append_number(&message, FUNCTION_FILE, file_index);
    append_number(&message, FUNCTION_START_LINE, file == function->file ? function->line : 0);
    append_nested(&exporter->pending, PROFILE_FUNCTION, &message);
    return id;
}

static void write_location(struct exporter *exporter, uint32_t chain)
{
    const struct stack_node *nodes = exporter->chains.nodes.items;
    const struct profile_frame *frames = exporter->profile->frames.items;
    const struct profile_frame *innermost = &frames[nodes[chain].item];
    AUTO_BUFFER byte_buffer message = {0};
    AUTO_BUFFER byte_buffer line = {0};
    append_number(&message, LOCATION_ID, chain);
    if (innermost->binary != NO_BINARY) {
        uint64_t *limit = &exporter->mapping_limits.items[innermost->binary];
        *limit = MAX_OF(*limit, innermost->link_address + 1);
        append_number(&message, LOCATION_MAPPING, innermost->binary);
        append_number(&message, LOCATION_ADDRESS, innermost->link_address);
    }
    for (uint32_t at = chain; at != EMPTY_STACK; at = nodes[at].caller) {
        append_number(&line, LINE_FUNCTION, function_id(exporter, &frames[nodes[at].item]));
        append_number(&line, LINE_NUMBER, frames[nodes[at].item].line);
        append_nested(&message, LOCATION_LINE, &line);
    }
    append_nested(&exporter->pending, PROFILE_LOCATION, &message);
}

/* Appends the ids of a stack's locations, leaf first. */
static void append_locations(struct exporter *exporter, const u32_vec *frames, byte_buffer *ids)
{
    for (size_t end = frames->count; end > 0;) {
        size_t start = end - 1;
        while (start > 0 &&
               frame_is_inlined(&exporter->profile->frames.items[frames->items[start]]))
            start--;
        uint32_t chain = EMPTY_STACK;
        for (size_t i = start; i < end; i++)
            chain = stack_table_push(&exporter->chains, chain, frames->items[i]);
        if (id_map_get(&exporter->written_chains, chain) == NO_ID) {
            id_map_put(&exporter->written_chains, chain, 0);
            write_location(exporter, chain);
        }
        buffer_append_uleb128(ids, chain);
        end = start;
    }
}

static void append_labels(struct exporter *exporter, const struct profile_thread *thread,
                          byte_buffer *sample)
{
    AUTO_BUFFER byte_buffer label = {0};
    append_number(&label, LABEL_KEY, string_index(exporter, "thread"));
    append_number(&label, LABEL_TEXT, string_index(exporter, thread->name));
    append_nested(sample, SAMPLE_LABEL, &label);
    const char *const keys[] = {"pid", "tid"};
    const int32_t ids[] = {thread->pid, thread->tid};
    for (size_t i = 0; i < ARRAY_COUNT(keys); i++) {
        append_number(&label, LABEL_KEY, string_index(exporter, keys[i]));
        append_number(&label, LABEL_NUMBER, (uint64_t)MAX_OF(ids[i], 0));
        append_number(&label, LABEL_UNIT, string_index(exporter, keys[i]));
        append_nested(sample, SAMPLE_LABEL, &label);
    }
}

static void write_samples(struct exporter *exporter, uint32_t event, bool counts_calls)
{
    AUTO_BUFFER byte_buffer sample = {0};
    AUTO_BUFFER byte_buffer packed = {0};
    u32_vec frames = {0};
    vec_foreach (cost, &exporter->profile->costs) {
        if (cost->event != event)
            continue;
        stack_table_items(&exporter->profile->stacks, cost->stack, &frames);
        append_locations(exporter, &frames, &packed);
        append_nested(&sample, SAMPLE_LOCATIONS, &packed);
        buffer_append_uleb128(&packed, counts_calls ? cost->calls : cost->samples);
        buffer_append_uleb128(&packed, MIN_OF(cost->weight, INT64_MAX));
        append_nested(&sample, SAMPLE_VALUES, &packed);
        append_labels(exporter, &exporter->profile->threads.items[cost->thread], &sample);
        append_nested(&exporter->pending, PROFILE_SAMPLE, &sample);
        if (exporter->pending.count >= 256 * KIB)
            compress_pending(exporter, Z_NO_FLUSH);
    }
    vec_free(&frames);
}

/* Addresses are link addresses, so every mapping starts at zero. */
static void write_mappings(struct exporter *exporter, bool of_files)
{
    AUTO_BUFFER byte_buffer message = {0};
    for (size_t id = 0; id < exporter->mapping_limits.count; id++) {
        const struct profile_binary *binary = &exporter->profile->binaries.items[id];
        if (exporter->mapping_limits.items[id] == 0 || (binary->path[0] == '/') != of_files)
            continue;
        append_number(&message, MAPPING_ID, id);
        append_number(&message, MAPPING_LIMIT, exporter->mapping_limits.items[id]);
        append_number(&message, MAPPING_FILE, string_index(exporter, binary->path));
        append_number(&message, MAPPING_BUILD_ID, string_index(exporter, binary->build_id));
        for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINED; flag++)
            append_number(&message, flag, true);
        append_nested(&exporter->pending, PROFILE_MAPPING, &message);
    }
}

static void write_value_type(struct exporter *exporter, unsigned field, const char *name,
                             const char *unit)
{
    AUTO_BUFFER byte_buffer message = {0};
    append_number(&message, VALUE_TYPE_NAME, string_index(exporter, name));
    append_number(&message, VALUE_TYPE_UNIT, string_index(exporter, unit));
    append_nested(&exporter->pending, field, &message);
}

/* Stores of profiles know CPU time by the name "cpu", and take no punctuation in a name. */
static char *sample_type_name(const struct profile_event *event)
{
    if (text_starts_with(event->name, "cpu-clock") || text_starts_with(event->name, "task-clock"))
        return xstrdup("cpu");
    char *name = xstrdup(event->name);
    for (char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at))
            *at = '_';
    return name;
}

static void write_header(struct exporter *exporter, const struct profile_event *event,
                         struct profile_totals totals)
{
    const struct profile *profile = exporter->profile;
    byte_buffer *out = &exporter->pending;
    AUTO_FREE char *type = sample_type_name(event);
    const char *unit = weight_unit_name(event->unit, "count");
    string_index(exporter, "");
    write_value_type(exporter, PROFILE_SAMPLE_TYPE, totals.samples ? "samples" : "calls", "count");
    write_value_type(exporter, PROFILE_SAMPLE_TYPE, type, unit);
    write_value_type(exporter, PROFILE_PERIOD_TYPE, type, unit);
    append_number(out, PROFILE_PERIOD, totals.samples ? totals.weight / totals.samples : 1);
    append_number(out, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(exporter, type));
    append_number(out, PROFILE_DURATION, profile->duration_ns);
    append_number(out, PROFILE_COMMENT, string_index(exporter, profile->target));
}

void export_pprof(const struct export_request *request)
{
    enum {
        GZIP_WINDOW_BITS = 16 + MAX_WBITS
    };
    CLEANUP(profile_free) struct profile capped;
    profile_derive_capped(&capped, request);
    const struct profile *profile = &capped;
    struct exporter exporter = {.profile = profile, .out = request->out};
    exporter.deflater.zalloc = allocate_for_zlib;
    deflateInit2(&exporter.deflater, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
                 MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
    stack_table_init(&exporter.chains);
    vec_resize(&exporter.mapping_limits, profile->binaries.count);

    const struct profile_totals totals = profile_event_totals(profile, request->event);
    write_header(&exporter, &profile->events.items[request->event], totals);
    write_samples(&exporter, request->event, totals.samples == 0);
    /* pprof takes the first for the program. */
    write_mappings(&exporter, true);
    write_mappings(&exporter, false);
    compress_pending(&exporter, Z_FINISH);

    deflateEnd(&exporter.deflater);
    buffer_free(&exporter.pending);
    string_pool_free(&exporter.strings);
    id_map_free(&exporter.string_index);
    id_map_free(&exporter.function_ids);
    stack_table_free(&exporter.chains);
    id_map_free(&exporter.written_chains);
    vec_free(&exporter.mapping_limits);
}
