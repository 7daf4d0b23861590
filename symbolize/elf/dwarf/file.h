/*
 * The DWARF sections of one ELF file, decompressed. Once open it never changes, so threads may
 * share it. It borrows from its image.
 *
 * This folder reads only what naming needs. libdw cannot do that job here: it reads split units
 * only from paths of its own choice, and 0.188 reads no packages. The tests hold the two to the
 * same answers, and bench/comparisons/libdw.sh times them.
 */
#pragma once

#include "core/base/thread_pool.h"
#include "symbolize/elf/expand.h"

enum dw_section {
    DEBUG_INFO,
    DEBUG_LINE,
    DEBUG_STR,
    DEBUG_RNGLISTS,
    DEBUG_RANGES,
    DEBUG_ABBREV,
    DEBUG_LINE_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_ARANGES,
    DEBUG_CU_INDEX,
    DEBUG_SECTION_COUNT,
};

struct dw_sections {
    struct bytes of[DEBUG_SECTION_COUNT];
};

struct dw_unit_start {
    uint64_t offset;
};

struct dw_expansion {
    struct stored_section stored;
    struct pool_task task;
    uint8_t *contents;
};

struct dw_file {
    const struct elf_image *image;
    struct dw_sections sections;
    struct unit_stream *stream; /* if there is one, it stands for DEBUG_INFO, which is empty */
    struct dw_expansion expansions[DEBUG_SECTION_COUNT];
    VEC(struct dw_unit_start) units;  /* without a stream */
    const struct dw_file *supplement; /* what dwz has moved out, or NULL; borrowed */
};

/*
 * Starts to decompress, if `threads` has one to spare. From then on the file must
 * not move, and must be closed. A split file is a .dwo or a .dwp.
 */
void dw_file_begin(struct dw_file *file, const struct elf_image *image, bool is_split,
                   struct thread_pool *threads);

/* The same in two steps. The first only finds the stored sections. */
void dw_file_prepare(struct dw_file *file, const struct elf_image *image, bool is_split);
void dw_file_start(struct dw_file *file, struct thread_pool *threads);

/* Opens it far enough to read units, though not to list them. Fails if it meets damage. */
bool dw_file_open_early(struct dw_file *file, struct error *error);

/* Opens it. Fails if a section is damaged, which voids what has been read. */
bool dw_file_finish(struct dw_file *file, struct error *error);

/* How many units there are, or none if they are damaged; it waits until that is known. */
size_t dw_file_unit_count(const struct dw_file *file);
uint64_t dw_file_unit_offset(const struct dw_file *file, size_t index);

/* Where the last unit starts that does so at or before `offset`. False if none does. */
bool dw_file_find_unit(const struct dw_file *file, uint64_t offset, uint64_t *start);

void dw_file_close(struct dw_file *file);

/* The parts of a split file that belong to one unit. False if a package lacks the unit. */
bool dw_file_split_sections(const struct dw_file *file, uint64_t unit_id, struct dw_sections *out);

struct cursor;

/* Reads the length that starts a unit or a table, and returns a cursor over its contents. */
struct cursor dw_read_contents(struct cursor *cursor, uint8_t *offset_size);
