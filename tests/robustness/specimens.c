#include "tests/robustness/specimens.h"

#include "core/base/file.h"
#include "formats/perf/reader.h"
#include "formats/perf/sideband.h"
#include "formats/perf/writer.h"
#include "sampler/emulated/qemu.h"
#include "tests/sampler/emulated/guest.h"

#include <fcntl.h>

const char *build_subject(enum arch arch, const char *flags)
{
    const char *name = test_printf("subject-%s", machine_name(arch));
    const char *compiler = test_printf("%s-linux-gnu-gcc", machine_name(arch));
    require_tool(compiler);
    shell_ok("%s -O2 -g -static -nostdlib -fno-stack-protector -fcf-protection=none -Wl,--build-id "
             "-Wl,-z,noseparate-code -fdebug-prefix-map=\"$PWD\"=. '%s' -o %s %s",
             compiler, project_path("tests/programs/subject.c"), name, flags);
    return name;
}

void sample_subject(const char *options)
{
    require_perf_events();
    shell_ok("tracer record -e cpu-clock:u -c 2000000 %s -- ./%s 200000", options,
             build_subject(ARCH_HOST, ""));
}

void trace_subject(enum arch arch)
{
    require_emulator(arch);
    shell_ok(RECORD_EMULATED " ./%s", build_subject(arch, ""));
}

struct bytes read_scratch_file(const char *path)
{
    scratch_dir();
    byte_buffer contents = {0};
    struct error error;
    cr_assert(file_read(path, &contents, &error), "%s", error.message);
    return (struct bytes){test_keep(contents.items), contents.count};
}

static int create(const char *path)
{
    scratch_dir();
    const int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    cr_assert_geq(fd, 0, "cannot create %s", path);
    return fd;
}

void write_scratch_file(const char *path, struct bytes contents)
{
    AUTO_CLOSE const int fd = create(path);
    cr_assert(file_write_all(fd, contents));
}

static void begin_pipe(const struct perf_metadata *metadata, byte_buffer *out)
{
    buffer_append_text(out, PERF_FILE_MAGIC);
    buffer_append_u64(out, PERF_PIPE_HEADER_SIZE);
    vec_foreach (event, &metadata->events) {
        const size_t start = perf_record_begin(out, PERF_TOOL_ATTR, 0);
        perf_attr_append(event, perf_metadata_attr_size(metadata), out);
        buffer_append(out, event->ids.items, event->ids.count * sizeof(uint64_t));
        perf_record_end(out, start);
    }
    static const uint32_t features[] = {PERF_FEATURE_ARCH, PERF_FEATURE_EVENT_DESCRIPTIONS};
    for (size_t i = 0; i < ARRAY_COUNT(features); i++) {
        const size_t start = perf_record_begin(out, PERF_TOOL_FEATURE, 0);
        buffer_append_u64(out, features[i]);
        perf_metadata_encode(metadata, features[i], out);
        perf_record_end(out, start);
    }
}

static void store_as_pipe(const struct perf_file *file, struct perf_reader *reader, const char *to)
{
    AUTO_BUFFER byte_buffer out = {0};
    begin_pipe(&file->metadata, &out);
    for (struct perf_record record; perf_reader_next(reader, &record);) {
        buffer_append(&out, record.bytes.data, record.bytes.size);
        buffer_append(&out, record.payload.data, record.payload.size);
    }
    write_scratch_file(to, buffer_bytes(&out));
}

static bool store_record(struct perf_writer *writer, const struct perf_record *record,
                         enum storage storage, struct error *error)
{
    struct perf_auxtrace head;
    if (record->type == PERF_TOOL_AUXTRACE && perf_auxtrace_parse(record->bytes, &head))
        return perf_writer_add_trace(writer, head, record->payload, error);
    if (storage == STORED_COMPRESSED && record->type == PERF_RECORD_SAMPLE)
        return perf_writer_add_compressed(writer, record->bytes, error);
    return perf_writer_add_plain(writer, record->bytes, error);
}

static void store_as_file(const struct perf_file *file, struct perf_reader *reader,
                          enum storage storage, const char *to)
{
    AUTO_CLOSE const int fd = create(to);
    struct error error;
    struct perf_writer *writer = perf_writer_create(fd, &file->metadata, &error);
    cr_assert_not_null(writer, "%s", error.message);
    for (struct perf_record record; perf_reader_next(reader, &record);)
        cr_assert(store_record(writer, &record, storage, &error), "%s", error.message);
    cr_assert(perf_writer_finish(writer, &error), "%s", error.message);
    perf_writer_destroy(writer);
}

void store_again(const char *from, enum storage storage, const char *to)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    cr_assert(perf_file_open(&file, from, &notices, &error), "%s", error.message);
    file.metadata.vdso.count = 0;
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    if (storage == STORED_PIPE)
        store_as_pipe(&file, reader, to);
    else
        store_as_file(&file, reader, storage, to);
    perf_reader_destroy(reader);
}

struct bytes first_trace_in(struct bytes recording)
{
    CLEANUP(notices_free) struct notices notices = {0};
    CLEANUP(perf_file_close) struct perf_file file;
    struct error error;
    cr_assert(perf_file_parse(&file, "recording", recording, &notices, &error));
    struct perf_reader *reader = perf_reader_create(&file, &notices);
    struct perf_record record = {0};
    while (record.payload.size == 0)
        cr_assert(perf_reader_next(reader, &record));
    perf_reader_destroy(reader);
    return record.payload;
}

struct outcome run_capped(const char *arguments)
{
#ifdef __SANITIZE_ADDRESS__
    /* The sanitizer reserves terabytes. */
    const char *caps = "ulimit -t 40; export ASAN_OPTIONS=hard_rss_limit_mb=2048";
#else
    const char *caps = "ulimit -t 8 -v 1048576";
#endif
    return shell_ok("%s; tracer %s --jobs 1", caps, arguments);
}

void keep_seeds(const char *folder, const char *files)
{
    if (getenv("TRACER_SEEDS"))
        shell_ok("mkdir -p \"$TRACER_SEEDS/%s\" && cp %s \"$TRACER_SEEDS/%s\"", folder, files,
                 folder);
}
