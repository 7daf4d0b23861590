/*
 * What the plugin knows of each block that QEMU has translated. A block is never freed, since a
 * thread may still hold it. The caller holds guest.lock.
 */
#pragma once

#include "sampler/emulated/plugin/branch.h"
#include "sampler/emulated/plugin/thread.h"

/* Addresses are runtime addresses. */
struct block {
    /* A thread whose trace has reached this time may enter with no further thought. */
    _Atomic uint64_t gate;
    uint64_t start;
    uint64_t end;
    struct branch branch;

    _Atomic uint64_t ready_time; /* since when the recording has its code */
    _Atomic bool is_handler;     /* of a signal */
    _Atomic bool needs_record;   /* its code was generated before this process was forked */
    _Atomic bool is_return_site; /* of a call of the trigger's function */
    bool is_trigger;             /* an entry of that function */
    bool is_generated;
    bool is_lone_step;   /* as QEMU makes to run an instruction again after abandoning its block */
    struct block *older; /* with the same start */
};

/* Records whatever a decoder needs to find the block's code. */
struct block *blocks_translate(struct thread *thread, const struct qemu_plugin_tb *tb);

void blocks_note_handler(uint64_t runtime_address);
bool blocks_is_handler(uint64_t runtime_address);

void blocks_note_return_site(uint64_t runtime_address);

/* In a new process, generated code is recorded again as it runs. */
void blocks_note_fork(void);
void blocks_record_again(struct thread *thread, struct block *block);
