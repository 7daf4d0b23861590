// Throws 20 exceptions through two functions, and allocates with each form of new.
#include <cstdio>
#include <exception>
#include <new>

static volatile int sink;
static void *volatile kept;

__attribute__((noinline)) void thrower(int turn)
{
    if (turn % 2)
        throw std::bad_exception();
    sink = turn;
}

__attribute__((noinline)) void middle(int turn)
{
    thrower(turn);
    sink = -turn;
}

__attribute__((noinline)) void make_things()
{
    for (int i = 0; i < 100; i++) {
        kept = new long;
        delete static_cast<long *>(kept);
        kept = new char[100];
        delete[] static_cast<char *>(kept);
        kept = new (std::nothrow) char[12];
        delete[] static_cast<char *>(kept);
    }
}

int main()
{
    int caught = 0;
    for (int turn = 0; turn < 40; turn++) {
        try {
            middle(turn);
        } catch (const std::exception &) {
            caught++;
        }
    }
    make_things();
    std::printf("%d caught\n", caught);
}
