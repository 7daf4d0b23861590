/* Spends its time on the way to an empty function of plugin.c. */
#include "spin.h"

void plugin_nothing(void);

KEEP static void caller(void)
{
    for (const long end = thread_time_us() + 100000; thread_time_us() < end;)
        for (int i = 0; i < 100000; i++)
            plugin_nothing();
}

int main(void)
{
    caller();
    return 0;
}
