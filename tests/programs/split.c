/* Spends 60%, 30% and 10% of its time under three functions. Usage: split [MILLISECONDS] */
#include "spin.h"

#include <stdlib.h>

KEEP static void sixty(long total)
{
    spin(total * 6 / 10);
    STAY();
}

KEEP static void thirty(long total)
{
    spin(total * 3 / 10);
    STAY();
}

KEEP static void ten(long total)
{
    spin(total / 10);
    STAY();
}

int main(int argc, char **argv)
{
    const long total = argc > 1 ? strtol(argv[1], NULL, 10) : 300;
    sixty(total);
    thirty(total);
    ten(total);
    return 0;
}
