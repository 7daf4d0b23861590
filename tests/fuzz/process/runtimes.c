/* The readers of runtimes that generate code. */
#include "core/base/text.h"
#include "sampler/jit/sampled_code.h"
#include "sampler/runtimes/java/code_cache.h"
#include "sampler/runtimes/java/frames.h"
#include "sampler/runtimes/java/scopes.h"
#include "sampler/runtimes/julia/compiler.h"
#include "sampler/runtimes/julia/instances.h"
#include "sampler/runtimes/julia/namer.h"
#include "sampler/runtimes/julia/reader.h"
#include "sampler/runtimes/julia/registry.h"
#include "sampler/runtimes/mono/methods.h"
#include "sampler/runtimes/node/functions.h"
#include "sampler/runtimes/node/positions.h"
#include "tests/fuzz/process/readers.h"

void read_julia_objects(unsigned version)
{
    CLEANUP(notices_free) struct notices notices = {0};
    AUTO_BUFFER byte_buffer text = {0}, element = {0};
    void *namer = julia_namer.open(-1, &notices);
    FUZZ_CHECK(notices.lines.count == 0);
    if (version / 2)
        julia_namer.name_method(namer, made_up_pointer(), &text);
    else
        julia_namer.name_type(namer, made_up_pointer(), &text, &element);
    julia_namer.close(namer);

    struct error error;
    struct julia_heap *heap = julia_heap_open(-1, &error);
    text.count = 0;
    const bool is_printed =
        (version / 2 ? julia_print_call : julia_print_type)(heap, made_up_pointer(), &text);
    FUZZ_CHECK(is_printed || text.count == 0);
    julia_heap_close(heap);
}

/* What the recorder stores must be readable by the analysis. */
static void forget(struct live_process *process, void (*forget_process)(struct live_process *))
{
    AUTO_BUFFER byte_buffer dump = {0};
    read_code_append_file_header(1, &dump);
    buffer_append(&dump, process->code.items, process->code.count);
    buffer_append_u8(&dump, FUZZ_IS_READ_CODE);
    if (process->code.count)
        fuzz_generated_code(JIT_DUMP, buffer_bytes(&dump));
    forget_process(process);
    buffer_free(&process->code);
    buffer_free(&process->notes);
}

static void read_julia_as_recorder(void)
{
    CLEANUP(notices_free) struct notices notices = {0};
    struct live_process process = {.pid = -1, .notices = &notices, .is_traced = made_up_word() & 1};
    CLEANUP(sampled_code_free) struct sampled_code sampled = {0};
    for (int visit = 0; visit < 2; visit++) {
        julia_read_process(&process, NULL);
        vec_push(&sampled.runtime_addresses, made_up_word());
        julia_read_code(&process, &sampled);
    }
    forget(&process, julia_forget_process);

    struct error error;
    void *compiler = julia_compiler.open(-1, &error);
    julia_compiler.describe(compiler, made_up_pointer(), &(struct compiled_method){0},
                            &(struct script_position){0});
    julia_compiler.close(compiler);
}

void read_julia_registry(unsigned version)
{
    if (version / 2) {
        read_julia_as_recorder();
        return;
    }
    struct error error;
    struct julia_heap *heap = julia_heap_open(-1, &error);
    struct julia_registry *registry = julia_registry_open(heap, &error);
    julia_codes codes = {0};
    julia_sections sections = {0};
    for (int visit = 0; visit < 2 && julia_registry_exists(registry); visit++) {
        julia_registry_new_code(registry, &codes);
        julia_registry_new_sections(registry, &sections);
        julia_registry_new_image_code(registry, &codes);
        live_memory_drop_cache(&heap->memory);
    }
    AUTO_BUFFER byte_buffer object = {0};
    size_t section_index;
    vec_foreach (section, &sections)
        julia_registry_read_object(registry, section, &object, &section_index);
    vec_free(&codes);
    vec_free(&sections);
    julia_registry_close(registry);
    julia_heap_close(heap);
}

enum {
    ENTRY_SIZE = 64
};

static void put_jvm_table_heads(uint64_t fields, uint64_t types)
{
    const struct {
        const char *name;
        uint64_t value;
    } exported[] = {{"StructEntryArrayStride", ENTRY_SIZE},
                    {"StructEntryTypeNameOffset", 0},
                    {"StructEntryFieldNameOffset", 8},
                    {"StructEntryTypeStringOffset", 16},
                    {"StructEntryIsStaticOffset", 24},
                    {"StructEntryOffsetOffset", 32},
                    {"StructEntryAddressOffset", 32},
                    {"Structs", fields},
                    {"TypeEntryArrayStride", ENTRY_SIZE},
                    {"TypeEntryTypeNameOffset", 0},
                    {"TypeEntrySizeOffset", 32},
                    {"Types", types}};
    for (size_t i = 0; i < ARRAY_COUNT(exported); i++) {
        AUTO_FREE char *symbol = xasprintf("gHotSpotVM%s", exported[i].name);
        made_up_put(made_up_symbol(symbol), exported[i].value);
    }
}

