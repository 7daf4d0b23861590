/* A runtime's wrapper and the method that it calls are one function, and so should be one frame. */
#pragma once

#include "core/profile/profile.h"

/* It must not move. */
struct wrapper_fold {
    struct profile *profile;
    struct pool_task task;
    bool *is_wrapped; /* by stack; NULL if there is nothing to fold */
    uint32_t *new_ids;
    struct stack_table stacks;
};

/* Between the two, the profile must keep its stacks, and its frames their functions and kinds. */
void wrapper_fold_begin(struct wrapper_fold *fold, struct profile *profile);
void wrapper_fold_finish(struct wrapper_fold *fold);
