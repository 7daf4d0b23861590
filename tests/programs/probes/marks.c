/* USDT probes whose hits and arguments are known by construction. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the header's own switch
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SEMAPHORE(name) \
    __attribute__((section(".probes"))) volatile unsigned short shop_##name##_semaphore

SEMAPHORE(item);
SEMAPHORE(wide);
SEMAPHORE(indexed);
SEMAPHORE(order__begin);
SEMAPHORE(order__end);

long stock = -77;
int prices[5000];
const char *labels[] = {"apple", "pear", "plum\033[2J"};
static volatile int opaque = 1;

__attribute__((always_inline)) static inline void item(long value, const char *label)
{
    if (shop_item_semaphore)
        STAP_PROBE2(shop, item, value, label);
}

/* The compiler passes `table[i]` as a base and an index. */
__attribute__((noinline)) void look_up(const int *table, const char **names, long i, long j)
{
    STAP_PROBE2(shop, indexed, table[i], names[j]);
}

__attribute__((noinline)) void order(int depth)
{
    STAP_PROBE1(shop, order__begin, depth);
    if (depth)
        order(depth - 1);
    else
        usleep(2000);
    STAP_PROBE(shop, order__end);
}

int main(void)
{
    for (int i = 0; i < 10; i++)
        item(42, "constant");
    for (int i = 0; i < 20; i++)
        item(-5L * opaque, "register");
    for (int i = 0; i < 30; i++)
        item(stock, "memory");
    const signed char tiny = (signed char)-opaque;
    const unsigned short small = (unsigned short)-opaque;
    STAP_PROBE12(shop, wide, tiny, small, 3, 4, 5, 6, 7, 8, 9, 10, 11, -12L * opaque);
    prices[4321] = 99;
    for (long j = 0; j < 3L * opaque; j++)
        look_up(prices, labels, 4321L * opaque, j);
    for (int i = 0; i < 5; i++)
        order(opaque);
    printf("semaphore %d\n", shop_item_semaphore);
    return 0;
}
