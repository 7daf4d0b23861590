/*
 * How Go's runtime uses its stacks. Each goroutine has one, and each thread has another, on which
 * the scheduler, the collector's helpers and C code run.
 */
#pragma once

#include "symbolize/elf/image.h"

enum go_role {
    GO_NONE, /* not Go's code */
    GO_PLAIN,
    GO_STARTS_STACK,  /* nothing has called it */
    GO_BORROWS_STACK, /* it calls on another stack and comes back; only frame pointers cross that */
    GO_LEAVES_STACK,  /* it sets a goroutine aside, and starts anew on the thread's stack */
    GO_RESUMES_STACK, /* it drops the thread's stack, and jumps to where a goroutine left off */
};

bool image_has_go(const struct elf_image *image);

/* Of a function in such an image. `symbol` may be NULL. */
enum go_role go_role_of(const char *symbol);
