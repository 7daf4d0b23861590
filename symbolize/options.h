/* How a recording is to be read, whatever is asked about it. What it points to is borrowed. */
#pragma once

#include "core/base/base.h"

enum pt_decoder_choice {
    PT_DECODER_BEST, /* tracer's own, and libipt for what that does not cover */
    PT_DECODER_OWN,
    PT_DECODER_LIBIPT,
};

struct analyzer_options {
    const char *symfs; /* or NULL */
    unsigned jobs;
    bool raw_names;
    bool keeps_branch_stacks; /* whole, without which a query's flow has only their samples */
    const struct opcode_list *opcodes; /* the user's names for an interpreter's; or NULL */
    enum pt_decoder_choice pt_decoder;
    void (*progress)(const char *activity, uint64_t done, uint64_t total); /* or NULL */
    /* Or NULL. While another thread has it set, a query gives up soon, and nothing of it is kept.
     */
    const _Atomic bool *is_cancelled;
};

static inline bool analysis_is_cancelled(const struct analyzer_options *options)
{
    return options->is_cancelled && *options->is_cancelled;
}
