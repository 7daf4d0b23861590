/*
 * Driving the browser in a real terminal. The screen changes in its own time, so each check waits
 * until it holds. Screens are compared with runs of spaces as one.
 */
#pragma once

#include "tests/support/results.h"

/* Runs a command in 80 columns and 24 lines. Afterwards the terminal says "status N, modes kept".
 */
void terminal_run(const char *command);

/* `tracer browse ARGUMENTS`, until it has loaded. */
void browser_start(const char *arguments);

/* Quits, and fails the test unless that ends well. */
void browser_quit(void);

/* For `.fini`. */
void terminal_close(void);

/* Runs a command of tmux, and returns what it prints. */
const char *tmux(const char *format, ...) PRINTF_LIKE(1);

/* Keys by tmux's names, as shell words; another word is typed letter by letter. */
void press(const char *keys);
void resize(int columns, int lines);

/* These return the screen. */
const char *wait_for(const char *format, ...) PRINTF_LIKE(1);
const char *wait_until_gone(const char *text);

/* As the browser writes them: a member's share of `whole`, and a member as a count or a time. */
const char *share_in(const json_t *object, const char *key, uint64_t whole);
const char *count_in(const json_t *object, const char *key);
const char *time_in(const json_t *object, const char *key);

const json_t *item_of(const json_t *object, const char *array_key, size_t index);

/* Of the event that a report is about. */
uint64_t whole_of(const json_t *report);
