/*
 * The usual instructions of x86-64, from a table. That is several times as fast as Zydis, which
 * gets all the others, and to whose answers the tests hold these.
 */
#include "symbolize/code/instruction.h"

#include "core/base/cursor.h"

enum {
    LONGEST_INSTRUCTION = 15,

    /* The prefixes with which an opcode is valid. */
    BARE = 1 << 0,
    WITH_66 = 1 << 1,
    WITH_F3 = 1 << 2,
    WITH_F2 = 1 << 3,
    SIZED = BARE | WITH_66,
    ANY = SIZED | WITH_F3 | WITH_F2,
};

enum immediate {
    NO_IMMEDIATE,
    BYTE,
    WORD,      /* of two bytes or four */
    WIDE_WORD, /* or of eight */
};

struct form {
    uint8_t prefixes;
    uint8_t extensions; /* a bit for each value that its ModRM's middle field may have */
    uint8_t immediate;
    uint8_t flow;
};

#define MODRM 0xff

// clang-format off
#define PLAIN(prefixes, extensions, immediate) {(prefixes), (extensions), (immediate), FLOW_NEXT}
#define ARITHMETIC(first) \
    [(first) ... (first) + 3] = PLAIN(SIZED, MODRM, NO_IMMEDIATE), \
    [(first) + 4] = PLAIN(SIZED, 0, BYTE), \
    [(first) + 5] = PLAIN(SIZED, 0, WORD)

static const struct form one_byte_forms[256] = {
    ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
    ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
    [0x50 ... 0x5f] = PLAIN(SIZED, 0, NO_IMMEDIATE),     /* push, pop */
    [0x63]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE), /* movsxd */
    [0x68]          = PLAIN(BARE, 0, WORD),              /* push */
    [0x69]          = PLAIN(SIZED, MODRM, WORD),         /* imul */
    [0x6a]          = PLAIN(BARE, 0, BYTE),
    [0x6b]          = PLAIN(SIZED, MODRM, BYTE),
    [0x70 ... 0x7f] = {BARE, 0, BYTE, FLOW_CONDITIONAL},
    [0x80]          = PLAIN(SIZED, MODRM, BYTE),         /* arithmetic */
    [0x81]          = PLAIN(SIZED, MODRM, WORD),
    [0x83]          = PLAIN(SIZED, MODRM, BYTE),
    [0x84 ... 0x8b] = PLAIN(SIZED, MODRM, NO_IMMEDIATE), /* test, xchg, mov */
    [0x8d]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE), /* lea */
    [0x90 ... 0x99] = PLAIN(SIZED, 0, NO_IMMEDIATE),     /* nop, xchg, widening */
    [0xa8]          = PLAIN(SIZED, 0, BYTE),             /* test */
    [0xa9]          = PLAIN(SIZED, 0, WORD),
    [0xb0 ... 0xb7] = PLAIN(SIZED, 0, BYTE),             /* mov */
    [0xb8 ... 0xbf] = PLAIN(SIZED, 0, WIDE_WORD),
    [0xc0 ... 0xc1] = PLAIN(SIZED, MODRM, BYTE),         /* shifts */
    [0xc3]          = {BARE, 0, NO_IMMEDIATE, FLOW_RETURN},
    [0xc6]          = PLAIN(SIZED, 0x01, BYTE),          /* mov */
    [0xc7]          = PLAIN(SIZED, 0x01, WORD),
    [0xc9]          = PLAIN(BARE, 0, NO_IMMEDIATE),      /* leave */
    [0xd0 ... 0xd3] = PLAIN(SIZED, MODRM, NO_IMMEDIATE), /* shifts */
    [0xe8]          = {BARE, 0, WORD, FLOW_CALL},
    [0xe9]          = {BARE, 0, WORD, FLOW_JUMP},
    [0xeb]          = {BARE, 0, BYTE, FLOW_JUMP},
    [0xf6]          = PLAIN(SIZED, MODRM, BYTE),         /* test, and without it not to idiv */
    [0xf7]          = PLAIN(SIZED, MODRM, WORD),
    [0xff]          = PLAIN(BARE, 0x57, NO_IMMEDIATE),   /* inc, dec, call, jmp, push */
};

