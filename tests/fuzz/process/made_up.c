#include "tests/fuzz/process/made_up.h"

#include "core/base/cursor.h"
#include "core/base/text.h"
#include "sampler/scripts/remote_walk.h"

/* What a byte of the input stands for, from these on. */
enum {
    NEW_POINTER = 0xa0,
    OLD_POINTER = 0xd0,
    TAGGED_INTEGER = 0xe0,
    RAW_NUMBER = 0xf0,
    UNREADABLE = 0xff,
};

enum {
    WORD = sizeof(uint64_t),
    POINTER_BITS = 20,
    LARGEST_RECORD = 8 * WORD, /* a longer read is of plain bytes */
};

static const uint64_t FIXED_POINTERS = UINT64_C(1) << 40;

static struct {
    struct cursor input;
    unsigned flags;
    const char *module_path;
    struct id_map read; /* bytes by address */
    struct id_map fixed;
    struct id_map by_name; /* symbols and offsets */
    uint64_t pointer_count;
    uint64_t fixed_pointer_count;
    uint32_t offset_count;
    uint32_t enumerator_count;
} process;

void made_up_begin(struct bytes input, unsigned flags, const char *module_path)
{
    process = (typeof(process)){.input = cursor_over(input), flags, module_path};
}

void made_up_end(void)
{
    id_map_free(&process.read);
    id_map_free(&process.fixed);
    id_map_free(&process.by_name);
}

uint32_t made_up_offset(void)
{
    return ++process.offset_count * WORD;
}

uint64_t made_up_pointer(void)
{
    return FIXED_POINTERS + (++process.fixed_pointer_count << POINTER_BITS);
}

static uint32_t number_of(const char *name, const char *member)
{
    const uint64_t key =
        hash_combine(hash_bytes(name, strlen(name)), hash_bytes(member, strlen(member)));
    if (id_map_get(&process.by_name, key) == NO_ID)
        id_map_put(&process.by_name, key, (uint32_t)process.by_name.count + 1);
    return id_map_get(&process.by_name, key);
}

uint64_t made_up_symbol(const char *name)
{
    return 2 * FIXED_POINTERS + ((uint64_t)number_of(name, "") << POINTER_BITS);
}

static void put_bytes(struct id_map *memory, uint64_t runtime_address, const void *data,
                      size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (id_map_get(memory, runtime_address + i) == NO_ID)
            id_map_put(memory, runtime_address + i, ((const uint8_t *)data)[i]);
}

void made_up_put(uint64_t runtime_address, uint64_t word)
{
    put_bytes(&process.fixed, runtime_address, &word, sizeof word);
}

uint64_t made_up_put_text(const char *text)
{
    const uint64_t runtime_address = made_up_pointer();
    put_bytes(&process.fixed, runtime_address, text, strlen(text) + 1);
    return runtime_address;
}

static uint32_t byte_at(uint64_t runtime_address)
{
    const uint32_t fixed = id_map_get(&process.fixed, runtime_address);
    return fixed != NO_ID ? fixed : id_map_get(&process.read, runtime_address);
}

/* The lowest bit of a pointer's byte is the tag that V8's pointers have. */
static bool take_number(size_t size, uint64_t *number)
{
    const uint8_t choice = cursor_u8(&process.input);
    const uint64_t tag = choice & 1;
    if (choice < NEW_POINTER || (size == 1 && choice != UNREADABLE))
        *number = choice;
    else if (choice >= RAW_NUMBER || size < WORD)
        *number = choice == UNREADABLE ? 0 : cursor_uint(&process.input, size);
    else if (choice >= TAGGED_INTEGER)
        *number = (uint64_t)cursor_u8(&process.input) << 32;
    else if (choice < OLD_POINTER || !process.pointer_count)
        *number = ++process.pointer_count << POINTER_BITS | tag;
    else
        *number = (process.pointer_count - cursor_u8(&process.input) % process.pointer_count)
                      << POINTER_BITS |
                  tag;
    return choice != UNREADABLE && !process.input.failed;
}

uint64_t made_up_word(void)
{
    uint64_t word;
    take_number(WORD, &word);
    return word;
}

static bool read_memory(uint64_t runtime_address, void *data, size_t size)
{
    if (!size)
        return true;
    memset(data, 0, size);
    const size_t step = size > LARGEST_RECORD           ? 1
                        : size % WORD == 0              ? WORD
                        : size == 2 || size == WORD / 2 ? size
                                                        : 1;
    for (size_t done = 0; done < size && runtime_address; done += step) {
        uint64_t number;
        if (byte_at(runtime_address + done) == NO_ID) {
            if (!cursor_remaining(&process.input) && (process.flags & MADE_UP_ENDS_IN_ZEROS))
                return true;
            if (!take_number(step, &number))
                break;
            put_bytes(&process.read, runtime_address + done, &number, step);
        }
        for (size_t i = done; i < done + step; i++)
            ((uint8_t *)data)[i] = (uint8_t)(byte_at(runtime_address + i) % NO_ID);
        if (done + step == size)
            return true;
    }
    memset(data, 0, size);
    return false;
}

