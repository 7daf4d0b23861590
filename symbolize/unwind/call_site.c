#include "symbolize/unwind/call_site.h"

#include "core/base/text.h"
#include "symbolize/code/module_code.h"

enum {
    LOOK_BACK = 8
};

/* Of `call *OPERAND`, without prefixes. */
static size_t indirect_call_length(uint8_t operand, uint8_t scaled_index)
{
    const unsigned mode = operand >> 6;
    const bool has_index = mode != 3 && (operand & 7) == 4;
    const bool is_absolute = mode == 0 && ((has_index ? scaled_index : operand) & 7) == 5;
    return 2U + has_index + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

/* `before` has the last bytes, the very last on top. */
static struct call_site x86_call(uint64_t before)
{
    if (before >> 8 == UINT64_C(0x1015ff65)) /* call *%gs:0x10 */
        return (struct call_site){CALL_OF_KERNEL, 0};
    if ((uint8_t)(before >> 24) == 0xe8)
        return (struct call_site){CALL_DIRECT, (int64_t)(int32_t)(before >> 32) + 1};
    for (size_t length = 2; length < LOOK_BACK; length++) {
        const uint64_t code = before >> 8 * (LOOK_BACK - length);
        if ((code & 0x38ff) == 0x10ff &&
            indirect_call_length((uint8_t)(code >> 8), (uint8_t)(code >> 16)) == length)
            return (struct call_site){CALL_INDIRECT, 0};
    }
    return (struct call_site){CALL_NONE, 0};
}

static struct call_site arm64_call(struct bytes code)
{
    struct instruction instruction;
    instruction_decode(SET_ARM64, code, &instruction);
    return (struct call_site){instruction.flow == FLOW_CALL            ? CALL_DIRECT
                              : instruction.flow == FLOW_INDIRECT_CALL ? CALL_INDIRECT
                                                                       : CALL_NONE,
                              instruction.distance - 3};
}

struct call_site call_before(const struct location *location)
{
    const struct code_span span = module_code_around(location->module, location->file_offset);
    const uint64_t end = location->file_offset + 1 - span.file_offset;
    const size_t size = MIN_OF(end, LOOK_BACK);
    struct cursor code = cursor_at(span.bytes, end - size);
    const uint64_t last = cursor_uint(&code, size);
    if (code.failed || size == 0)
        return (struct call_site){CALL_NONE, 0};
    const uint64_t before = last << 8 * (LOOK_BACK - size);
    return module_arch(location->module) == ARCH_ARM64
               ? arm64_call((struct bytes){(const uint8_t *)&before + 4, 4})
               : x86_call(before);
}

bool location_may_be_returned_to(const struct location *location)
{
    if (location->is_signal_trampoline || location_follows_call(location))
        return true;
    return location->module->kind != MODULE_UNMAPPED &&
           module_code_around(location->module, location->file_offset).bytes.size == 0;
}

bool is_in_32_bit_vdso(const struct location *location)
{
    return location->module->kind == MODULE_ANONYMOUS &&
           text_equal(location->module->path, PERF_VDSO_NAME);
}
