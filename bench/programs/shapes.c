/*
 * The example of `make demo`: three kinds of dynamic dispatch, for about a second.
 *
 *   total_area()    one call site with six targets in random order: megamorphic
 *   total_weight()  one call site that has the same target 98 times in 100: nearly monomorphic
 *   interpret()     a bytecode loop, whose switch is an indirect jump
 *
 * Usage: shapes [ROUNDS]
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))

enum {
    SHAPE_COUNT = 20000,
    DEFAULT_ROUNDS = 1500,
    PROGRAM_STEPS = 2000
};

struct shape;

struct shape_class {
    double (*area)(const struct shape *shape);
};

struct material {
    double (*weigh)(double volume);
};

struct shape {
    const struct shape_class *class;
    const struct material *material;
    double width;
    double height;
};

static double circle_area(const struct shape *shape)
{
    return M_PI / 4 * shape->width * shape->width;
}

static double rectangle_area(const struct shape *shape)
{
    return shape->width * shape->height;
}

static double triangle_area(const struct shape *shape)
{
    return shape->width * shape->height / 2;
}

static double ellipse_area(const struct shape *shape)
{
    return M_PI / 4 * shape->width * shape->height;
}

static double ring_area(const struct shape *shape)
{
    return M_PI / 4 * fabs(shape->width * shape->width - shape->height * shape->height);
}

static double segment_area(const struct shape *shape)
{
    return shape->width * shape->width * (shape->height - sin(shape->height)) / 8;
}

static double weigh_steel(double volume)
{
    return 7.85 * volume;
}

static double weigh_foam(double volume)
{
    return 0.03 * volume + 0.2 * cbrt(volume);
}

static const struct shape_class classes[] = {{circle_area},  {rectangle_area}, {triangle_area},
                                             {ellipse_area}, {ring_area},      {segment_area}};
static const struct material steel = {weigh_steel};
static const struct material foam = {weigh_foam};

NOINLINE static double total_area(const struct shape *shapes)
{
    double sum = 0;
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        sum += shapes[i].class->area(&shapes[i]);
    return sum;
}

NOINLINE static double total_weight(const struct shape *shapes)
{
    double sum = 0;
    for (size_t i = 0; i < SHAPE_COUNT; i++)
        sum += shapes[i].material->weigh(shapes[i].width * shapes[i].height);
    return sum;
}

enum opcode {
    OP_PUSH,
    OP_COUNTER,
    OP_ADD,
    OP_MULTIPLY,
    OP_ROOT,
    OP_REPEAT,
    OP_RETURN
};

struct instruction {
    enum opcode opcode;
    int operand;
};

/* The sum of sqrt(3 * counter), as the counter runs down. */
static const struct instruction program[] = {{OP_PUSH, 0},     {OP_COUNTER, 0}, {OP_PUSH, 3},
                                             {OP_MULTIPLY, 0}, {OP_ROOT, 0},    {OP_ADD, 0},
                                             {OP_REPEAT, 1},   {OP_RETURN, 0}};

// NOLINTBEGIN(clang-analyzer-core.*): the program pushes before it pops
NOINLINE static double interpret(const struct instruction *code, int counter)
{
    double stack[4] = {0};
    double *top = stack;
    for (const struct instruction *next = code;;) {
        const struct instruction now = *next++;
        switch (now.opcode) {
        case OP_PUSH:
            *++top = now.operand;
            break;
        case OP_COUNTER:
            *++top = counter;
            break;
        case OP_ADD:
            top--;
            top[0] += top[1];
            break;
        case OP_MULTIPLY:
            top--;
            top[0] *= top[1];
            break;
        case OP_ROOT:
            *top = sqrt(*top);
            break;
        case OP_REPEAT:
            next = --counter ? code + now.operand : next;
            break;
        case OP_RETURN:
            return *top;
        }
    }
}
// NOLINTEND(clang-analyzer-core.*)

static uint32_t random_below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(state >> 33) % limit;
}

int main(int argc, char **argv)
{
    static struct shape shapes[SHAPE_COUNT];
    for (size_t i = 0; i < SHAPE_COUNT; i++) {
        shapes[i].class = &classes[random_below(sizeof classes / sizeof *classes)];
        shapes[i].material = random_below(100) < 98 ? &steel : &foam;
        shapes[i].width = 1 + random_below(100) / 50.0;
        shapes[i].height = 1 + random_below(100) / 50.0;
    }
    const long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : DEFAULT_ROUNDS;
    double area = 0, weight = 0, sum = 0;
    for (long round = 0; round < rounds; round++) {
        area += total_area(shapes);
        weight += total_weight(shapes);
        sum += interpret(program, PROGRAM_STEPS);
    }
    printf("area %.4g, weight %.4g, sum %.4g\n", area, weight, sum);
    return 0;
}
