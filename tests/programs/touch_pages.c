/* touch_pages COUNT   makes COUNT page faults in a thread, and as many in a child process. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static size_t count;

static void *touch(void *unused)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *memory =
        mmap(NULL, (count + 1) * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, count * page, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < count; i++)
        memory[i * page] = 1;
    return unused;
}

int main(int argc, char **argv)
{
    count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (fork() == 0) {
        touch(NULL);
        _exit(0);
    }
    pthread_t thread;
    return pthread_create(&thread, NULL, touch, NULL) || pthread_join(thread, NULL) ||
           wait(NULL) < 0;
}
