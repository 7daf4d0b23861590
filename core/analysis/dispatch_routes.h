/*
 * Which site a call or a jump is charged to. That is the branch's own, unless it leaves a
 * dispatcher, a PLT stub or a retpoline: then it is the site that went in there.
 * The routes own their arrays, and borrow the profile.
 */
#pragma once

#include "core/analysis/roles.h"
#include "core/profile/profile.h"

enum route_kind {
    ROUTE_NONE,     /* a direct call */
    ROUTE_TARGET,   /* a dispatch has arrived */
    ROUTE_OVERHEAD, /* the dispatcher calls a helper */
    ROUTE_ONWARD,   /* into a dispatcher or a stub, which will go on */
};

struct route {
    const char *through; /* the outermost dispatcher, or NULL */
    uint32_t origin;     /* the stack that ends with the site */
    uint8_t kind;        /* enum route_kind */
    bool origin_is_inlined_call;
};

struct routed_function {
    struct dispatch_role role;
    bool is_known_dispatcher; /* to a runtime */
    bool is_dispatcher;       /* or to the user */
    bool is_stub;
    bool binds_lazily;
    bool has_language;
    bool has_own_sites; /* outside any dispatcher */
};

/* What passes over millions of stacks need of a frame, in an eighth of its size. */
struct routed_frame {
    uint32_t function;
    uint8_t site; /* enum site_kind */
    bool is_inlined : 1;
    bool is_linkage : 1;
    bool is_at_entry : 1;
    bool is_in_dispatcher : 1;
    bool calls_dispatcher : 1;
    bool calls_unknown_from_language : 1;
};

struct dispatch_routes {
    const struct profile *profile;
    struct routed_function *functions;
    struct routed_frame *frames;
    const char **dispatcher_called; /* by frame: its name, or NULL */
    VEC(struct route) all;          /* the first is ROUTE_NONE, and no other is */
    uint32_t *of_stack;             /* into that; ROUTE_ONWARD if it ends within a dispatcher */
    struct id_map indirect;         /* by name: the dispatchers known or seen to leave indirectly */
};

void dispatch_routes_init(struct dispatch_routes *routes, const struct profile *profile,
                          const struct function_roles *roles);
void dispatch_routes_free(struct dispatch_routes *routes);

/* Of the branch from the end of the stack `site` into a function. */
struct route dispatch_route(const struct dispatch_routes *routes, uint32_t site, uint32_t function);

static inline const struct route *route_of_stack(const struct dispatch_routes *routes,
                                                 uint32_t stack)
{
    return &routes->all.items[routes->of_stack[stack]];
}

static inline struct routed_frame *routed_frame_of(const struct dispatch_routes *routes,
                                                   uint32_t stack)
{
    return &routes->frames[routes->profile->stacks.nodes.items[stack].item];
}

/* As profile_without_inlined(). */
static inline uint32_t routed_outermost(const struct dispatch_routes *routes, uint32_t stack)
{
    const struct stack_node *nodes = routes->profile->stacks.nodes.items;
    while (nodes[stack].caller != EMPTY_STACK && routed_frame_of(routes, stack)->is_inlined)
        stack = nodes[stack].caller;
    return stack;
}
