/*
 * Signals to the recorder, as readable events. While a watch is open they are blocked, in threads
 * started later too, so that none can end the recorder before its file is complete.
 */
#pragma once

#include "core/error.h"

#include <signal.h>

struct signal_watch {
    int fd; /* readable when a signal waits */
    sigset_t original_mask;
    struct sigaction original_child_action;
};

/* A request to stop: SIGINT, SIGQUIT, SIGTERM or SIGHUP. */
struct stop_signal {
    int number;
    int32_t sender_pid;
    bool reached_whole_job; /* it came from the terminal, so the program has it too */
    bool is_ignored;        /* a hang-up under nohup */
};

bool signal_watch_open(struct signal_watch *watch, struct error *error);
void signal_watch_close(struct signal_watch *watch);

/* Puts back what opening changed. Safe between fork and exec. */
void signal_watch_restore(const struct signal_watch *watch);

/* Consumes signals up to the next request to stop. False if there is none; never waits. */
bool signal_watch_next(const struct signal_watch *watch, struct stop_signal *stop);

/*
 * A descriptor for one more signal, or -1. Open it while a watch is open, whose closing unblocks
 * the signal again, and close it before that.
 */
int extra_signal_open(int number, struct error *error);
void extra_signal_close(int fd);

/* Whether the signal has come since the last call; never waits. */
bool extra_signal_take(int fd);
