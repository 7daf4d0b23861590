/* A binary with Go's table of functions. */
#include "tests/fuzz/fuzz.h"

#include "symbolize/elf/go/source.h"

static void examine(const struct go_table *table)
{
    enum {
        MAX_FUNCTIONS = 64,
        CODE_SIZE = 64,
        STRIDE = 4
    };
    symbol_table symbols = {0};
    go_add_symbols(&symbols, table);
    symbol_table_finish(&symbols);
    u64_vec link_addresses = {0};
    for (size_t i = 0; i < MIN_OF(symbols.count, MAX_FUNCTIONS); i++)
        for (uint64_t at = symbols.items[i].link_address;
             at < symbols.items[i].link_end && at - symbols.items[i].link_address < CODE_SIZE;
             at += STRIDE)
            vec_push(&link_addresses, at);
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    CLEANUP(source_answers_free) struct source_answers answers = {0};
    source_resolve(NULL, &link_addresses, &pool, &answers);
    go_resolve(table, &link_addresses, &pool, &answers);
    vec_foreach (frame, &answers.frames)
        FUZZ_CHECK(frame->name && *frame->name);
    vec_free(&link_addresses);
    vec_free(&symbols);
}

void fuzz(struct bytes input)
{
    struct error error;
    struct elf_image *image = elf_image_from_memory("input", input, &error);
    if (!image)
        return;
    const struct go_table table = go_table_open(image);
    examine(&table);
    elf_image_close(image);
}