/* After 0x0f. */
static const struct form two_byte_forms[256] = {
    [0x10 ... 0x11] = PLAIN(ANY, MODRM, NO_IMMEDIATE),             /* movups and the like */
    [0x1e]          = PLAIN(WITH_F3, MODRM, NO_IMMEDIATE),         /* endbr64 */
    [0x1f]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* nop */
    [0x28 ... 0x29] = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* movaps */
    [0x2e ... 0x2f] = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* ucomisd */
    [0x40 ... 0x4f] = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* cmov */
    [0x54 ... 0x57] = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* andps to xorps */
    [0x58 ... 0x5a] = PLAIN(ANY, MODRM, NO_IMMEDIATE),             /* addsd and the like */
    [0x5c ... 0x5f] = PLAIN(ANY, MODRM, NO_IMMEDIATE),
    [0x6c]          = PLAIN(WITH_66, MODRM, NO_IMMEDIATE),         /* punpcklqdq */
    [0x6e]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* movq, movdqa, movdqu */
    [0x6f]          = PLAIN(SIZED | WITH_F3, MODRM, NO_IMMEDIATE),
    [0x7e ... 0x7f] = PLAIN(SIZED | WITH_F3, MODRM, NO_IMMEDIATE),
    [0x80 ... 0x8f] = {BARE, 0, WORD, FLOW_CONDITIONAL},
    [0x90 ... 0x9f] = PLAIN(BARE, MODRM, NO_IMMEDIATE),            /* setcc */
    [0xa3]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* bt */
    [0xaf]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* imul */
    [0xb6 ... 0xb7] = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* movzx */
    [0xbe ... 0xbf] = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* movsx */
    [0xd6]          = PLAIN(WITH_66, MODRM, NO_IMMEDIATE),         /* movq */
    [0xef]          = PLAIN(SIZED, MODRM, NO_IMMEDIATE),           /* pxor */
};
// clang-format on

static void skip_address(struct cursor *code, uint8_t modrm)
{
    const unsigned mode = modrm >> 6;
    if (mode == 3)
        return;
    const unsigned base = (modrm % 8 == 4 ? cursor_u8(code) : modrm) % 8U;
    cursor_skip(code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

/* Narrows the form to the one that the ModRM picks. */
static bool take_modrm(struct cursor *code, struct form *form, uint8_t one_byte_opcode)
{
    const uint8_t modrm = cursor_u8(code);
    const unsigned extension = modrm / 8 % 8U;
    if (!(form->extensions >> extension & 1) || (one_byte_opcode == 0x8d && modrm >> 6 == 3))
        return false;
    if ((one_byte_opcode | 1) == 0xf7 && extension > 1)
        form->immediate = NO_IMMEDIATE;
    if (one_byte_opcode == 0xff && (extension == 2 || extension == 4))
        form->flow = extension == 2 ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
    skip_address(code, modrm);
    return true;
}

bool x86_decode_usual(struct bytes code, struct instruction *instruction)
{
    if (code.size < LONGEST_INSTRUCTION)
        return false;
    struct cursor in = cursor_over((struct bytes){code.data, LONGEST_INSTRUCTION});
    uint8_t opcode = cursor_u8(&in);
    const unsigned prefix = opcode == 0x66   ? WITH_66
                            : opcode == 0xf3 ? WITH_F3
                            : opcode == 0xf2 ? WITH_F2
                                             : BARE;
    opcode = prefix == BARE ? opcode : cursor_u8(&in);
    const bool is_wide = opcode >> 3 == 0x48 >> 3;
    opcode = opcode >> 4 == 4 ? cursor_u8(&in) : opcode;
    struct form form = opcode == 0x0f ? two_byte_forms[cursor_u8(&in)] : one_byte_forms[opcode];
    if (!(form.prefixes & prefix) || (form.extensions && !take_modrm(&in, &form, opcode)))
        return false;

    int64_t value = 0;
    if (form.immediate == BYTE)
        value = (int64_t)(cursor_u8(&in) ^ 0x80) - 0x80;
    else if (form.immediate == WIDE_WORD && is_wide)
        cursor_skip(&in, 8);
    else if (form.immediate != NO_IMMEDIATE && prefix == WITH_66 && !is_wide)
        cursor_skip(&in, 2);
    else if (form.immediate != NO_IMMEDIATE)
        value = (int32_t)cursor_u32(&in);
    const bool is_direct = form.flow != FLOW_NEXT && form.flow <= FLOW_CALL;
    *instruction = (struct instruction){.size = (uint8_t)in.position,
                                        .flow = form.flow,
                                        .distance = is_direct ? (int64_t)in.position + value : 0};
    return true;
}
