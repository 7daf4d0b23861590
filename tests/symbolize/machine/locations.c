/* One location for a whole function, where no DWARF tells its instructions apart. */
#include "tests/symbolize/evidence/trace/traced.h"

#define LINED                                                          \
    "int lined(volatile int n) {\n    int sum = 0;\n    while (n--)\n" \
    "        sum += n * n;\n    return sum;\n}\n"
#define PLAIN                                               \
    "int lined(int); __asm__(\".text; .skip \" PADDING);\n" \
    "int main(void) { for (volatile int i = 0; i < 50; i++) lined(i); return 0; }\n"

static const char *costs_with_padding(const char *size)
{
    shell_ok("gcc -O1 -DPADDING='\"%s\"' plain.c lined.o -o program && " RECORD_EMULATED
             " ./program",
             size);
    return shell_ok("tracer report --lines --json | jq -c '.lines[] | select(.name == \"main\" "
                    "or .name == \"lined\") | [.name, .line, .self]'")
        .out;
}

/* The padding makes the DWARF a small part of the binary, as in a stripped library. */
Test(locations, merge_only_outside_the_little_dwarf_of_a_large_binary)
{
    require_emulator(ARCH_HOST);
    require_tool("jq");
    shell_ok("echo '%s' > lined.c && echo '%s' > plain.c && gcc -O1 -g -c lined.c", LINED, PLAIN);
    const char *by_instruction = costs_with_padding("4");
    assert_contains(by_instruction, "[\"lined\",4,");
    assert_contains(by_instruction, "[\"main\",");
    cr_assert_str_eq(costs_with_padding("1048576"), by_instruction);
}
