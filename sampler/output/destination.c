#include "sampler/output/destination.h"

#include "core/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define CHOOSE_ANOTHER "choose another file with -o"

static bool fail_to_create(const char *path, int errno_value, struct error *error)
{
    error_set_errno(error, errno_value, "cannot create %s", path);
    return error_advise(error, CHOOSE_ANOTHER);
}

static char *path_beside(const char *path, const char *name)
{
    const char *slash = strrchr(path, '/');
    return xasprintf("%.*s%s", slash ? (int)(slash + 1 - path) : 0, path, name);
}

/* In a folder such as /tmp, only its owner may rename or replace a file. */
static bool is_protected(const char *path, const struct stat *file)
{
    AUTO_FREE char *folder_path = path_beside(path, ".");
    struct stat folder;
    const uid_t user = geteuid();
    return user != 0 && file->st_uid != user && stat(folder_path, &folder) == 0 &&
           (folder.st_mode & S_ISVTX) && folder.st_uid != user;
}

static const char *obstacle_to_replacing(const char *path, const struct stat *file)
{
    if (S_ISDIR(file->st_mode))
        return "is a folder";
    if (S_ISLNK(file->st_mode))
        return "is a symbolic link, which tracer does not follow";
    if (!S_ISREG(file->st_mode))
        return "is not a regular file";
    return is_protected(path, file) ? "belongs to another user" : NULL;
}

static bool check_replaceable(const char *path, struct error *error)
{
    struct stat file;
    if (lstat(path, &file) != 0)
        return errno == ENOENT || fail_to_create(path, errno, error);
    const char *obstacle = obstacle_to_replacing(path, &file);
    return !obstacle || error_set(error, ERROR_USAGE, "%s %s; " CHOOSE_ANOTHER, path, obstacle);
}

/* An empty file, such as mktemp makes, is not worth the loss of PATH.old. */
static bool is_worth_keeping(const char *path)
{
    struct stat file;
    return lstat(path, &file) == 0 && file.st_size > 0;
}

static bool check_names(const char *path, struct error *error)
{
    AUTO_FREE char *old_path = xasprintf("%s.old", path);
    return check_replaceable(path, error) &&
           (!is_worth_keeping(path) || check_replaceable(old_path, error) ||
            error_prefix(error, "cannot keep the earlier %s", path));
}

static bool is_null_device(const char *path)
{
    struct stat file;
    return lstat(path, &file) == 0 && S_ISCHR(file.st_mode) && file.st_rdev == makedev(1, 3);
}

bool destination_open(struct destination *destination, const char *path, struct error *error)
{
    *destination = (struct destination){.path = path, .fd = -1};
    if (text_equal(path, "-") || !*path)
        return error_set(error, ERROR_USAGE,
                         "a recording needs a file, and cannot go to standard output; name one "
                         "with -o");
    if (is_null_device(path)) {
        destination->is_discarded = true;
        destination->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW);
        return destination->fd >= 0 || fail_to_create(path, errno, error);
    }
    if (!check_names(path, error))
        return false;
    /* Its mode is 0600, as a recording holds stack memory. */
    AUTO_FREE char *temporary_path = path_beside(path, ".tracer-XXXXXX");
    destination->fd = mkostemp(temporary_path, O_CLOEXEC);
    if (destination->fd < 0)
        return fail_to_create(path, errno, error);
    destination->temporary_path = xstrdup(temporary_path);
    return true;
}

void destination_close(struct destination *destination)
{
    if (destination->temporary_path)
        unlink(destination->temporary_path);
    free(destination->temporary_path);
    if (destination->fd >= 0)
        close(destination->fd);
    *destination = (struct destination){.fd = -1};
}

bool destination_commit(struct destination *destination, struct error *error)
{
    if (!destination->temporary_path)
        return true;
    const char *path = destination->path;
    AUTO_FREE char *old_path = xasprintf("%s.old", path);
    if (is_worth_keeping(path) && rename(path, old_path) != 0)
        return error_set_errno(error, errno, "cannot rename it to %s", old_path);
    if (rename(destination->temporary_path, path) != 0)
        return error_set_errno(error, errno, "cannot give the recording that name");
    free(destination->temporary_path);
    destination->temporary_path = NULL;
    return true;
}

bool destination_explain_failure(const struct destination *destination, struct error *error)
{
    if (error->kind == ERROR_FORMAT)
        return false;
    error_prefix(error, "%s", destination->path);
    return error_advise(error, "make room there, or " CHOOSE_ANOTHER);
}

bool destination_explain_stop(const struct destination *destination, struct error *error)
{
    destination_explain_failure(destination, error);
    error_prefix(error, "recording stopped");
    return destination->temporary_path ? false
                                       : error_advise(error, "what it holds can still be reported");
}
