/*
 * The kernel keeps a uprobe in a process only while one of its events names a living thread there.
 * But when it switches between related threads, it swaps their events instead of reloading them. A
 * thread that then ends takes the other's events with it, and the other loses its probes.
 *
 * Anchors are idle events whose presence forbids that swap. They are not part of the recording.
 */
#pragma once

#include "sampler/events/support.h"

/* Appends the events to open on each thread that gets probes. False if they do not reach all. */
bool probe_anchors_add(const struct event_support *support, event_list *anchors);
