/* One frame of the shadow of a thread's stack. */
#pragma once

#include "symbolize/evidence/trace/graph.h"

struct call_frame {
    uint64_t return_place; /* zero in a root */
    uint64_t sites_used;   /* a bit for each call that the frame has made; see site_bit() */
    const struct code_block *site;
    const struct code_function *function;
    uint32_t context;
    bool is_tail;        /* it was jumped to, and returns together with the frame below */
    bool is_measured;    /* it may have an open call or jump */
    bool is_linkage;     /* a PLT stub or a retpoline, whose target takes its place */
    bool is_signal;      /* or else a callback from code that is not traced */
    bool has_returned;   /* the handler has, and the frame now holds its trampoline */
    bool is_trampoline;  /* its tail calls go round, and so each replaces the one before */
    bool is_shared_root; /* of many goroutines, so that it must not be given a caller */
    bool has_dispatched; /* a dispatcher is, or was, among its tail calls */
};

typedef VEC(struct call_frame) call_frames;
