/* The meaning of one event of a list, apart from the list's syntax. */
#pragma once

#include "sampler/events/event.h"

struct encoding {
    struct event event;    /* without CPUs; the caller frees its name, even after a failure */
    const struct pmu *pmu; /* the only PMU that can count it, if it is tied to one */
    bool is_per_core_pmu;  /* each core PMU has its own version of it */
};

/* `core` picks the version for one core PMU of a hybrid CPU, and is otherwise NULL. */
bool event_encode(struct pmu_table *pmus, const char *text, const struct pmu *core,
                  struct encoding *encoding, struct error *error);

/* Applies letters such as "upp". */
bool event_apply_modifiers(struct event *event, const char *modifiers, struct error *error);
