/*
 * The table by which Go's runtime prints tracebacks (pclntab), in its layouts since Go 1.16.
 * Stripping leaves it in. It lists the functions by address, and gives each several runs of values
 * by address: the size of its frame, the file, the line and the inlined call.
 * The table borrows from its image, and threads may share it. Zero is a table without functions.
 */
#pragma once

#include "symbolize/elf/image.h"

/* By the first release that wrote it. */
enum go_layout {
    GO_1_16,
    GO_1_18,
    GO_1_20,
};

struct go_table {
    const struct elf_image *image;
    enum go_layout layout;
    uint8_t instruction_size; /* the least, which is the unit of distances in code */
    uint8_t pointer_size;
    uint32_t function_count;
    uint64_t text_link_address;
    uint64_t data_link_address; /* to which functions' data is relative; zero if it is unknown */
    struct bytes names, unit_files, file_names, values, functions;
};

enum go_column {
    GO_FRAME_SIZE, /* how far the stack pointer is below its value at the function's entry */
    GO_FILE,
    GO_LINE,
    GO_INLINED_CALL, /* the innermost, or -1 in the function's own code */
    GO_COLUMN_COUNT,
};

enum go_function_flag {
    GO_IS_TOP_FRAME = 1,
    GO_WRITES_STACK_POINTER = 2,
};

struct go_function {
    uint64_t link_address;
    uint64_t link_end; /* where the next starts */
    const char *name;
    uint8_t flags;                     /* enum go_function_flag; none before Go 1.17 */
    uint32_t line;                     /* of its definition; zero before Go 1.20 */
    uint32_t first_file;               /* of its package, in `unit_files` */
    uint32_t columns[GO_COLUMN_COUNT]; /* offsets in `values`; zero for one that is absent */
    uint64_t inlined_calls;            /* where they are listed, or UINT64_MAX */
};

struct go_inlined_call {
    const char *name;
    uint32_t line;              /* of the callee's definition; zero before Go 1.20 */
    uint64_t site_link_address; /* of an instruction that has the call's place in the source */
};

/* Each holds from the end of the one before. */
struct go_run {
    uint64_t link_end;
    int32_t value;
};

typedef VEC(struct go_run) go_runs;

/* Without functions if the binary is not Go's, or its table is damaged or of another layout. */
struct go_table go_table_open(const struct elf_image *image);

/* These give false if there is none. */
bool go_function_by_index(const struct go_table *table, uint32_t index,
                          struct go_function *function);
bool go_function_at(const struct go_table *table, uint64_t link_address,
                    struct go_function *function);
bool go_inlined_call(const struct go_table *table, const struct go_function *function,
                     int32_t index, struct go_inlined_call *call);

/* Replaces the contents of `runs`. */
void go_read_column(const struct go_table *table, const struct go_function *function,
                    enum go_column column, go_runs *runs);

/* -1 beyond the last run. */
int32_t go_value_at(const go_runs *runs, uint64_t link_address);

/* For a value of GO_FILE; NULL if it names none. */
const char *go_file_name(const struct go_table *table, const struct go_function *function,
                         int32_t file);
