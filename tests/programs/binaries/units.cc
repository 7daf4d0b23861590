// Inlined code in many shapes. It is compiled twice, with UNIT as first and as second.
#include <stdlib.h>

#ifndef UNIT
#define UNIT first
#endif

long first(long count);
long second(long count);

namespace shapes
{

template <typename Item, int size> class Ring
{
    Item items[size] = {};
    int next = 0;

  public:
    void push(Item item)
    {
        if (item < 0)
            abort();
        items[next++ % size] = item;
    }

    template <typename Visit> void each(Visit visit) const
    {
        for (int i = 0; i < size; i++)
            visit(items[i]);
    }
};

namespace
{

template <int depth> long fold(long value)
{
    Ring<long, depth + 3> ring;
    for (long i = 0; i < value; i++)
        ring.push(i * random());
    long sum = fold<depth - 1>(value / 2);
    ring.each([&](long item) { sum += item % (depth + 1) ? item : random(); });
    return sum;
}

template <> long fold<0>(long value)
{
    return value;
}

} // namespace
} // namespace shapes

long UNIT(long count)
{
    struct Local {
        __attribute__((noinline)) static long twice(long value)
        {
            return shapes::fold<2>(value) * 2;
        }
    };
    return shapes::fold<8>(count) + Local::twice(count);
}

// The linker drops one copy, or with --gc-sections both, and their debug information stays.
__attribute__((weak)) long unused(long count)
{
    return shapes::fold<1>(count);
}

__attribute__((weak)) int main(int count, char **)
{
    return first(count) == second(count);
}
