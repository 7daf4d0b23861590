#include "symbolize/elf/image.h"

#include "core/base/cursor.h"
#include "core/base/file.h"
#include "core/base/text.h"

#include <pthread.h>

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static void start_libelf_once(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
}

static struct bytes file_range(const struct elf_image *image, uint64_t file_offset, uint64_t size)
{
    struct cursor cursor = cursor_at(image->contents, file_offset);
    return cursor_bytes(&cursor, MIN_OF(size, cursor_remaining(&cursor)));
}

static void read_segments(struct elf_image *image)
{
    size_t count = 0;
    elf_getphdrnum(image->elf, &count);
    GElf_Phdr header;
    for (int i = 0; (size_t)i < count && gelf_getphdr(image->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            vec_push(&image->segments,
                     (struct elf_segment){header.p_vaddr, header.p_offset, header.p_filesz});
        else if (header.p_type == PT_GNU_EH_FRAME)
            image->eh_frame_header_link_address = header.p_vaddr;
        else if (header.p_type == PT_NOTE && !image->build_id.size)
            image->build_id =
                build_id_from_notes(file_range(image, header.p_offset, header.p_filesz));
    }
}

static void find_plt_sections(struct elf_image *image)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        const struct elf_section section = elf_image_section(image, names[i]);
        if (section.handle)
            vec_push(&image->plt_sections, section);
    }
}

/* Takes over `elf` and `owned_copy`. */
static struct elf_image *adopt(Elf *elf, void *owned_copy, const char *path, struct error *error)
{
    struct elf_image *image = xcalloc(1, sizeof *image);
    *image = (struct elf_image){.elf = elf, .owned_copy = owned_copy, .path = xstrdup(path)};
    GElf_Ehdr header;
    if (!elf || !gelf_getehdr(elf, &header) || header.e_ident[EI_DATA] != ELFDATA2LSB) {
        error_set(error, ERROR_FORMAT, "%s is not a little-endian ELF file", path);
        elf_image_close(image);
        return NULL;
    }
    image->contents.data = (const uint8_t *)elf_rawfile(elf, &image->contents.size);
    image->entry_link_address = header.e_entry;
    if (header.e_ident[EI_CLASS] == ELFCLASS64)
        image->arch = header.e_machine == EM_X86_64    ? ARCH_X86_64
                      : header.e_machine == EM_AARCH64 ? ARCH_ARM64
                                                       : ARCH_OTHER;
    /* The section comes first: the segments of a separate debug file may point at nothing. */
    image->build_id =
        build_id_from_notes(elf_section_bytes(elf_image_section(image, ".note.gnu.build-id")));
    read_segments(image);
    find_plt_sections(image);
    image->got_sections[0] = elf_image_section(image, ".got");
    image->got_sections[1] = elf_image_section(image, ".got.plt");
    return image;
}

struct elf_image *elf_image_open(const char *path, struct error *error)
{
    start_libelf_once();
    AUTO_CLOSE const int fd = file_open_regular(path, error);
    if (fd < 0)
        return NULL;
    /* Private, so that section headers can be changed in memory. A recording may name more files
       than may be open at once, so the descriptor is not kept. */
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf)
        elf_cntl(elf, ELF_C_FDREAD);
    return adopt(elf, NULL, path, error);
}

struct elf_image *elf_image_from_memory(const char *name, struct bytes bytes, struct error *error)
{
    byte_buffer copy = {0};
    buffer_append(&copy, bytes.data, bytes.size);
    return elf_image_from_buffer(name, &copy, error);
}

struct elf_image *elf_image_from_buffer(const char *name, byte_buffer *buffer, struct error *error)
{
    start_libelf_once();
    const byte_buffer taken = *buffer;
    *buffer = (byte_buffer){0};
    return adopt(elf_memory((char *)taken.items, taken.count), taken.items, name, error);
}

void elf_image_close(struct elf_image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    free(image->owned_copy);
    free(image->path);
    free(image->archive_key);
    vec_free(&image->plt_sections);
    vec_free(&image->segments);
    free(image);
}

struct elf_section elf_image_section(const struct elf_image *image, const char *name)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return (struct elf_section){0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
            text_equal(elf_strptr(image->elf, names, header.sh_name), name))
            return (struct elf_section){section, header.sh_addr, header.sh_size};
    }
    return (struct elf_section){0};
}

struct bytes elf_section_bytes(struct elf_section section)
{
    GElf_Shdr header;
    if (!section.handle || !gelf_getshdr(section.handle, &header) ||
        ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section.handle, 0, 0) < 0))
        return (struct bytes){0};
    const Elf_Data *data = elf_getdata(section.handle, NULL);
    return data && data->d_buf ? (struct bytes){data->d_buf, data->d_size} : (struct bytes){0};
}

bool elf_image_link_address(const struct elf_image *image, uint64_t file_offset,
                            uint64_t *link_address)
{
    vec_foreach (segment, &image->segments) {
        if (file_offset - segment->file_offset < segment->file_size) {
            *link_address = segment->link_address + (file_offset - segment->file_offset);
            return true;
        }
    }
    return false;
}

struct bytes elf_image_bytes_at(const struct elf_image *image, uint64_t link_address)
{
    vec_foreach (segment, &image->segments) {
        const uint64_t into = link_address - segment->link_address;
        if (into < segment->file_size)
            return file_range(image, segment->file_offset + into, segment->file_size - into);
    }
    return (struct bytes){0};
}

bool elf_image_has_dwarf(const struct elf_image *image)
{
    return elf_image_section(image, ".debug_info").handle ||
           elf_image_section(image, ".zdebug_info").handle;
}
