/*
 * Tells a recorder when to pause, resume, take a snapshot or stop: by the clock, and by the
 * commands of perf's --control. It owns the descriptors that it has opened, and borrows its
 * arguments.
 */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/notices.h"
#include "sampler/region/options.h"

enum control_command {
    CONTROL_NONE,
    CONTROL_RESUME,
    CONTROL_PAUSE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
};

struct control {
    const struct control_options *options;
    struct notices *notices;
    int fd; /* readable when there may be a command; or -1 */
    int ack_fd;
    bool owns_descriptors;
    byte_buffer unread;
    bool owes_ack;
    uint64_t start_ns;
    size_t switches_made;
};

#define NO_CONTROL ((struct control){.fd = -1, .ack_fd = -1})

/* Call it before opening anything else, as the channel may name descriptors. */
bool control_open(struct control *control, const struct control_options *options,
                  struct notices *notices, struct error *error);
void control_close(struct control *control);

/* Starts the clock of the options, perhaps again. */
void control_start(struct control *control);

/* How long the caller may sleep, unless `fd` becomes readable. */
uint64_t control_idle_ms(const struct control *control);

/* Takes in what has come, without waiting. */
void control_receive(struct control *control);

/* The next command that is due. Asking acknowledges the one before, so ask until there is none. */
enum control_command control_next(struct control *control);
