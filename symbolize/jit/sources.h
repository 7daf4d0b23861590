/* Where the contents of jitdumps and perf maps come from: the recording, or else the disk. */
#pragma once

#include "formats/perf/file.h"
#include "symbolize/jit/file.h"

typedef VEC(struct jit_file *) jit_file_list;

/*
 * Appends the files that the recording holds; the caller owns them. A runtime may write a name
 * long after the code has run, so this is a pass of its own, though not through the samples.
 */
void jit_files_from_recording(struct perf_file *recording, jit_file_list *files,
                              struct notices *notices);

/* Whether the recording may lack what is on the disk: it is perf's, or was never finished. */
bool jit_files_may_be_on_disk(const struct perf_file *recording);

/* The key of a file that `tracer pack` has taken from the disk. The caller frees it. */
char *jit_archive_key(const char *path);

/* Replaces the contents of `file` by those at its path, if they are more of the same. */
bool jit_file_complete_from_disk(struct jit_file *file, const struct perf_file *recording,
                                 const char *symfs, struct notices *notices);

/*
 * Opens a file that a runtime has left where anyone can write, unless it is anything but a plain
 * file with one name that belongs to one of `owners`. Otherwise -1; an absent file is ERROR_SYSTEM.
 */
int jit_file_open_trusted(int folder_fd, const char *name, const u32_vec *owners,
                          struct error *error);
