// Two threads each throw through four frames with destructors. Usage: throws ROUNDS
#include "../spin.h"

#include <atomic>
#include <cstdlib>
#include <thread>

static std::atomic<long> sink;

extern "C" {

KEEP void landmark()
{
    sink++;
}

KEEP void clean_up()
{
    sink++;
}

struct Guard {
    ~Guard()
    {
        clean_up();
    }
};

KEEP void thrower(int depth)
{
    const Guard guard;
    if (depth == 0 && sink >= 0)
        throw 1;
    if (depth > 0)
        thrower(depth - 1);
}

KEEP void catcher(long rounds)
{
    for (long round = 0; round < rounds; round++) {
        try {
            thrower(3);
        } catch (int) {
            sink++;
        }
        landmark();
    }
    STAY();
}
}

int main(int argc, char **argv)
{
    const long rounds = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1;
    std::thread other(catcher, rounds);
    catcher(rounds);
    other.join();
    return 0;
}
