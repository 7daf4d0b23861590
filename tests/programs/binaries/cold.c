/* Spends its time in the part of work() that GCC moves away to work.cold. */
#include "../spin.h"

KEEP __attribute__((cold)) static void complain(void)
{
    STAY();
}

KEEP static int work(int count)
{
    if (count > 0) {
        complain();
        for (int round = 0; round < count; round++)
            STAY();
        complain();
    }
    return count;
}

int main(int count, char **words)
{
    (void)words;
    for (int call = 0; call < 10; call++)
        work(count > 1 ? 100 : 20000000);
    return 0;
}