void live_memory_free(struct live_memory *memory)
{
    (void)memory;
}

void live_memory_drop_cache(struct live_memory *memory)
{
    (void)memory;
    if (process.flags & MADE_UP_CHANGES)
        id_map_free(&process.read);
}

bool live_read(struct live_memory *memory, uint64_t runtime_address, void *data, size_t size)
{
    const bool is_read = read_memory(runtime_address, data, size);
    memory->failure_count += !is_read;
    return is_read;
}

bool live_read_fresh(struct live_memory *memory, uint64_t runtime_address, void *data, size_t size)
{
    return live_read(memory, runtime_address, data, size);
}

uint64_t live_uint(struct live_memory *memory, uint64_t runtime_address, size_t size)
{
    uint64_t value = 0;
    live_read(memory, runtime_address, &value, MIN_OF(size, sizeof value));
    return value;
}

/* A byte from NEW_POINTER on stands for one of the names that readers look for. */
static void make_up_text(uint64_t runtime_address)
{
    static const char *const names[] = {"Core",           "Base",        "Main",
                                        "Tuple",          "Type",        "Array",
                                        "NamedTuple",     "Int64",       "UInt8",
                                        "Float64",        "Bool",        "Char",
                                        "Nothing",        "Any",         "#f",
                                        "Pairs",          "Union",       "#1#2",
                                        "GenericMemory",  "AddrSpace",   "Float32",
                                        "System",         "nmethod",     "T",
                                        "kwcall",         "Interpreter", "vtable chunks",
                                        "MethodInstance", "Method"};
    struct cursor ahead = process.input;
    const uint8_t choice = cursor_u8(&ahead);
    if (!runtime_address || byte_at(runtime_address) != NO_ID || choice < NEW_POINTER)
        return;
    process.input = ahead;
    const char *name = names[(choice - NEW_POINTER) % ARRAY_COUNT(names)];
    put_bytes(&process.read, runtime_address, name, strlen(name) + 1);
}

bool live_read_text(struct live_memory *memory, uint64_t runtime_address, size_t max_length,
                    byte_buffer *out)
{
    make_up_text(runtime_address);
    const size_t start = out->count;
    uint8_t byte;
    for (size_t i = 0; i <= max_length && read_memory(runtime_address + i, &byte, 1); i++) {
        if (!byte)
            return true;
        buffer_append_u8(out, byte);
    }
    out->count = start;
    memory->failure_count++;
    return false;
}

bool walk_read(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size)
{
    (void)walk;
    return read_memory(runtime_address, data, size);
}

bool walk_probe(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size)
{
    return walk_read(walk, runtime_address, data, size);
}

void remote_walk_forget(struct remote_walk *remote)
{
    (void)remote;
    live_memory_drop_cache(NULL);
}

struct live_module *live_module_open(struct live_memory *memory, const char *glob,
                                     struct error *error)
{
    (void)memory, (void)glob, (void)error;
    struct live_module *module = xcalloc(1, sizeof *module);
    module->path = xstrdup(process.module_path);
    return module;
}

void live_module_close(struct live_module *module)
{
    if (module)
        free(module->path);
    free(module);
}

uint64_t live_module_symbol(struct live_module *module, const char *name)
{
    (void)module;
    return made_up_symbol(name);
}

struct layouts *live_module_layouts(struct live_module *module)
{
    return (struct layouts *)module;
}

void layouts_start_at(struct layouts *layouts, uint64_t link_address)
{
    (void)layouts, (void)link_address;
}

bool layouts_field(struct layouts *layouts, const char *type, const char *path, struct field *field)
{
    (void)layouts;
    *field = (struct field){.offset = number_of(type, path) * WORD, .size = 1};
    return true;
}

bool layouts_enumerator(struct layouts *layouts, const char *name, int64_t *value)
{
    (void)layouts, (void)name;
    *value = process.enumerator_count++ % 10;
    return true;
}

const char *layouts_fill(struct layouts *layouts, const struct wanted_offset *wanted, void *offsets)
{
    (void)layouts;
    for (; wanted->type; wanted++) {
        const uint32_t offset = number_of(wanted->type, wanted->path ?: "") * WORD;
        memcpy((char *)offsets + wanted->place, &offset, sizeof offset);
    }
    return NULL;
}
