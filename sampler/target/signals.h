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

/* A signal that is meant for the program, and mostly asks it to stop. */
struct stop_signal {
    int number;
    int32_t sender_pid;
    bool reached_whole_job; /* it came from the terminal, so the program has it too */
    bool is_ignored;        /* by the recorder: SIGUSR1, SIGUSR2, SIGALRM, or SIGHUP under nohup */
};

bool signal_watch_open(struct signal_watch *watch, struct error *error);
void signal_watch_close(struct signal_watch *watch);

/* Puts back what opening changed. Safe between fork and exec. */
void signal_watch_restore(const struct signal_watch *watch);

/* Consumes signals up to the next request to stop. False if there is none; never waits. */
bool signal_watch_next(const struct signal_watch *watch, struct stop_signal *stop);

/* The same when there is no program to pass them on to. */
bool signal_watch_asks_to_stop(const struct signal_watch *watch);

/* Takes a signal out of the watch, to a descriptor of its own, or -1. Close that first. */
int extra_signal_open(const struct signal_watch *watch, int number, struct error *error);
void extra_signal_close(int fd);

/* Whether the signal has come since the last call; never waits. */
bool extra_signal_take(int fd);