/* A bit of `absent` leaves out each optional field. The JVM has no flags. */
static void put_jvm_tables(unsigned version, uint64_t absent)
{
#define REQUIRED(name, key) {key, false},
#define OPTIONAL(name, key) {key, true},
    static const struct {
        const char *key;
        bool is_optional;
    } wanted[] = {VM_FIELDS(REQUIRED, OPTIONAL)};
    uint64_t fields = made_up_pointer(), types = made_up_pointer();
    put_jvm_table_heads(fields, types);
    const uint64_t nothing = made_up_put_text("");
    for (size_t i = 0; i < ARRAY_COUNT(wanted); i++) {
        if (wanted[i].is_optional && (absent >>= 1) & 1)
            continue;
        const char *dot = strchr(wanted[i].key, '.');
        AUTO_FREE char *owner = xstrndup(wanted[i].key, strcspn(wanted[i].key, "."));
        uint64_t *entry = dot ? &fields : &types;
        const uint64_t offset = made_up_offset();
        const uint64_t words[] = {made_up_put_text(owner), dot ? made_up_put_text(dot + 1) : 0,
                                  nothing, 0, offset};
        for (size_t word = 0; word < ARRAY_COUNT(words); word++)
            made_up_put(*entry + word * sizeof *words, words[word]);
        *entry += ENTRY_SIZE;
        if (i == 0 || text_equal(wanted[i].key, "JVMFlag.numFlags"))
            made_up_put(offset, i == 0 ? 11 + 5 * version : 0);
    }
    made_up_put(fields, 0);
    made_up_put(types, 0);
}

static void read_java_method(void)
{
    struct live_memory memory = {.pid = -1};
    struct vm_structs structs;
    struct error error;
    if (!vm_structs_read(&structs, &memory, &error))
        return;
    CLEANUP(method_reader_free) struct method_reader reader = {.structs = &structs, &memory};
    const struct nmethod compiled = {
        made_up_pointer(), 128, method_reader_get(&reader, made_up_pointer()), made_up_word() & 1};
    CLEANUP(code_source_free) struct code_source source = {0};
    if (compiled.method)
        read_scopes(&reader, &compiled, &source);
    uint8_t code[96];
    AUTO_BUFFER byte_buffer eh_frame = {0};
    const struct java_frame frame = {made_up_word() * sizeof(uint64_t),
                                     1 + made_up_word() % (sizeof code - 1), made_up_word() & 1};
    if (frame.size && live_read(&memory, made_up_pointer(), code, sizeof code))
        describe_compiled_frame((struct bytes){code, sizeof code}, frame, &eh_frame);
}

void read_java(unsigned version)
{
    const uint64_t choice = made_up_word();
    /* Made-up tables mostly run to the limit of their length, which is slow. */
    if (choice != 0x70)
        put_jvm_tables(version, made_up_word());
    if (choice & 4) {
        read_java_method();
        return;
    }
    CLEANUP(notices_free) struct notices notices = {0};
    struct live_process process = {.pid = -1, .notices = &notices};
    CLEANUP(sampled_code_free) struct sampled_code sampled = {0};
    for (int visit = 0; visit < 2; visit++) {
        vec_push(&sampled.runtime_addresses, made_up_word());
        java_read_code(&process, &sampled);
    }
    forget(&process, java_forget_process);
}

static void put_v8_constant(const char *name, bool is_absent, uint32_t *last_type)
{
    static const struct {
        const char *name;
        uint32_t value;
    } fixed[] = {
        {"TaggedSize", 8},        {"FirstNonstringType", 0x80}, {"StringRepresentationMask", 7},
        {"OneByteStringTag", 8},  {"SeqStringTag", 0},          {"ConsStringTag", 1},
        {"ExternalStringTag", 2}, {"SlicedStringTag", 3},       {"ThinStringTag", 5}};
    const uint32_t offset = made_up_offset();
    uint32_t value = text_starts_with(name, "type_")    ? ++*last_type
                     : text_starts_with(name, "class_") ? 4 * offset
                                                        : offset / 8 % 8;
    for (size_t i = 0; i < ARRAY_COUNT(fixed); i++)
        value = text_equal(name, fixed[i].name) ? fixed[i].value : value;
    AUTO_FREE char *symbol = xasprintf("v8dbg_%s", name);
    made_up_put(made_up_symbol(symbol), is_absent ? V8_ABSENT : value);
}

static void read_v8_objects(uint64_t choice)
{
    struct v8_heap heap = {.memory.pid = -1};
    struct error error;
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    struct v8_function function;
    utf16_text text = {0};
    if (!v8_heap_open(&heap, &error))
        return;
    if (choice & 1)
        v8_read_function(&heap, made_up_pointer(), &pool, &function);
    else if (v8_read_string(&heap, made_up_pointer(), 100, &text))
        FUZZ_CHECK(text.count <= 100);
    vec_free(&text);
}

void read_node(unsigned version)
{
#define PUT_CONSTANT(member, otherwise, name, ...) \
    put_v8_constant(name, version == 0 && text_equal(#otherwise, "ABSENT"), &last_type);
    uint32_t last_type = 0x80;
    V8_CONSTANTS(PUT_CONSTANT)
    made_up_put(made_up_symbol("_ZN2v88internal7Version6major_E"), 11 + version);
    const uint64_t choice = made_up_word();
    if (choice & 2) {
        read_v8_objects(choice);
        return;
    }
    CLEANUP(notices_free) struct notices notices = {0};
    struct live_process process = {.pid = -1, .notices = &notices};
    CLEANUP(code_source_free) struct code_source source = {0};
    const struct read_code code = {.runtime_address = made_up_pointer(),
                                   .size = 128,
                                   .symbol = "JS:* :1:1",
                                   .source = &source};
    if (node_read_source(&process, &code, &source))
        live_process_add_code(&process, &code);
    FUZZ_CHECK(notices.lines.count == 0);
    forget(&process, node_forget_process);
}

void read_mono(unsigned version)
{
    (void)version;
    CLEANUP(mono_method_free) struct mono_method method = {0};
    mono_method_read(&(struct live_memory){.pid = -1}, made_up_pointer(), &method);
}
