#include "symbolize/unwind/thread_root.h"

#include "core/base/text.h"
#include "symbolize/unwind/frame_state.h"

static const char *symbol_name(const struct location *location)
{
    const struct elf_symbol *symbol = location && location->is_in_image
                                          ? module_symbol(location->module, location->link_address)
                                          : NULL;
    return symbol ? symbol->name : NULL;
}

bool chain_ends_at_thread_start(const struct location *outermost, const struct location *inner)
{
    static const char *const starts[] = {"main", "start_thread", "__libc_start_main",
                                         "__libc_start_call_main", "libc_start_main_stage2"};
    if (outermost->starts_stack || (outermost->row && cfi_row_is_root(outermost->row)))
        return true;
    /* There, main.run is just a function of the package main. */
    if (outermost->go_role)
        return false;
    const char *name = symbol_name(outermost);
    for (size_t i = 0; name && i < ARRAY_COUNT(starts); i++)
        if (text_starts_with(name, starts[i]) && strchr("@.", name[strlen(starts[i])]))
            return true;
    if (name || !outermost->is_in_image || !inner)
        return false;
    if (text_equal(symbol_name(inner), "main"))
        return true;
    /* In a stripped C library, the functions that start threads stand out by never returning. */
    const struct cfi_function *function = module_cfi(outermost->module, outermost->link_address);
    return text_starts_with(outermost->module->name, "libc.so") && function &&
           !cfi_function_has_epilogue(function);
}
