#include "symbolize/runtimes/go/frames.h"

#include "core/base/text.h"

bool image_has_go(const struct elf_image *image)
{
    return elf_image_section(image, ".go.buildinfo").handle ||
           elf_image_section(image, ".gopclntab").handle;
}

enum go_role go_role_of(const char *symbol)
{
    static const struct {
        const char *name;
        enum go_role role;
    } known[] = {
        {"runtime.goexit", GO_STARTS_STACK},
        {"runtime.mstart", GO_STARTS_STACK},
        {"runtime.rt0_go", GO_STARTS_STACK},
        {"runtime.systemstack", GO_BORROWS_STACK},
        {"runtime.asmcgocall", GO_BORROWS_STACK},
        {"runtime.cgocallback", GO_BORROWS_STACK},
        {"runtime.nanotime1", GO_BORROWS_STACK},
        {"runtime.walltime", GO_BORROWS_STACK},
        {"runtime.walltime1", GO_BORROWS_STACK},
        {"runtime.vgetrandom1", GO_BORROWS_STACK},
        {"time.now", GO_BORROWS_STACK},
        {"runtime.mcall", GO_LEAVES_STACK},
        {"runtime.morestack", GO_LEAVES_STACK},
        {"runtime.gogo", GO_RESUMES_STACK},
        {"gogo", GO_RESUMES_STACK},
    };
    for (size_t i = 0; symbol && i < ARRAY_COUNT(known); i++) {
        if (!text_starts_with(symbol, known[i].name))
            continue;
        const char *rest = symbol + strlen(known[i].name);
        if (!*rest || text_equal(rest, ".abi0"))
            return known[i].role;
    }
    return GO_PLAIN;
}
