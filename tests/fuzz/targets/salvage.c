/* The memory of a loaded library, from which the recorder rebuilds its file. */
#include "tests/fuzz/fuzz.h"

#include "sampler/output/salvage.h"
#include "symbolize/elf/symbols.h"

static const uint64_t BIAS = UINT64_C(0x7f0000000000);

static bool read_input(void *context, uint64_t runtime_address, void *data, size_t size)
{
    struct cursor cursor = cursor_at(*(const struct bytes *)context, runtime_address - BIAS);
    const struct bytes bytes = cursor_bytes(&cursor, size);
    if (bytes.size)
        memcpy(data, bytes.data, size);
    return !cursor.failed;
}

void fuzz(struct bytes input)
{
    AUTO_BUFFER byte_buffer file = {0};
    if (!salvage_library((struct loaded_memory){read_input, &input}, BIAS + 8192, 4096, &file))
        return;
    struct error error;
    struct elf_image *image = elf_image_from_buffer("input", &file, &error);
    symbol_table symbols = {0};
    if (image)
        symbol_table_add(&symbols, image);
    vec_free(&symbols);
    elf_image_close(image);
}
