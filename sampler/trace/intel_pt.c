/* Intel PT's part of hardware.h. */
#include "sampler/trace/hardware.h"

enum {
    /* A timing packet every 8 crystal ticks, and a point to start decoding every 16 KiB. */
    WANTED_MTC_PERIOD = 3,
    WANTED_PSB_PERIOD = 3,
    MAX_PERIOD = 15,
};

/* Capabilities are hexadecimal, without a prefix. */
static uint64_t capability(const struct pmu_table *pmus, const struct pmu *pmu, const char *name)
{
    AUTO_FREE char *text = pmu_read_file(pmus, pmu, "caps/%s", name);
    return text ? strtoull(text, NULL, 16) : 0;
}

/* Each bit of `permitted` allows one period. */
static uint64_t nearest_period(uint64_t permitted, uint64_t wanted)
{
    for (uint64_t distance = 0; distance <= MAX_PERIOD; distance++) {
        if (distance <= wanted && (permitted >> (wanted - distance) & 1))
            return wanted - distance;
        if (permitted >> (wanted + distance) & 1)
            return wanted + distance;
    }
    return 0;
}

static uint64_t choose_config(const struct pmu_table *pmus, const struct pmu *pmu)
{
    /* Kernels without the first two terms always trace branches. */
    uint64_t config = pmu_term_bits(pmus, pmu, "pt", 1) | pmu_term_bits(pmus, pmu, "branch", 1) |
                      pmu_term_bits(pmus, pmu, "tsc", 1);
    const uint64_t mtc_periods = capability(pmus, pmu, "mtc_periods");
    if (capability(pmus, pmu, "mtc") && mtc_periods)
        config |=
            pmu_term_bits(pmus, pmu, "mtc", 1) |
            pmu_term_bits(pmus, pmu, "mtc_period", nearest_period(mtc_periods, WANTED_MTC_PERIOD));
    if (capability(pmus, pmu, "psb_cyc"))
        config |=
            pmu_term_bits(pmus, pmu, "psb_period",
                          nearest_period(capability(pmus, pmu, "psb_periods"), WANTED_PSB_PERIOD));
    return config;
}

static void read_clock_ratios(const struct pmu_table *pmus, const struct pmu *pmu,
                              struct pt_info *info)
{
    AUTO_FREE char *nominal = pmu_read_file(pmus, pmu, "max_nonturbo_ratio");
    info->nominal_ratio = nominal ? strtoull(nominal, NULL, 10) : 0;
    /* CPUID leaf 0x15, as "NUMERATOR:DENOMINATOR". */
    AUTO_FREE char *ratio = pmu_read_file(pmus, pmu, "tsc_art_ratio");
    const char *colon = ratio ? strchr(ratio, ':') : NULL;
    if (colon) {
        info->tsc_per_ctc_numerator = strtoull(ratio, NULL, 10);
        info->tsc_per_ctc_denominator = strtoull(colon + 1, NULL, 10);
    }
}

void intel_pt_configure(struct trace_hardware *hardware, const struct pmu_table *pmus)
{
    const struct pmu *pmu = hardware->pmu;
    hardware->config = choose_config(pmus, pmu);
    vec_foreach (cpu, &pmu->cpus)
        vec_push(&hardware->cpus, *cpu);
    hardware->max_filters = capability(pmus, pmu, "num_address_ranges");
    hardware->has_sink = true;
    hardware->pt = (struct pt_info){
        .pmu_type = pmu->type,
        .tsc_mask = pmu_term_bits(pmus, pmu, "tsc", UINT64_MAX),
        .no_return_compression_mask = pmu_term_bits(pmus, pmu, "noretcomp", UINT64_MAX),
        .is_per_cpu = true,
        .mtc_mask = pmu_term_bits(pmus, pmu, "mtc", UINT64_MAX),
        .mtc_period_mask = pmu_term_bits(pmus, pmu, "mtc_period", UINT64_MAX),
        .cyc_mask = pmu_term_bits(pmus, pmu, "cyc", UINT64_MAX),
    };
    read_clock_ratios(pmus, pmu, &hardware->pt);
}
