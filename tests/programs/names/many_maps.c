/* `many_maps HOW COUNT [FORKS]` makes that many separate mappings of code, and runs each. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
static const uint8_t RETURN[] = {0xc3};
#else
static const uint8_t RETURN[] = {0xc0, 0x03, 0x5f, 0xd6};
#endif

static char *make_code(const char *how, char *place, size_t size, int fd)
{
    if (strcmp(how, "file") == 0)
        return mmap(place, size, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0);
    if (strcmp(how, "heap") == 0)
        place = aligned_alloc(size, 2 * size);
    mprotect(place, size, PROT_READ | PROT_WRITE);
    memcpy(place, RETURN, sizeof RETURN);
    __builtin___clear_cache(place, place + sizeof RETURN);
    mprotect(place, size, PROT_READ | PROT_EXEC);
    return place;
}

int main(int count, char **words)
{
    const size_t size = (size_t)getpagesize();
    const int fd = open("code.bin", O_RDWR | O_CREAT | O_TRUNC, 0600);
    if (count < 3 || write(fd, RETURN, sizeof RETURN) < 0)
        return 2;
    const size_t total = strtoul(words[2], NULL, 10);
    char *space = mmap(NULL, 2 * total * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = total; i-- > 0;)
        ((void (*)(void))make_code(words[1], space + 2 * i * size, size, fd))();
    for (size_t i = count > 3 ? strtoul(words[3], NULL, 10) : 0; i > 0; i--) {
        if (fork() == 0)
            _exit(0);
        wait(NULL);
    }
    return 0;
}
