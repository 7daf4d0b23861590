#include "tests/fuzz/probe_places.h"

#include "sampler/plan/guarded_calls.h"
#include "sampler/plan/telltale.h"

void fuzz_probe_places(struct module *module, uint64_t link_address, uint64_t link_end)
{
    const uint64_t flag = elf_image_section(module->image, ".bss").link_address;
    for (enum guard_point point = GUARD_AT_BRANCH; point <= GUARD_AFTER_READ; point++) {
        CLEANUP(guarded_calls_free) guarded_calls calls = {0};
        guarded_calls_find((struct function_place){module, link_address, link_end, false}, flag,
                           point, &calls);
    }
    first_address_formed(module->image, link_address);
    struct function_place place;
    find_function_by_text(module, "allocating\n", &place);
}
