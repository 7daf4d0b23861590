#include "symbolize/elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#define CLIENT_LIBRARY "libdebuginfod.so.1"

/* As in elfutils/debuginfod.h. These return a descriptor, or a negative errno. */
typedef int find_function(void *client, const unsigned char *build_id, int size, char **path);

static struct {
    void *(*begin)(void);
    void (*end)(void *client);
    find_function *find_executable;
    find_function *find_debuginfo;
} library;

static void load_library(void)
{
    void *handle = dlopen(CLIENT_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.find_executable = dlsym(handle, "debuginfod_find_executable");
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
}

static char *download(find_function *find, const struct build_id *build_id, struct notices *notices)
{
    /* Clients that create the cache at the same moment trip over each other. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    void *client = library.begin();
    char *path = NULL;
    const int result = client ? find(client, build_id->bytes, build_id->size, &path) : -ENOMEM;
    if (client)
        library.end(client);
    pthread_mutex_unlock(&lock);
    if (result >= 0)
        close(result);
    else if (result != -ENOENT)
        notices_add(notices, "cannot download from the servers in DEBUGINFOD_URLS: %s",
                    strerror(-result));
    return result >= 0 ? path : NULL;
}

char *download_by_build_id(enum download_kind kind, const struct build_id *build_id,
                           struct notices *notices)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (kind == DOWNLOAD_NOTHING || !build_id->size || !servers || !servers[strspn(servers, " ")])
        return NULL;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    find_function *find =
        kind == DOWNLOAD_BINARY ? library.find_executable : library.find_debuginfo;
    if (library.begin && library.end && find)
        return download(find, build_id, notices);
    notices_add(notices, "DEBUGINFOD_URLS is ignored, as " CLIENT_LIBRARY
                         " is not installed; on Debian it is in libdebuginfod1");
    return NULL;
}
