#include "sampler/scripts/python/layout.h"

#include "core/base/cursor.h"
#include "sampler/scripts/python/walk.h"

enum {
    FIRST_MINOR = 11,
    FIRST_MINOR_WITH_TABLE = 13,
    LAST_MINOR = 14,
    MAX_OFFSET = 1 << 20,
};

/* Each field, with its offset in 3.11 and 3.12, and its place in the table of 3.13 and 3.14. */
static const struct known_field {
    size_t in_layout;
    uint16_t by_version[LAST_MINOR - FIRST_MINOR + 1];
    const char *type, *member; /* in 3.12 */
    const char *old_member;    /* in 3.11, if that differs */
} fields[] = {
#define FIELD(name) offsetof(struct python_layout, name)
    {FIELD(first_interpreter), {40, 40, 5, 5}, "_PyRuntimeState", "interpreters.head", NULL},
    {FIELD(next_interpreter), {0, 0, 8, 8}, "PyInterpreterState", "next", NULL},
    {FIELD(first_thread), {16, 72, 9, 9}, "PyInterpreterState", "threads.head", NULL},
    {FIELD(next_thread), {8, 8, 21, 24}, "PyThreadState", "next", NULL},
    {FIELD(thread_id), {160, 144, 25, 28}, "PyThreadState", "native_thread_id", NULL},
    {FIELD(thread_frame), {56, 56, 23, 26}, "PyThreadState", "cframe", NULL},
    {FIELD(frame_previous), {48, 8, 29, 32}, "_PyInterpreterFrame", "previous", NULL},
    {FIELD(frame_code), {32, 0, 30, 33}, "_PyInterpreterFrame", "f_code", NULL},
    {FIELD(frame_instruction), {56, 56, 31, 34}, "_PyInterpreterFrame", "prev_instr", NULL},
    {FIELD(frame_owner), {68, 70, 33, 36}, "_PyInterpreterFrame", "owner", "is_entry"},
    {FIELD(object_type), {8, 8, 45, 51}, "PyObject", "ob_type", NULL},
    {FIELD(object_size), {16, 16, 65, 75}, "PyVarObject", "ob_size", NULL},
    {FIELD(code_file), {112, 112, 35, 40}, "PyCodeObject", "co_filename", NULL},
    {FIELD(code_name), {128, 128, 37, 42}, "PyCodeObject", "co_qualname", NULL},
    {FIELD(code_lines), {136, 136, 38, 43}, "PyCodeObject", "co_linetable", NULL},
    {FIELD(code_line), {72, 68, 39, 44}, "PyCodeObject", "co_firstlineno", NULL},
    {FIELD(code_instructions), {184, 192, 43, 48}, "PyCodeObject", "co_code_adaptive", NULL},
    {FIELD(bytes_data), {32, 32, 66, 76}, "PyBytesObject", "ob_sval", NULL},
    {FIELD(text_length), {16, 16, 69, 79}, "PyASCIIObject", "length", NULL},
    {FIELD(text_state), {32, 32, 68, 78}, "PyASCIIObject", "state", NULL},
    {FIELD(ascii_size), {48, 40, 70, 80}, "PyCompactUnicodeObject", "utf8_length", NULL},
#undef FIELD
};

static void set_field(struct python_layout *layout, const struct known_field *field, uint32_t value)
{
    memcpy((char *)layout + field->in_layout, &value, sizeof value);
}

/* _PyRuntime starts with a table of offsets. */
static bool read_own_table(struct bytes table, uint32_t minor, struct python_layout *layout)
{
    enum {
        IS_FREE_THREADED = 2
    };
    if (table.size < sizeof(uint64_t) || memcmp(table.data, "xdebugpy", sizeof(uint64_t)) != 0)
        return false;
    for (const struct known_field *field = fields; field < fields + ARRAY_COUNT(fields); field++) {
        const uint64_t offset = bytes_u64_at(table, field->by_version[minor - FIRST_MINOR]);
        if (offset > MAX_OFFSET)
            return false;
        set_field(layout, field, (uint32_t)offset);
    }
    if (minor > 13 && bytes_u64_at(table, IS_FREE_THREADED))
        layout->text_kind_bit = 8;
    return true;
}

