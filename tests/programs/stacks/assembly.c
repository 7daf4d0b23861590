/* Calls the functions of kernels.S, each from a function of its own. */
#include "../spin.h"

#define CALLER(kernel)                                                           \
    void kernel(long count);                                                     \
    KEEP void to_##kernel(void);                                                 \
    void to_##kernel(void)                                                       \
    {                                                                            \
        for (const long end = thread_time_us() + 30000; thread_time_us() < end;) \
            kernel(1000000);                                                     \
    }

CALLER(pushes)
CALLER(aligns)
CALLER(spills)
CALLER(calls)
CALLER(blank)
CALLER(half_told)
CALLER(obscure)

int main(void)
{
    to_pushes();
    to_aligns();
    to_spills();
    to_calls();
    to_blank();
    to_half_told();
    to_obscure();
    return 0;
}
