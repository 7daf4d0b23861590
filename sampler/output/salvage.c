#include "sampler/output/salvage.h"

#include "core/base/cursor.h"

#include <elf.h>

enum {
    SMALLEST_PAGE = 4096,
    MAX_PAGES_OF_PADDING = 64, /* by which a linker has moved code beyond its place in the file */
    MAX_SEGMENTS = 64,
    MAX_DYNAMIC_ENTRIES = 1024,
};

static const uint64_t MAX_FILE_SIZE = 256 * MIB;

enum section {
    SECTION_TEXT = 1,
    SECTION_SYMBOLS,
    SECTION_STRINGS,
    SECTION_COUNT,
};

struct library {
    struct loaded_memory memory;
    uint64_t bias; /* the runtime address of its header, whose link address is zero */
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    Elf64_Shdr sections[SECTION_COUNT];
};

static bool read_at(const struct library *library, uint64_t link_address, void *data, size_t size)
{
    return library->memory.read(library->memory.context, library->bias + link_address, data, size);
}

static bool read_headers(struct library *library)
{
    const Elf64_Ehdr *header = &library->header;
    return read_at(library, 0, &library->header, sizeof *header) &&
           memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
           header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_type == ET_DYN &&
           header->e_phnum <= MAX_SEGMENTS &&
           read_at(library, header->e_phoff, library->segments,
                   header->e_phnum * sizeof(Elf64_Phdr));
}

static bool copy_segment(struct library *library, const Elf64_Phdr *segment, byte_buffer *file)
{
    if (segment->p_offset > MAX_FILE_SIZE || segment->p_filesz > MAX_FILE_SIZE - segment->p_offset)
        return false;
    vec_resize(file, MAX_OF(file->count, segment->p_offset + segment->p_filesz));
    Elf64_Shdr *text = &library->sections[SECTION_TEXT];
    if ((segment->p_flags & PF_X) && segment->p_filesz > text->sh_size)
        *text = (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_addr = segment->p_vaddr,
                             .sh_offset = segment->p_offset,
                             .sh_size = segment->p_filesz};
    return read_at(library, segment->p_vaddr, file->items + segment->p_offset, segment->p_filesz);
}

static bool is_table(int64_t tag)
{
    return tag == DT_SYMTAB || tag == DT_STRTAB || tag == DT_HASH || tag == DT_GNU_HASH ||
           tag == DT_VERSYM || tag == DT_VERDEF || tag == DT_VERNEED || tag == DT_RELA;
}

/*
 * These tables lie side by side in the first segment, where a link address is a file offset.
 * Nothing gives the number of symbols, so they reach to the next table.
 */
static void find_symbols(struct library *library, const Elf64_Phdr *dynamic)
{
    Elf64_Dyn entries[MAX_DYNAMIC_ENTRIES];
    const size_t count = MIN_OF(dynamic->p_filesz / sizeof *entries, ARRAY_COUNT(entries));
    if (!read_at(library, dynamic->p_vaddr, entries, count * sizeof *entries))
        return;
    Elf64_Shdr symbols = {
        .sh_type = SHT_DYNSYM, .sh_link = SECTION_STRINGS, .sh_entsize = sizeof(Elf64_Sym)};
    Elf64_Shdr strings = {.sh_type = SHT_STRTAB};
    for (Elf64_Dyn *entry = entries; entry < entries + count; entry++) {
        /* Some loaders turn some of them into runtime addresses. */
        if (is_table(entry->d_tag) && entry->d_un.d_ptr >= library->bias)
            entry->d_un.d_ptr -= library->bias;
        symbols.sh_offset = entry->d_tag == DT_SYMTAB ? entry->d_un.d_ptr : symbols.sh_offset;
        strings.sh_offset = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : strings.sh_offset;
        strings.sh_size = entry->d_tag == DT_STRSZ ? entry->d_un.d_val : strings.sh_size;
    }
    uint64_t end = UINT64_MAX;
    for (const Elf64_Dyn *entry = entries; entry < entries + count; entry++)
        if (is_table(entry->d_tag) && entry->d_un.d_ptr > symbols.sh_offset)
            end = MIN_OF(end, entry->d_un.d_ptr);
    symbols.sh_size = (end - symbols.sh_offset) / sizeof(Elf64_Sym) * sizeof(Elf64_Sym);
    library->sections[SECTION_SYMBOLS] = symbols;
    library->sections[SECTION_STRINGS] = strings;
}

/* Their own sections are gone, so all that are defined go into the one that is left. */
static void move_symbols_to_text(struct library *library, byte_buffer *file)
{
    Elf64_Shdr *section = &library->sections[SECTION_SYMBOLS];
    struct cursor rest = cursor_at(buffer_bytes(file), section->sh_offset);
    struct cursor symbols = cursor_split(&rest, section->sh_size);
    if (symbols.failed)
        *section = (Elf64_Shdr){0};
    while (cursor_remaining(&symbols)) {
        uint8_t *place = file->items + section->sh_offset + symbols.position;
        Elf64_Sym symbol;
        cursor_copy(&symbols, &symbol, sizeof symbol);
        if (symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE)
            symbol.st_shndx = SECTION_TEXT;
        memcpy(place, &symbol, sizeof symbol);
    }
}

static void append_sections(struct library *library, byte_buffer *file)
{
    buffer_align(file, sizeof(uint64_t));
    library->header.e_shoff = file->count;
    library->header.e_shnum = SECTION_COUNT;
    library->header.e_shentsize = sizeof(Elf64_Shdr);
    library->header.e_shstrndx = SECTION_STRINGS;
    buffer_append(file, library->sections, sizeof library->sections);
    memcpy(file->items, &library->header, sizeof library->header);
}

bool salvage_library(struct loaded_memory memory, uint64_t runtime_address, uint64_t file_offset,
                     byte_buffer *file)
{
    struct library library = {.memory = memory, .bias = runtime_address - file_offset};
    for (size_t pages = 0; !read_headers(&library); library.bias -= SMALLEST_PAGE)
        if (pages++ == MAX_PAGES_OF_PADDING)
            return false;
    for (size_t i = 0; i < library.header.e_phnum; i++) {
        const Elf64_Phdr *segment = &library.segments[i];
        if (segment->p_type == PT_LOAD && !(segment->p_flags & PF_W) &&
            !copy_segment(&library, segment, file))
            return false;
        if (segment->p_type == PT_DYNAMIC)
            find_symbols(&library, segment);
    }
    move_symbols_to_text(&library, file);
    append_sections(&library, file);
    return library.sections[SECTION_TEXT].sh_size != 0;
}
