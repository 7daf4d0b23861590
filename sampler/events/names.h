/*
 * Event names that do not come from sysfs: the kernel's generic events as perf spells them, raw
 * codes, and libpfm4's tables of each CPU model. Encoders fill in the type and the config fields.
 */
#pragma once

#include "core/error.h"
#include "core/string_pool.h"
#include "core/text.h"

#include <linux/perf_event.h>

/* False unless `name` is a hardware, software or cache event, or "r" and a hexadecimal code. */
bool generic_event_encode(const char *name, struct perf_event_attr *attr);

/* Candidates that have to be spelled out are kept in `pool`. */
void generic_event_offer_names(struct string_pool *pool, struct nearest_names *nearest);

enum libpfm_result {
    LIBPFM_ENCODED,
    LIBPFM_UNKNOWN,
    LIBPFM_REFUSED, /* a known event with a wrong unit mask or option; see the error */
};

/* These load libpfm4's tables on first use. */
enum libpfm_result libpfm_encode(const char *name, struct perf_event_attr *attr,
                                 struct error *error);
void libpfm_offer_names(struct nearest_names *nearest);
