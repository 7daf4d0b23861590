#include "symbolize/machine/text_copies.h"

#include "formats/elf/segments.h"
#include "formats/jit/page_note.h"

static void become_copy(struct mapping *mapping, struct module *module, uint64_t file_offset)
{
    mapping->module = module;
    mapping->file_offset = file_offset;
    mapping->may_be_generated = false;
}

static bool file_has_page(struct module *module, uint64_t file_offset, struct bytes noted)
{
    const struct elf_image *image = module_image(module);
    struct cursor file = cursor_at(image ? image->contents : (struct bytes){0}, file_offset);
    uint8_t page[NOTED_PAGE_SIZE] = {0};
    cursor_copy(&file, page, MIN_OF(cursor_remaining(&file), sizeof page));
    struct cursor value = cursor_over(noted);
    return !file.failed && cursor_u32(&value) == page_note_checksum(page);
}

void recognize_covering_copy(const struct address_space *space, struct mapping *mapping)
{
    const uint64_t start = mapping->runtime_address;
    const struct mapping *first = address_space_find(space, start, UINT64_MAX);
    const struct mapping *last = address_space_find(space, mapping->runtime_end - 1, UINT64_MAX);
    if (!first || !last || first->may_be_generated || first->module->kind != MODULE_FILE ||
        first->module != last->module ||
        first->runtime_address - first->file_offset != last->runtime_address - last->file_offset)
        return;
    const uint64_t file_offset = first->file_offset + (start - first->runtime_address);
    const uint64_t page = page_note_address(start, mapping->runtime_end);
    struct jit_process *process = space->generated;
    const struct live_note *note = process
                                       ? note_table_find(process->notes, process->pid, PAGE_TOPIC,
                                                         page ^ mapping->mapped_at, 0, UINT64_MAX)
                                       : NULL;
    /* Unlike a library, a program is not unloaded. */
    if (note ? file_has_page(first->module, file_offset + (page - start), note->value)
             : first->module == space->program)
        become_copy(mapping, first->module, file_offset);
    else if (process && !note)
        process->covered_library = first->module;
}

static bool pages_hold(uint64_t segment_start, uint64_t segment_size, uint64_t start, uint64_t size)
{
    const uint64_t first = segment_start - segment_start % NOTED_PAGE_SIZE;
    const uint64_t end = align_up(segment_start + segment_size, NOTED_PAGE_SIZE);
    return start >= first && start < end && size <= end - start;
}

void recognize_earlier_copy(const struct neighbour *before, struct mapping *mapping)
{
    const struct elf_image *image = module_image(before->module);
    uint64_t link_address = 0;
    Elf64_Phdr segment;
    for (unsigned i = 0; image && !link_address && elf_segment_at(image->contents, i, &segment);
         i++)
        if (segment.p_type == PT_LOAD && ((segment.p_flags & PF_X) != 0) == before->is_code &&
            pages_hold(segment.p_offset, segment.p_filesz, before->file_offset, before->size))
            link_address = segment.p_vaddr - segment.p_offset + before->file_offset + before->size;
    for (unsigned i = 0; link_address && elf_segment_at(image->contents, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            pages_hold(segment.p_vaddr, segment.p_filesz, link_address,
                       mapping->runtime_end - mapping->runtime_address))
            become_copy(mapping, before->module, link_address - segment.p_vaddr + segment.p_offset);
}
