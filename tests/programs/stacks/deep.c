/*
 * Recursion far deeper than a dump, from two callers whose frames have the same size. The leaf
 * tells which of them it is under. Usage: deep WAY
 */
#include "../spin.h"

#include <string.h>

enum {
    DEPTH = 100
};

static volatile int is_left;
static volatile int works_on_the_way = 1;

#define WORK(rounds)                   \
    for (int i = 0; i < (rounds); i++) \
    STAY()

KEEP static void on_the_way(void)
{
    WORK(1000);
}

KEEP static void under_left(void)
{
    WORK(50000);
}

KEEP static void under_right(void)
{
    const int rounds = works_on_the_way ? 50001 : 2000000;
    WORK(rounds);
}

/* The tag is live across the call, so it is in a saved register or in the frame. */
KEEP static void descend(long depth, long tag)
{
    char room[1024];
    if (works_on_the_way)
        on_the_way();
    if (depth > 1)
        descend(depth - 1, tag);
    else
        is_left ? under_left() : under_right();
    __asm__ volatile("" : : "r"(room), "r"(tag) : "memory");
}

KEEP static void left(long tag)
{
    is_left = 1;
    descend(DEPTH, tag);
    STAY();
}

KEEP static void right(long tag)
{
    is_left = 0;
    descend(DEPTH, tag);
    STAY();
}

/* Outside registers and frames, which would tell the rounds apart. */
static volatile long end_us;
#define FOR(milliseconds) \
    for (end_us = thread_time_us() + (milliseconds)*1000L; thread_time_us() < end_us;)

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "";
    if (strcmp(way, "tagged") == 0) {
        FOR(200)
        {
            left(1);
            right(2);
        }
    } else if (strcmp(way, "alike") == 0) {
        FOR(200)
        {
            left(0);
            right(0);
        }
    } else if (strcmp(way, "phases") == 0) {
        FOR(100)
        left(0);
        FOR(100)
        right(0);
    } else if (strcmp(way, "unseen") == 0) {
        FOR(60)
        left(0);
        works_on_the_way = 0;
        FOR(60)
        right(0);
        works_on_the_way = 1;
        FOR(60)
        left(0);
    }
    return 0;
}
