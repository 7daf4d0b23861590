/* Where this process has mapped the entries of the trigger's function. The caller holds guest.lock.
 */
#pragma once

#include "formats/perf/sideband.h"

void landmarks_note_mapping(const struct perf_mmap *mapping);
bool landmarks_has(uint64_t runtime_address);
