/*
 * A walk over the frames of one thread of an interpreter. The walkers are compiled twice: into the
 * recorder, and into the BPF program. So they use no library, keep all their state in the walk, and
 * repeat only through WALK_REPEAT. They find addresses; names come later.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    WALK_MAX_FRAMES = 1024, /* a power of two, as is the next */
    WALK_MAX_STATES = 16,
    WALK_OBJECT_SIZE = 256, /* likewise */
    WALK_LANGUAGES = 2,
};

/* Offsets in CPython's structures. */
struct python_layout {
    uint32_t first_interpreter, next_interpreter, first_thread;
    uint32_t next_thread, thread_id, thread_frame;
    uint32_t cframe_frame, cframe_previous; /* until 3.12, `thread_frame` leads to a _PyCFrame */
    uint32_t frame_previous, frame_code, frame_globals, frame_instruction, frame_owner;
    uint32_t object_type, object_size;
    uint32_t code_file, code_name, code_lines, code_line, code_instructions;
    uint32_t bytes_data, text_length, text_state, ascii_size;
    uint32_t text_kind_bit;
};

/* Offsets in Lua's, where 5.3 and 5.4 differ. */
struct lua_layout {
    uint32_t state_status, state_jump, global_main_thread;
    uint32_t call_instruction, call_status;
    uint32_t proto_line, proto_constants, proto_code, proto_upvalues, proto_lines, proto_locals;
    uint32_t proto_source;
    uint32_t node_size, node_key_tag;
};

/* An interpreter as one process has it loaded. */
struct interpreter {
    uint64_t signature_runtime_address; /* zero if there is no interpreter */
    uint64_t signature;                 /* what is there, until the process execs */
    uint64_t state_runtime_address;     /* CPython's _PyRuntime */
    uint64_t code_type_runtime_address;
    uint64_t namespace_device, namespace_inode; /* of its thread IDs; zero for the recorder's */
    uint32_t language;                          /* enum script_language */
    uint32_t minor_version;
    union {
        struct python_layout python;
        struct lua_layout lua;
    };
};

/* What one walk leaves for the thread's next. */
struct walk_hint {
    uint64_t state_runtime_address;
    uint32_t searches_to_skip;
    uint32_t failed_searches;
};

/* The first four are those of enum script_frame_flag. */
enum walked_flag {
    WALKED_FIRST = 1,
    WALKED_COROUTINE_START = 2,
    WALKED_IN_NATIVE_CALL = 8,
    WALKED_WITHOUT_CALLER = 16, /* the next frame did not call it */
    WALKED_FINALIZER = 32,
};

/* All but the last two are runtime addresses. */
struct walked_frame {
    uint64_t holder;  /* the code object or closure */
    uint64_t context; /* its globals */
    uint64_t instruction;
    uint64_t anchor;
    uint64_t code;        /* zero until it is identified */
    uint32_t fingerprint; /* tells it from other code that has had its address */
    uint32_t flags;
};

enum walk_status {
    WALK_DONE,
    WALK_CUT,
    WALK_UNSOUND,
    WALK_FOREIGN, /* the process does not have this interpreter */
};

struct walk_result {
    uint64_t time;
    uint64_t stack_pointer;
    int32_t pid;
    int32_t tid;
    uint32_t status;
    uint32_t frame_count;
    struct interpreter interpreter;
    struct walked_frame frames[WALK_MAX_FRAMES]; /* innermost first */
};

struct running_state {
    uint64_t runtime_address;
    uint64_t depth; /* the address of its innermost protected call on the native stack */
};

struct walk {
    struct walk_hint hint;
    uint64_t own_tid;      /* as the process knows it */
    bool is_known_process; /* so the signature need not be readable */

    uint64_t position, outer_position, found, limit;
    uint32_t state_count;
    uint32_t pending_flags;
    struct running_state states[WALK_MAX_STATES];
    uint64_t object_runtime_address;
    uint8_t object[WALK_OBJECT_SIZE + sizeof(uint64_t)];

    struct walk_result result; /* its first four fields and the interpreter are given */
};

/* A step returns one of these. */
enum {
    WALK_GO_ON,
    WALK_STOP,
};

#ifdef __bpf__
#define WALK_REPEAT(count, step, walk) bpf_loop(count, step, &(struct walk *){walk}, 0)

static inline bool walk_read(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size)
{
    (void)walk;
    return bpf_probe_read_user(data, size, (const void *)runtime_address) == 0;
}
#define walk_probe walk_read
#else
#define WALK_REPEAT(count, step, walk)                              \
    for (uint32_t turn_ = 0; turn_ < (count); turn_++)              \
        if (step(turn_, (struct walk *const[]){walk}) == WALK_STOP) \
    break

/* A read that fails gives zeros. The walk must be part of a struct remote_walk. */
bool walk_read(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size);
/* The same, where the next walk is unlikely to look again. */
bool walk_probe(struct walk *walk, uint64_t runtime_address, void *data, uint32_t size);
#endif

static inline uint64_t walk_word(struct walk *walk, uint64_t runtime_address)
{
    uint64_t word;
    walk_read(walk, runtime_address, &word, sizeof word);
    return word;
}

static inline uint8_t walk_byte(struct walk *walk, uint64_t runtime_address)
{
    uint8_t byte;
    walk_read(walk, runtime_address, &byte, sizeof byte);
    return byte;
}

/*
 * Reads an object for walk_field(), in place of the last. In BPF a read costs far more than its
 * bytes do, and a walk that takes much of the sampling period makes the kernel skip samples.
 */
static inline bool walk_load(struct walk *walk, uint64_t runtime_address, uint32_t size)
{
    uint64_t last = size - 1;
    __asm__ volatile("" : "+r"(last));
    walk->object_runtime_address = runtime_address;
    return walk_read(walk, runtime_address, walk->object, (last & (WALK_OBJECT_SIZE - 1)) + 1);
}

/* The word at that offset in the object. Its bytes beyond the object's size mean nothing. */
static inline uint64_t walk_field(const struct walk *walk, uint64_t offset)
{
    __asm__ volatile("" : "+r"(offset));
    const uint8_t *field = &walk->object[offset & (WALK_OBJECT_SIZE - 1)];
#ifdef __bpf__
    return *(const uint64_t *)field; /* a copy would go byte by byte */
#else
    uint64_t word;
    __builtin_memcpy(&word, field, sizeof word);
    return word;
#endif
}

static inline long walk_end(struct walk *walk, enum walk_status status)
{
    walk->result.status = status;
    return WALK_STOP;
}

/* The mask is for the kernel's verifier. */
static inline struct walked_frame *walk_frame(struct walk *walk, uint32_t index)
{
    uint64_t slot = index;
    __asm__ volatile("" : "+r"(slot));
    return &walk->result.frames[slot & (WALK_MAX_FRAMES - 1)];
}

/* Marks the outermost frame so far. */
static inline void walk_mark(struct walk *walk, uint32_t flags)
{
    if (walk->result.frame_count)
        walk_frame(walk, walk->result.frame_count - 1)->flags |= flags;
}

static inline bool walk_has_signature(struct walk *walk)
{
    const struct interpreter *interpreter = &walk->result.interpreter;
    return walk->is_known_process ||
           walk_word(walk, interpreter->signature_runtime_address) == interpreter->signature;
}

static inline uint64_t walk_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}
