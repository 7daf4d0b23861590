#include "symbolize/elf/relocations.h"

#include "core/base/sort.h"

static uint64_t address_of(const void *word)
{
    return ((const struct relocated_word *)word)->link_address;
}

relocated_words relocated_words_of(const struct elf_image *image)
{
    const uint64_t relative = image->arch == ARCH_ARM64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
    Elf_Scn *section = elf_image_section(image, ".rela.dyn").handle;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    relocated_words words = {0};
    GElf_Rela relocation;
    for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
        if (GELF_R_TYPE(relocation.r_info) == relative)
            vec_push(&words,
                     (struct relocated_word){relocation.r_offset, (uint64_t)relocation.r_addend});
    vec_sort_by_key(&words, address_of);
    return words;
}
