/*
 * Keeps a process under the emulator when it runs another program. Left to itself, QEMU would hand
 * the program to the host.
 */
#pragma once

#include "sampler/emulated/plugin/thread.h"

/* The arguments of execveat, with guest addresses. */
struct exec_request {
    int folder_fd;
    uint64_t path;
    uint64_t argv;
    uint64_t environment;
};

/* Returns only if the exec has to be left to QEMU: it will fail, or run natively. */
void exec_follow(struct thread *thread, const struct exec_request *request);

/* In the new program, before QEMU has looked at the process. */
void exec_complete(const struct next_program *program);
