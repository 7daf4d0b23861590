/* Tells the plugin which function is the trigger. */
#pragma once

#include "core/base/error.h"
#include "sampler/emulated/session.h"
#include "sampler/region/options.h"

/* Looks for the function in the program and the libraries that it needs. */
bool emulated_trigger_place(struct emulated_trigger *trigger,
                            const struct snapshot_options *options, const char *program_path,
                            struct error *error);
