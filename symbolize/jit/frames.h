/* How to get from a frame of generated code to its caller. */
#pragma once

#include "symbolize/jit/file.h"

/*
 * The rules from the jitdump's tables. Without those, code is taken to keep a frame pointer, which
 * NULL stands for, except where its instructions show that the frame is not set up.
 */
const struct cfi_row *jit_unwind_row(struct jit_file *file, uint64_t file_offset,
                                     bool is_return_address);

/* Whether that NULL is no more than a guess, as there are no instructions that set up a frame. */
bool jit_frame_is_in_doubt(const struct jit_file *file, uint64_t file_offset);
