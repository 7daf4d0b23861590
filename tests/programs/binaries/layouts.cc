/* Types and overloads of the kinds that tracer reads from DWARF. It is only read, never run. */
enum Outline {
    SQUARE,
    ROUND
};

struct Shape {
    Outline outline;
};

struct Circle : Shape {
    struct Flags {
        unsigned is_seen : 1, is_filled : 3;
    };
    union {
        Flags flags;
        long all;
    };
};

static volatile long sink;

namespace
{
inline void draw(const Circle &circle, int (*pen)(char *const *))
{
    sink = pen(nullptr) + circle.flags.is_filled;
}

inline void draw(Shape shapes[], Outline outline)
{
    sink = shapes[sink].outline == outline;
}
} // namespace

extern "C" void _start(Circle *circle, int (*pen)(char *const *))
{
    draw(*circle, pen);
    draw(circle, ROUND);
}
