#include "symbolize/code/module_code.h"

#include "tests/support/fixtures.h"

/* Returns the share of the code for which a reach was given. */
static double check_reaches(const char *path)
{
    static const struct perf_metadata metadata;
    const struct module_sources sources = {.metadata = &metadata};
    struct module *module = module_create(0, MODULE_FILE, path, &(struct build_id){0}, &sources);
    cr_assert_not_null(module_image(module));
    const struct elf_section text = elf_image_section(module->image, ".text");
    const struct elf_segment *first = &module->image->segments.items[0];
    const uint64_t text_file_offset = text.link_address - first->link_address + first->file_offset;
    struct function_start reaching = {0};
    uint64_t reach = 0;
    uint64_t reached = 0;
    for (uint64_t at = text_file_offset; at < text_file_offset + text.size; at++) {
        const struct function_start start = module_function_at(module, at);
        if (at - reaching.file_offset < reach) {
            if (!start.is_known || start.file_offset != reaching.file_offset)
                cr_assert_fail("%s reaches into %s", reaching.symbol ?: "a nameless function",
                               start.symbol ?: "another");
            reached++;
        } else if (start.is_known && start.file_offset == at) {
            reaching = start;
            reach = module_function_reach(module, &start);
        }
    }
    module_destroy(module);
    return (double)reached / (double)text.size;
}

Test(module_code, the_reach_of_a_function_holds_no_other)
{
    build_program("nested_functions.c", "whole", "-O2 -static");
    shell_ok("strip whole -o stripped");
    cr_assert_gt(check_reaches("whole"), 0.9);
    cr_assert_gt(check_reaches("stripped"), 0.9);
}
