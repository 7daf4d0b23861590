/*
 * Dispatch with known counts. Each round goes once to `one`, twice to `two` and three times to
 * `three` from each site. Usage: dispatch ROUNDS [MILLISECONDS of each call]
 */
#include "../spin.h"

#include <stdlib.h>

static const int order[] = {0, 1, 1, 2, 2, 2};
static volatile long sink;
static long burn_ms;

enum {
    ORDER_COUNT = sizeof order / sizeof *order
};

#define TARGET(name, amount)    \
    KEEP static void name(void) \
    {                           \
        if (burn_ms)            \
            spin(burn_ms);      \
        sink += (amount);       \
    }

TARGET(one, 1)
TARGET(two, 2)
TARGET(three, 3)

static void (*volatile targets[])(void) = {one, two, three};

KEEP static void by_pointer(void)
{
    for (int i = 0; i < ORDER_COUNT; i++) {
        targets[order[i]](); /* site: pointer */
        STAY();
    }
}

KEEP static int look_up(int key)
{
    if (burn_ms)
        spin(burn_ms);
    return order[key];
}

KEEP static void dispatcher(int key)
{
    targets[look_up(key)]();
}

KEEP static void by_dispatcher(void)
{
    for (int i = 0; i < ORDER_COUNT; i++) {
        dispatcher(i); /* site: varied */
        dispatcher(0); /* site: steady */
        STAY();
    }
}

KEEP static void chooser(int which)
{
    if (which == 0)
        one();
    else if (which == 1)
        two();
    else
        three();
    STAY();
}

KEEP static void by_chooser(void)
{
    for (int i = 0; i < ORDER_COUNT; i++) {
        chooser(order[i]);
        STAY();
    }
}

KEEP static void by_table(int key)
{
    // clang-format off
    switch (key) {
    case 0: sink += 11; break;
    case 1: sink ^= 13; break;
    case 2: sink *= 17; break;
    case 3: sink -= 19; break;
    case 4: sink |= 23; break;
    case 5: sink &= 29; break;
    case 6: sink /= 31; break;
    case 7: sink %= 37; break;
    case 8: sink >>= 1; break;
    case 9: sink = ~sink; break;
    case 10: sink = 41; break;
    case 11: sink += sink; break;
    default: break;
    }
    // clang-format on
}

KEEP static void by_goto(const unsigned char *code)
{
    static const void *const handlers[] = {&&op_end, &&op_add, &&op_flip, &&op_shift};
    goto *handlers[*code++];
op_add:
    sink += 3;
    goto *handlers[*code++];
op_flip:
    sink ^= 5;
    goto *handlers[*code++];
op_shift:
    sink >>= 1;
    goto *handlers[*code++];
op_end:
    sink = 0;
}

typedef void threaded_handler(const unsigned char *code);
static threaded_handler *volatile threaded[4];

#define THREADED(name, effect)                       \
    KEEP static void name(const unsigned char *code) \
    {                                                \
        effect;                                      \
        threaded[*code](code + 1);                   \
    }

THREADED(do_add, sink += 3)
THREADED(do_flip, sink ^= 5)
THREADED(do_shift, sink >>= 1)

KEEP static void do_end(const unsigned char *code)
{
    sink = code[-1];
}

int main(int argc, char **argv)
{
    /* add, add, flip, shift, ten times over */
    unsigned char code[41] = {0};
    for (int i = 0; i < 40; i++)
        code[i] = (unsigned char)(i % 4 ? i % 4 : 1);
    threaded[0] = do_end, threaded[1] = do_add, threaded[2] = do_flip, threaded[3] = do_shift;
    burn_ms = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
        by_pointer();
        by_dispatcher();
        by_chooser();
        for (int i = 0; i < ORDER_COUNT; i++)
            by_table(order[i]);
        by_goto(code);
        do_add(code);
    }
    return 0;
}
