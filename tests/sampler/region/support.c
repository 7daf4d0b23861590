#include "tests/sampler/region/support.h"

void build_regions(enum source source, const char *output, const char *flags)
{
    if (source == SAMPLED) {
        build_program("regions.c", output, flags);
        return;
    }
    const enum arch arch = source == EMULATED_X86_64 ? ARCH_X86_64 : ARCH_ARM64;
    require_emulator(arch);
    build_guest(arch, "../regions.c", output, flags);
}

const char *prepare_regions(enum source source)
{
    build_regions(source, "regions", "-pthread");
    return source == SAMPLED ? "tracer record -e cpu-clock" : RECORD_EMULATED;
}

const json_t *reported_extent(void)
{
    return json_object_get(report_json(""), "extent");
}
