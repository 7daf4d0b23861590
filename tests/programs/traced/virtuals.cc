// Like dispatch.c, by virtual calls and std::function. Usage: virtuals ROUNDS [MILLISECONDS]
#include "../spin.h"

#include <cstdlib>
#include <functional>

static volatile long sink;
static long burn_ms;

struct Shape {
    virtual void area() const = 0;
};

template <int Number> struct Sized : Shape {
    void area() const override
    {
        if (burn_ms)
            spin(burn_ms);
        sink = sink + Number;
    }
};

extern "C" KEEP void by_virtual(const Shape *const *shapes, int count)
{
    for (int i = 0; i < count; i++)
        shapes[i]->area();
    STAY();
}

extern "C" KEEP void by_function(const std::function<void()> &first,
                                 const std::function<void()> &second)
{
    first();
    second();
    second();
    STAY();
}

int main(int argc, char **argv)
{
    const Sized<1> one;
    const Sized<2> two;
    const Sized<3> three;
    const Shape *const shapes[] = {&one, &two, &two, &three, &three, &three};
    burn_ms = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 0;
    for (long round = std::strtol(argv[1], nullptr, 10); round > 0; round--) {
        by_virtual(shapes, 6);
        by_function([] { sink = 1; }, [] { sink = 2; });
    }
    return 0;
}
