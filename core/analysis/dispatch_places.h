/*
 * Whose dispatch a branch is. One within a standard library is shown at the user's call that led to
 * it, and one within a language's runtime is the runtime's own affair.
 * The places own their arrays, and borrow the profile.
 */
#pragma once

#include "core/analysis/dispatch_routes.h"
#include "core/analysis/work.h"

struct dispatch_places {
    const struct profile *profile;
    bool *is_template;       /* by function */
    bool *is_under_user;     /* by stack: it has a frame of the user's, in a language */
    struct stack_work *work; /* by stack; NULL without a language */
    bool has_user_code;      /* some stack is under the user */
    bool is_compiled;        /* the language's code calls dispatchers itself: no interpreter does */
};

/* It takes both. The first does not have to wait for the routes. */
void dispatch_places_init(struct dispatch_places *places, const struct profile *profile);
void dispatch_places_take_routes(struct dispatch_places *places,
                                 const struct dispatch_routes *routes);
void dispatch_places_free(struct dispatch_places *places);

struct dispatch_place {
    uint32_t stack;
    const char *inside; /* the library's function that it calls, if the branch is in there */
};

/* Of the branch that ends `stack`. */
struct dispatch_place dispatch_place_of(const struct dispatch_places *places, uint32_t stack);

/* Whether the stack ends in a compiler, a collector, or a library that the user did not call. */
bool dispatch_is_internal(const struct dispatch_places *places, uint32_t stack);

static inline enum work_kind dispatch_work_of(const struct dispatch_places *places, uint32_t stack)
{
    return places->work ? places->work[stack].kind : WORK_PROGRAM;
}
