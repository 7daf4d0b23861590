/* Who a process is in its own eyes, which decides where its runtime's files are and whose. */
#pragma once

#include "sampler/jit/growing_file.h"

struct process_identity {
    uint32_t own_pid; /* in its innermost PID namespace */
    int root_fd;      /* owned; AT_FDCWD if it cannot be reached */
    struct file_trust trust;
    bool has_ended;
};

/* A process that has gone is taken to have been like tracer, and no older than `earliest_start`. */
void process_identity_init(struct process_identity *identity, int32_t pid, time_t earliest_start);
void process_identity_free(struct process_identity *identity);

/* Looks whether it has ended, or become another user's. */
void process_identity_refresh(struct process_identity *identity, int32_t pid);
