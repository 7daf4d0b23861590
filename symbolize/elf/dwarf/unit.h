/*
 * Units and their entries. A reader owns the units that it has opened, and is for one thread at a
 * time; several readers may share a file. Damaged input yields absent values, never a fault.
 */
#pragma once

#include "core/base/hash.h"
#include "symbolize/elf/dwarf/file.h"
#include "symbolize/elf/dwarf/forms.h"

/* Zero is an empty reader. */
struct dw_reader {
    VEC(struct dw_unit *) units;
    struct id_map unit_by_header;
    VEC(struct dw_abbreviations *) tables;
    struct id_map table_by_start;
};

struct dw_entry {
    struct dw_unit *unit;
    size_t position; /* in the unit */
    uint32_t tag;
    uint32_t fields; /* a bit for each value that is set */
    struct dw_value values[FIELD_COUNT];
};

struct dw_source_file {
    const char *folder; /* or NULL */
    const char *name;
    const char *path; /* the two joined, once someone has asked */
};

/* An entry that has children, by positions in its unit. */
struct dw_parent {
    size_t position;
    size_t end;
    uint32_t outer; /* or NO_ID */
};

struct dw_unit {
    struct dw_reader *reader;
    const struct dw_file *file; /* NULL for a split unit */
    struct dw_unit *skeleton;   /* which has its lines and addresses; itself unless it is split */
    uint64_t offset;            /* in that file */
    struct unit_stream *holder; /* in which it holds its bytes, or NULL */
    struct dw_sections sections;
    struct bytes bytes; /* with the header */
    struct dw_encoding encoding;
    const struct dw_abbreviations *abbreviations;
    struct dw_entry root;
    uint64_t split_id;
    uint64_t base_address;
    uint64_t str_offsets_base;
    uint64_t rnglists_base;

    bool files_are_read;
    VEC(struct dw_source_file) files;
    bool parents_are_read;
    VEC(struct dw_parent) parents; /* by position */
    bool functions_are_counted;
    struct id_map function_counts; /* by a hash of their name and place */
};

void dw_reader_free(struct dw_reader *reader);

/* It stands for a place in the .debug_info of a file, whose bytes may come and go. */
static inline uint64_t dw_place_key(const struct dw_file *file, uint64_t offset)
{
    return hash_u64((uintptr_t)file) + offset;
}

/* The unit whose header is at `offset`; NULL if it is damaged. */
struct dw_unit *dw_unit_at(struct dw_reader *reader, const struct dw_file *file, uint64_t offset);

/* The same by its place in the file's list, for its root alone. That spares inflating it. */
struct dw_unit *dw_unit_root(struct dw_reader *reader, const struct dw_file *file, size_t index);

/* The other half of a skeleton, from a .dwo or a .dwp; NULL if that file does not have it. */
struct dw_unit *dw_split_unit(struct dw_reader *reader, struct dw_unit *skeleton,
                              const struct dw_file *file);

/* Reads the code that starts an entry. NULL at the end of a list of children, or of the unit. */
static inline const struct dw_abbreviation *dw_entry_begin(const struct dw_unit *unit,
                                                           struct cursor *cursor)
{
    const uint64_t code = dw_read_uleb128(cursor);
    const struct dw_abbreviation *abbreviation =
        code ? dw_abbreviations_find(unit->abbreviations, code) : NULL;
    cursor->failed |= code && !abbreviation;
    return abbreviation;
}

/* After dw_entry_begin(), one of these passes the entry's values. Neither sets its position. */
void dw_entry_read_values(struct dw_unit *unit, const struct dw_abbreviation *abbreviation,
                          struct cursor *cursor, struct dw_entry *entry);
void dw_entry_skip_values(const struct dw_unit *unit, const struct dw_abbreviation *abbreviation,
                          struct cursor *cursor);

bool dw_entry_at(struct dw_unit *unit, size_t position, struct dw_entry *entry);

static inline bool dw_has(const struct dw_entry *entry, enum dw_field field)
{
    return entry->fields >> field & 1;
}

/* Zero if absent. */
static inline uint64_t dw_number(const struct dw_entry *entry, enum dw_field field)
{
    return dw_has(entry, field) ? entry->values[field].number : 0;
}

/* NULL if absent. */
const char *dw_text(const struct dw_entry *entry, enum dw_field field);

/* `origin` is what the value was read from. */
const char *dw_value_text(const struct dw_unit *unit, struct dw_value value, struct bytes origin);

/* The unit and the position of the entry that a field refers to; NULL if it cannot be reached. */
struct dw_unit *dw_target(const struct dw_entry *entry, enum dw_field field, size_t *position);

/* An address from the unit's table of them. */
uint64_t dw_indexed_address(const struct dw_unit *unit, uint64_t index);

/* False if the value is not an address, but a distance. */
bool dw_address(const struct dw_entry *entry, enum dw_field field, uint64_t *link_address);
