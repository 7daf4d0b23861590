#include "symbolize/elf/go/module_data.h"

#include "core/base/cursor.h"

enum {
    MAX_ATTEMPTS = 16 /* at places that point to the table */
};

struct search {
    const struct elf_image *image;
    uint8_t pointer_size;
    uint64_t table_link_address;
    struct bytes relocations; /* some linkers leave the pointers themselves zero */
    u64_vec places;
};

struct relocation {
    uint64_t link_address;
    uint64_t target_link_address; /* zero if it is a symbol's */
};

static struct relocation next_relocation(struct cursor *cursor)
{
    Elf64_Rela entry;
    cursor_copy(cursor, &entry, sizeof entry);
    return (struct relocation){entry.r_offset,
                               ELF64_R_SYM(entry.r_info) ? 0 : (uint64_t)entry.r_addend};
}

static void search_relocations(struct search *search)
{
    for (struct cursor cursor = cursor_over(search->relocations);
         cursor_remaining(&cursor) && search->places.count < MAX_ATTEMPTS;) {
        const struct relocation relocation = next_relocation(&cursor);
        if (relocation.target_link_address == search->table_link_address)
            vec_push(&search->places, relocation.link_address);
    }
}

static void search_section(struct search *search, const char *name)
{
    const struct elf_section section = elf_image_section(search->image, name);
    struct cursor cursor = cursor_over(elf_image_bytes_at(search->image, section.link_address));
    while (cursor_remaining(&cursor) && cursor.position < section.size &&
           search->places.count < MAX_ATTEMPTS) {
        const uint64_t link_address = section.link_address + cursor.position;
        if (cursor_uint(&cursor, search->pointer_size) == search->table_link_address)
            vec_push(&search->places, link_address);
    }
}

static struct go_module_data read_at(const struct search *search, uint64_t link_address)
{
    struct go_module_data data;
    struct cursor cursor = cursor_over(elf_image_bytes_at(search->image, link_address));
    for (size_t i = 0; i < ARRAY_COUNT(data.words); i++)
        data.words[i] = cursor_uint(&cursor, search->pointer_size);
    for (cursor = cursor_over(search->relocations); cursor_remaining(&cursor);) {
        const struct relocation relocation = next_relocation(&cursor);
        const uint64_t word = (relocation.link_address - link_address) / search->pointer_size;
        if (word < ARRAY_COUNT(data.words) && relocation.target_link_address)
            data.words[word] = relocation.target_link_address;
    }
    return data;
}

struct go_module_data go_module_data_find(const struct elf_image *image, uint8_t pointer_size,
                                          uint64_t table_link_address, uint64_t names_link_address)
{
    struct search search = {
        .image = image, .pointer_size = pointer_size, .table_link_address = table_link_address};
    struct elf_section relocations = elf_image_section(image, ".rela.dyn");
    if (!relocations.handle)
        relocations = elf_image_section(image, ".rela");
    if (pointer_size == sizeof(uint64_t))
        search.relocations = elf_section_bytes(relocations);
    search_relocations(&search);
    search_section(&search, ".go.module");
    search_section(&search, ".noptrdata");
    struct go_module_data found = {0};
    vec_foreach (place, &search.places) {
        const struct go_module_data data = read_at(&search, *place);
        if (data.words[1] == names_link_address)
            found = data;
    }
    vec_free(&search.places);
    return found;
}
