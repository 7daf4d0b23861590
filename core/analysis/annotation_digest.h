/* Which functions to annotate, and which parts of an annotation a reader should see. */
#pragma once

#include "core/analysis/annotation.h"
#include "core/analysis/selection.h"

struct annotations {
    VEC(struct annotation) functions; /* the heaviest first */
    size_t match_count;               /* which may be more */
};

/* Annotates up to `limit` functions that match. The result is to be freed even after a failure. */
bool annotations_build(struct annotations *all, const struct selection *selection,
                       const struct dispatch_report *dispatch, const char *pattern, size_t limit,
                       struct error *error);
void annotations_free(struct annotations *all);

enum {
    ANNOTATION_CONTEXT = 3 /* rows around one with a cost */
};

struct annotation_limits {
    bool shows_all;
    double min_percent; /* of the function's total */
};

enum line_choice {
    LINE_LEFT_OUT,
    LINE_WITH_CONTEXT,
    LINE_OF_WHOLE_FILE, /* so all text between its file's lines is shown too */
};

/* It owns its lists. */
struct annotation_digest {
    VEC(struct annotated_line) hottest_lines; /* none if the source can be taken in at a glance */
    enum line_choice *lines;                  /* by line */
    bool *shows_instruction;
    bool *shows_inlined_line; /* beneath a line of the source */
};

struct annotation_digest annotation_digest_of(const struct annotation *annotation,
                                              struct annotation_limits limits);
void annotation_digest_free(struct annotation_digest *digest);
