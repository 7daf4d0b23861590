/* Apart from fuzz.h, as the planner's names clash with those of the trace's decoder. */
#pragma once

#include "symbolize/machine/module.h"

/* Searches for what probes need, taking the function to be a hook with a flag at the start of .bss.
 */
void fuzz_probe_places(struct module *module, uint64_t link_address, uint64_t link_end);
