/* Where the unwind rules of one binary come from: its tables, or else its instructions. */
#pragma once

#include "symbolize/unwind/derive/derive.h"

/* Borrows its module, which has an image. */
struct module_rules {
    enum arch arch;
    bool is_go;
    bool generates_code; /* it is such a runtime's own */
    struct cfi_table tables_32[2];
    struct deriver deriver;
};

struct module_rules *module_rules_create(struct module *module);
void module_rules_destroy(struct module_rules *rules);

/* As module_cfi(), and for 32-bit x86 too. */
const struct cfi_function *module_rules_function(struct module_rules *rules, uint64_t link_address);

/*
 * Rules may say that a function never touches the stack only because its assembly has
 * .cfi_startproc and nothing more.
 */
enum blankness {
    RULES_ARE_WRITTEN,
    RULES_MAY_BE_BLANK, /* but large binaries have too many small leaves to read them all */
    RULES_ARE_SUSPECT,
};

enum blankness module_rules_blankness(struct module_rules *rules, uint64_t link_address);
