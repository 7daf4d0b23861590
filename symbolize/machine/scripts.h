/*
 * What a recording says of scripts: their code, and the stacks that wait for their samples. A place
 * in a script is a location in its language's module, whose offset holds the code and the line.
 * The table owns its lists; its strings are the machine's. Zero is empty.
 */
#pragma once

#include "core/profile/scripts.h"
#include "formats/scripts/records.h"
#include "symbolize/machine/module.h"

struct known_script {
    bool is_defined;
    struct script_code code;
    byte_buffer opcodes; /* the code's */
    const char *called;  /* the best name that was found for it, or NULL */
    uint8_t called_rank;
};

struct waiting_stack {
    int32_t tid;
    uint64_t time; /* of its sample */
    struct script_stack stack;
};

struct script_table {
    VEC(struct known_script) scripts;
    struct id_map script_by_number;
    struct waiting_stack waiting[4 * SCRIPT_LANGUAGE_COUNT * SCRIPT_METHOD_COUNT];
    size_t stack_count;
    uint64_t latest_time;                          /* of all that have waited */
    struct module *modules[SCRIPT_LANGUAGE_COUNT]; /* borrowed; NULL until one has a stack */
    struct script_evidence evidence[SCRIPT_LANGUAGE_COUNT];
    void *memos[SCRIPT_LANGUAGE_COUNT]; /* see struct weaving */
    string_vec notices;
};

struct runtime;

/* The offset of the frame that stands for a stack that was dropped. */
enum {
    DROPPED_SCRIPT_OFFSET = 0
};

void script_table_free(struct script_table *table);

/* Ignores other records. False if it is damaged. */
bool script_table_apply(struct script_table *table, struct string_pool *strings,
                        const struct perf_sample_id *id, struct bytes record);

/*
 * Reads a stack as that would, but into `stack`. False if the record is anything else, is damaged,
 * or has a code that a later record may yet define.
 */
bool script_table_preview(const struct script_table *table, struct bytes record,
                          struct script_stack *stack);

/* In place of applying such a record, once its sample has used the stack up. */
void script_table_pass_stack(struct script_table *table);

/* NULL if the sample has none. Its frames' codes are indexes into the table's scripts. */
struct script_stack *script_table_stack(struct script_table *table,
                                        const struct perf_sample_id *sample,
                                        enum script_language language, enum script_method method);

/* So that no second sample gets it. */
void script_table_use_up(struct script_table *table, const struct script_stack *stack);

uint32_t script_frame_line(const struct script_table *table, const struct script_frame *frame);

static inline uint64_t script_offset(uint32_t script, uint32_t line)
{
    return id_pair(script + 1, line);
}

static inline const struct known_script *script_at(const struct script_table *table,
                                                   uint64_t offset)
{
    return offset == DROPPED_SCRIPT_OFFSET ? NULL : &table->scripts.items[(offset >> 32) - 1];
}

const struct runtime *script_runtime(enum script_language language);
