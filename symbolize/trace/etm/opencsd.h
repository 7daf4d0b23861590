/*
 * One CoreSight segment through OpenCSD. Its decoders share a registry and an error log without
 * locks, so these functions take turns.
 */
#pragma once

#include "symbolize/trace/etm/walk.h"

enum {
    ETM_CHANNEL_COUNT = 128 /* the trace IDs of a formatted buffer */
};

/* Decodes with all that OpenCSD knows, which reads every instruction anew each time it runs. */
void opencsd_decode(struct follower *follower, struct bytes trace);

/* Only splits the trace into packets, by trace ID. False if it has any that etm_walk() lacks. */
bool opencsd_read_packets(const struct follower *follower, struct bytes trace,
                          struct etm_packets channels[ETM_CHANNEL_COUNT]);
