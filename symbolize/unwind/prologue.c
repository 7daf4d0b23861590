#include "symbolize/unwind/prologue.h"

#include "core/base/cursor.h"
#include "symbolize/code/instruction.h"
#include "symbolize/unwind/frame_state.h"

enum {
    MAX_PROLOGUE_INSTRUCTIONS = 64,
    REX_B = 0x41,
    PUSH = 0x50,           /* plus the register */
    SUB_RSP_8 = 0xec8348,  /* sub $BYTE, %rsp */
    SUB_RSP_32 = 0xec8148, /* sub $WORD, %rsp */
    ADD_RSP_8 = 0xc48348,  /* for 128 bytes, compilers add -128 */
};

static uint64_t stack_taken_by(struct bytes instruction)
{
    struct cursor cursor = cursor_over(instruction);
    uint32_t start = cursor_u8(&cursor);
    if (((start == REX_B ? cursor_u8(&cursor) : start) & ~7U) == PUSH)
        return sizeof(uint64_t);
    start |= (uint32_t)cursor_u16(&cursor) << 8;
    switch (start) {
    case SUB_RSP_8:
        return cursor_u8(&cursor);
    case SUB_RSP_32:
        return cursor_u32(&cursor);
    case ADD_RSP_8:
        return cursor_u8(&cursor) == 0x80 ? 0x80 : 0;
    default:
        return 0;
    }
}

bool prologue_frame_depth(const struct location *location, uint64_t *depth)
{
    const struct elf_image *image = location->module->image;
    if (!image || image->arch != ARCH_X86_64 || location->is_derived ||
        !cfi_row_has_frame_record(location->row, ARCH_X86_64))
        return false;
    /* The first such row starts just after `mov %rsp, %rbp`. A cold part has no prologue. */
    const struct cfi_function *function = module_cfi(location->module, location->link_address);
    const struct cfi_row *row = function->rows;
    while (!cfi_row_has_frame_record(row, ARCH_X86_64))
        row++;
    if (row == function->rows)
        return false;

    *depth = 0;
    uint64_t link_address = row->link_address;
    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && link_address < location->link_address; i++) {
        const struct bytes code = elf_image_bytes_at(image, link_address);
        struct instruction instruction;
        if (!instruction_decode(SET_X86_64, code, &instruction) || instruction.flow != FLOW_NEXT)
            break;
        *depth += stack_taken_by((struct bytes){code.data, instruction.size});
        link_address += instruction.size;
    }
    return true;
}
