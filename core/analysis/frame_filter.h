/* Shortens the stacks of a derived profile to the frames of a language, or to the machine's. */
#pragma once

#include "core/analysis/work.h"

/* The name of the frame that stands for some work, which the caller frees; and a key for it. */
char *work_heading(const struct profile *profile, struct stack_work work);
uint64_t work_heading_key(const struct profile *profile, struct stack_work work);

/* What is not the language's code becomes one frame at the end, such as "[GC]". */
void profile_keep_language_frames(struct profile *profile);

/* Of a runtime's frames there stays only the one that began the work in which a stack ends. */
void profile_drop_runtime_frames(struct profile *profile);

void profile_drop_script_frames(struct profile *profile);
