/*
 * Preloaded into tracer, so that a recording to be published says nothing about the machine that
 * made it, and holds no copy of its kernel's vdso.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* Stack dumps hold the environment. */
__attribute__((constructor)) static void leave_environment(void)
{
    unsetenv("LD_PRELOAD");
}

unsigned long getauxval(unsigned long type)
{
    unsigned long (*real)(unsigned long) =
        (unsigned long (*)(unsigned long))dlsym(RTLD_NEXT, "getauxval");
    return type == AT_SYSINFO_EHDR ? 0 : real(type);
}

int uname(struct utsname *system)
{
    const int result = (int)syscall(SYS_uname, system);
    memcpy(system->nodename, "host", sizeof "host");
    memcpy(system->release, "0.0.0", sizeof "0.0.0");
    return result;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    const int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if (strcmp(path, "/proc/cpuinfo") != 0 && strcmp(path, "/sys/kernel/notes") != 0)
        return openat(AT_FDCWD, path, flags, mode);
    errno = ENOENT;
    return -1;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
