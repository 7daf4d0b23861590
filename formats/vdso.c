#include "formats/vdso.h"

#include <elf.h>
#include <sys/auxv.h>

struct bytes vdso_of_this_process(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return (struct bytes){0};
    /* The section headers come last. */
    return (struct bytes){(const uint8_t *)header,
                          header->e_shoff + (size_t)header->e_shnum * header->e_shentsize};
}
