/*
 * Uprobes as the kernel's tracefs defines them. Unlike those of the uprobe PMU, their events can be
 * inherited. Definitions belong to the whole machine and outlive a killed process, so each tracer
 * keeps its own in a group whose name tells exactly which process that was.
 */
#pragma once

#include "core/base/error.h"
#include "sampler/kernel.h"

/* Zero is closed. */
struct tracefs {
    struct kernel *kernel;
    char *root;
    char *group;
    bool is_private_mount;
    int mount_fd;
};

/*
 * Finds tracefs, or mounts it where only this process sees it. Removes the definitions of tracers
 * that have ended. The error says what is needed.
 */
bool tracefs_open(struct tracefs *tracefs, struct kernel *kernel, struct error *error);

/* The same, only to read what events there are. Zero or an errno. */
int tracefs_open_to_read(struct tracefs *tracefs, struct kernel *kernel);

/* Removes this process's definitions. Their events must have been closed. */
void tracefs_close(struct tracefs *tracefs);

/* Whether tracefs_open() would succeed. It changes nothing. */
bool probes_are_available(struct kernel *kernel, struct error *why_not);

struct uprobe {
    const char *event; /* all places of one event must fetch the same fields */
    const char *path;
    uint64_t file_offset;
    uint64_t semaphore_file_offset; /* or zero */
    const char *fields;
};

bool tracefs_define(struct tracefs *tracefs, const struct uprobe *uprobe, struct error *error);

/* The `config` of the event's attribute. */
bool tracefs_event_id(const struct tracefs *tracefs, const char *event, uint64_t *id,
                      struct error *error);

/* Whether a line of uprobe_events defines an event of a tracer that has ended. */
bool uprobe_is_abandoned(struct kernel *kernel, const char *line);
