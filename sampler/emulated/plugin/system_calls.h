/* What the guest's system calls mean for its trace: new code, threads, names and programs. */
#pragma once

#include "sampler/emulated/plugin/qemu_api.h"

void system_call_begin(const struct system_call *call);
void system_call_end(int64_t result);
