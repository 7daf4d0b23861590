#include "cli/output_file.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* These links are the system's own, and lead to what the caller has opened. */
static bool names_descriptor(const char *path)
{
    uint64_t fd;
    const char *name = path_base_name(path);
    AUTO_FREE char *folder = xstrndup(path, (size_t)(name - path));
    return text_equal(path, "/dev/stdout") || text_equal(path, "/dev/stderr") ||
           ((text_equal(folder, "/dev/fd/") || text_equal(folder, "/proc/self/fd/")) &&
            text_to_u64(name, &fd));
}

/* It creates and truncates nothing, in case another file has taken the device's place. */
static FILE *open_device(const char *path)
{
    struct stat status;
    const int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY | O_NOFOLLOW);
    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && !S_ISREG(status.st_mode))
        return fdopen(fd, "w");
    close(fd);
    errno = EEXIST;
    return NULL;
}

bool output_file_open(struct output_file *output, const char *path, struct error *error)
{
    *output = (struct output_file){.path = path};
    struct stat status;
    if (text_equal(path, "-")) {
        output->stream = stdout;
    } else if (names_descriptor(path)) {
        output->stream = fopen(path, "we");
    } else if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        if (S_ISLNK(status.st_mode))
            return error_set(
                error, ERROR_USAGE,
                "%s is a symbolic link, which tracer does not follow; name another file with -o",
                path);
        output->stream = open_device(path);
    } else {
        output->temporary = xasprintf("%s.%d.tmp", path, getpid());
        output->stream = fopen(output->temporary, "wxe");
    }
    if (output->stream)
        return true;
    error_set_errno(error, errno, "cannot write %s", path);
    free(output->temporary);
    return error_advise(error, "name another file with -o");
}

bool output_file_commit(struct output_file *output, struct error *error)
{
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (output->stream != stdout)
        written = fclose(output->stream) == 0 && written;
    if (written && output->temporary)
        written = rename(output->temporary, output->path) == 0;
    if (!written) {
        error_set_errno(error, errno, "cannot write %s",
                        text_equal(output->path, "-") ? "to standard output" : output->path);
        if (output->temporary)
            unlink(output->temporary);
    }
    free(output->temporary);
    return written;
}

void output_file_abandon(struct output_file *output)
{
    if (output->stream != stdout)
        fclose(output->stream);
    if (output->temporary)
        unlink(output->temporary);
    free(output->temporary);
}

bool is_same_file(const char *path, const char *other_path)
{
    struct stat status, other;
    return stat(path, &status) == 0 && stat(other_path, &other) == 0 && S_ISREG(status.st_mode) &&
           status.st_dev == other.st_dev && status.st_ino == other.st_ino;
}

char *output_name_after(const char *input, const char *ending)
{
    const char *name = text_equal(input, "-") ? "tracer" : path_base_name(input);
    const size_t length = strlen(name) - (text_ends_with(name, ".data") ? strlen(".data") : 0);
    return xasprintf("%.*s%s", (int)length, name, ending);
}
