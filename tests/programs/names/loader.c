/* `loader HOW FILE` runs the code of loaded.c from somewhere other than its file. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

typedef void function(void);

static int copy_to_memfd(const char *path)
{
    const int fd = memfd_create("blob", 0);
    return sendfile(fd, open(path, O_RDONLY), NULL, 1 << 24) > 0 ? fd : -1;
}

static void map_code(char *page, const char *code, size_t size)
{
    if (mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) !=
        page)
        exit(1);
    memcpy(page, code, size);
    __builtin___clear_cache(page, page + size);
    mprotect(page, size, PROT_READ | PROT_EXEC);
}

int main(int count, char **words)
{
    static char code[65536];
    const size_t page_size = (size_t)getpagesize();
    char path[64];
    if (count != 3)
        return 2;
    if (strcmp(words[1], "exec") == 0)
        return fexecve(copy_to_memfd(words[2]), words, environ);
    if (strcmp(words[1], "dlopen") == 0) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", copy_to_memfd(words[2]));
        words[2] = path;
    }
    void *library = dlopen(words[2], RTLD_NOW);
    if (strcmp(words[1], "unlink") == 0)
        unlink(words[2]);
    char *spin = dlsym(library, "spin");
    memcpy(code, spin, page_size);
    if (strcmp(words[1], "copy") == 0)
        map_code(spin, code, page_size);
    if (strcmp(words[1], "reuse") != 0) {
        ((function *)dlsym(library, "outer"))();
        return 0;
    }
    /* As generated code may, this takes the place of a library that has gone. */
    dlclose(library);
    memset(code + 2048, 1, 2048);
    map_code(spin, code, page_size);
    while (access("stop", F_OK) != 0)
        ((function *)spin)();
    return 0;
}
