/* A binary, as a packed recording may hold any: its symbols, stubs, unwind rules and DWARF. */
#include "tests/fuzz/fuzz.h"

#include "sampler/runtimes/julia/object.h"
#include "sampler/runtimes/layouts.h"
#include "sampler/scripts/python/layout.h"
#include "symbolize/code/labels.h"
#include "symbolize/elf/debug_info.h"
#include "symbolize/elf/source.h"
#include "symbolize/machine/module.h"

static void read_layouts(const struct elf_image *image, uint64_t link_address)
{
    struct layouts *layouts = layouts_open(image);
    struct field field;
    uint32_t size;
    int64_t value;
    if (!layouts)
        return;
    layouts_start_at(layouts, link_address);
    if (layouts_field(layouts, "Circle", "flags.is_filled", &field))
        field_bits(field, UINT64_MAX);
    layouts_size(layouts, "Circle::Flags", &size);
    layouts_enumerator(layouts, "ROUND", &value);
    layouts_close(layouts);
}

static void take_code(void *context, struct read_code *code)
{
    (void)context;
    AUTO_BUFFER byte_buffer dump = {0};
    read_code_append_file_header(1, &dump);
    code->time = 1;
    read_code_append(code, &dump);
    buffer_append_u8(&dump, FUZZ_IS_READ_CODE);
    fuzz_generated_code(JIT_DUMP, buffer_bytes(&dump));
}

/* As the object files in a running Julia are. */
static void read_as_object(const struct elf_image *image)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(image->elf, &header) || header.e_type != ET_REL)
        return;
    AUTO_BUFFER byte_buffer copy = {0};
    buffer_append(&copy, image->contents.data, image->contents.size);
    julia_object_read(&copy, elf_ndxscn(elf_image_section(image, ".text").handle), 0x10000,
                      take_code, NULL);
}

static void read_as_python(struct elf_image *image)
{
    struct live_module live = {.image = image, .debug_was_sought = true};
    struct interpreter interpreter = {0};
    struct error error = {0};
    python_describe(&live, &interpreter, &error);
    layouts_close(live.layouts);
}

static void examine(struct module *module)
{
    enum {
        CODE_SIZE = 0x800,
        STRIDE = 20
    };
    u64_vec link_addresses = {0};
    const uint64_t start = elf_image_section(module->image, ".text").link_address % (1ULL << 48);
    for (uint64_t at = start - MIN_OF(start, STRIDE); at < start + CODE_SIZE; at += STRIDE) {
        module_symbol(module, at);
        module_plt_stub(module, at);
        module_cfi(module, at);
        vec_push(&link_addresses, at);
    }
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(source_answers_free) struct source_answers answers = {0};
    source_resolve(module_debug_info(module), &link_addresses, &pool, &answers);
    FUZZ_CHECK(answers.ranges.count == link_addresses.count);
    string_vec labels = {0};
    labels_find(module, &link_addresses, &pool, &labels);
    vec_free(&labels);
    vec_free(&link_addresses);
    read_layouts(module->image, start);
    read_as_object(module->image);
    read_as_python(module->image);
}

void fuzz(struct bytes input)
{
    fuzz_binary(input, examine);
}