/*
 * Releases of one version agree on these offsets, unless objects have a larger header. Only such a
 * build is worth the time that its DWARF takes to read.
 */
static bool take_known_offsets(struct live_module *module, uint32_t minor,
                               struct python_layout *layout)
{
    const bool is_usual = !live_module_symbol(module, "_Py_PrintReferences");
    for (const struct known_field *field = fields; field < fields + ARRAY_COUNT(fields); field++) {
        struct field found = {.offset = field->by_version[minor - FIRST_MINOR]};
        const char *member = minor == 11 && field->old_member ? field->old_member : field->member;
        if (!is_usual && !layouts_field(live_module_layouts(module), field->type, member, &found))
            return false;
        set_field(layout, field, found.offset);
    }
    layout->cframe_frame = minor == 11 ? 8 : 0;
    layout->cframe_previous = layout->cframe_frame + 8;
    return true;
}

static bool fits_walk(const struct python_layout *layout)
{
    const uint32_t frame_words[] = {layout->frame_previous, layout->frame_code,
                                    layout->frame_globals, layout->frame_instruction};
    const uint32_t code_words[] = {layout->object_type, layout->object_size, layout->code_file,
                                   layout->code_name, layout->code_line};
    bool fits = python_frame_extent(layout) <= WALK_OBJECT_SIZE &&
                python_code_extent(layout) <= WALK_OBJECT_SIZE;
    for (size_t i = 0; i < ARRAY_COUNT(frame_words); i++)
        fits &= frame_words[i] + sizeof(uint64_t) <= python_frame_extent(layout);
    for (size_t i = 0; i < ARRAY_COUNT(code_words); i++)
        fits &= code_words[i] + sizeof(uint64_t) <= python_code_extent(layout);
    return fits;
}

bool python_describe(struct live_module *module, struct interpreter *interpreter,
                     struct error *error)
{
    const uint64_t version_runtime_address = live_module_symbol(module, "Py_Version");
    const uint64_t version =
        bytes_u64_at(elf_image_bytes_at(module->image, version_runtime_address - module->bias), 0);
    const uint32_t minor = version >> 16 & 0xff;
    if (!version_runtime_address)
        return error_set(error, ERROR_UNSUPPORTED,
                         "it is older than CPython 3.11, or hides the symbol Py_Version");
    if (version >> 24 != 3 || minor < FIRST_MINOR || minor > LAST_MINOR)
        return error_set(error, ERROR_UNSUPPORTED,
                         "it is CPython %u.%u, and tracer knows 3.%d to 3.%d; try --runtime=python",
                         (unsigned)(version >> 24), minor, FIRST_MINOR, LAST_MINOR);
    const uint64_t state_link_address = elf_image_section(module->image, ".PyRuntime").link_address;
    interpreter->state_runtime_address = module->bias + state_link_address;
    interpreter->code_type_runtime_address = live_module_symbol(module, "PyCode_Type");
    interpreter->minor_version = minor;
    struct python_layout *layout = &interpreter->python;
    *layout = (struct python_layout){.frame_globals = minor == 11 ? 8 : 24, .text_kind_bit = 2};
    const bool has_layout =
        minor < FIRST_MINOR_WITH_TABLE
            ? take_known_offsets(module, minor, layout)
            : read_own_table(elf_image_bytes_at(module->image, state_link_address), minor, layout);
    /* BPF cannot read pages that the process has not touched, and a fork keeps only written ones.
     */
    interpreter->signature_runtime_address =
        interpreter->code_type_runtime_address + layout->object_type;
    interpreter->signature = live_module_symbol(module, "PyType_Type");
    return (has_layout && fits_walk(layout) && interpreter->code_type_runtime_address &&
            interpreter->signature) ||
           error_set(error, ERROR_UNSUPPORTED, "this build of CPython 3.%u has an unknown layout",
                     minor);
}
