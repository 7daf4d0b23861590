/* Allocations that are known by construction. The argument is how often a pattern repeats. */
#include <stdlib.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static void *volatile kept;
static void *volatile nothing;

APART static void *refill(size_t size)
{
    kept = malloc(size + 16);
    return kept;
}

APART void *pool_take(int pool, size_t size, const char *type)
{
    (void)pool, (void)type;
    free(refill(size));
    return nothing;
}

APART static void use_pool(void)
{
    for (int i = 0; i < 50; i++) {
        kept = pool_take(0, 24, "Point");
        kept = pool_take(0, 1000, NULL);
    }
}

/* Seven allocations of 1,270 bytes in all. */
APART static void use_family(void)
{
    void *aligned = NULL;
    free(kept = malloc(10));
    free(kept = calloc(3, 20));
    kept = realloc(nothing, 100);
    kept = realloc(kept, 200);
    free(kept = reallocarray(kept, 2, 150));
    free(kept = aligned_alloc(8, 400));
    if (posix_memalign(&aligned, 64, 200) == 0)
        free(kept = aligned);
}

APART static void *resize(void *old, size_t size)
{
    return old ? realloc(old, size) : malloc(size);
}

/* From one call site: 40 allocations of 1,000 bytes in all, by malloc and realloc in turn. */
APART static void use_wrapper(void)
{
    kept = NULL;
    for (volatile size_t i = 0; i < 40; i++) {
        kept = resize(kept, i % 2 ? 40 : 10);
        if (i % 2) {
            free(kept);
            kept = NULL;
        }
    }
}

APART static void often(void)
{
    free(kept = malloc(16));
    kept = NULL;
}

APART static void seldom(void)
{
    free(kept = realloc(nothing, 4000));
    kept = NULL;
}

int main(int argc, char **argv)
{
    use_pool();
    use_family();
    use_wrapper();
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--) {
        for (int i = 0; i < 9; i++)
            often();
        seldom();
    }
    return 0;
}
