#include "sampler/probes/tracefs.h"

#include "core/base/file.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define GROUP_PREFIX "tracer_"

static const char *const usual_roots[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};

/* A PID means something only in its namespace, and only together with the time of its start. */
static uint64_t pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

/* The group of that process if it were a tracer, which the caller frees. NULL if it has ended. */
static char *group_of(struct kernel *kernel, uint64_t pid)
{
    enum {
        FIELDS_FROM_NAME_TO_START = 20
    };
    AUTO_FREE char *stat = kernel_read_text(kernel, "/proc/%" PRIu64 "/stat", pid);
    const char *field = stat ? strrchr(stat, ')') : NULL;
    if (!field || text_starts_with(field, ") Z"))
        return NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    return xasprintf(GROUP_PREFIX "%" PRIu64 "_%llu_%" PRIu64, pid,
                     field ? strtoull(field, NULL, 10) : 0, pid_namespace());
}

/* "GROUP/EVENT" from a line such as "p:GROUP/EVENT PATH:OFFSET", which the caller frees. */
static char *event_of_line(const char *line)
{
    const char *name = text_starts_with(line, "p:") ? line + 2 : "";
    return xstrndup(name, strcspn(name, " \n"));
}

bool uprobe_is_abandoned(struct kernel *kernel, const char *line)
{
    AUTO_FREE char *group = event_of_line(line);
    group[strcspn(group, "/")] = '\0';
    if (!text_starts_with(group, GROUP_PREFIX))
        return false;
    AUTO_FREE char *numbers = xstrdup(group + strlen(GROUP_PREFIX));
    uint64_t pid_start_namespace[3];
    char *rest = numbers;
    for (size_t i = 0; i < ARRAY_COUNT(pid_start_namespace); i++)
        if (!rest || !text_to_u64(strsep(&rest, "_"), &pid_start_namespace[i]))
            return false;
    if (rest || pid_start_namespace[2] != pid_namespace())
        return false;
    AUTO_FREE char *present = group_of(kernel, pid_start_namespace[0]);
    return !text_equal(present, group);
}

/* Zero or an errno. */
static int send_command(const struct tracefs *tracefs, const char *command)
{
    AUTO_FREE char *path = xasprintf("%s/uprobe_events", tracefs->root);
    const int result = tracefs->kernel->append_file(tracefs->kernel, path, command);
    return result < 0 ? -result : 0;
}

/* The kernel may still be letting go of an event that has just been closed. */
static void remove_event(const struct tracefs *tracefs, const char *name, unsigned attempts)
{
    enum {
        PAUSE_US = 10000
    };
    AUTO_FREE char *command = xasprintf("-:%s\n", name);
    while (send_command(tracefs, command) == EBUSY && --attempts)
        usleep(PAUSE_US);
}

static void remove_events(const struct tracefs *tracefs, bool own)
{
    enum {
        ATTEMPTS = 100
    };
    AUTO_FREE char *list = kernel_read_text(tracefs->kernel, "%s/uprobe_events", tracefs->root);
    AUTO_FREE char *own_start = xasprintf("p:%s/", tracefs->group);
    AUTO_FREE char *last = NULL;
    for (char *rest = list; rest;) {
        const char *line = strsep(&rest, "\n");
        char *name = event_of_line(line);
        if (!text_equal(name, last) &&
            (own ? text_starts_with(line, own_start) : uprobe_is_abandoned(tracefs->kernel, line)))
            remove_event(tracefs, name, own ? ATTEMPTS : 1);
        free(last);
        last = name;
    }
}

/* A mount that is attached nowhere, and so leaves no trace. Zero or an errno. */
static int mount_privately(struct tracefs *tracefs)
{
    AUTO_CLOSE const int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return errno;
    tracefs->mount_fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
    if (tracefs->mount_fd < 0)
        return errno;
    tracefs->is_private_mount = true;
    tracefs->root = xasprintf("/proc/self/fd/%d", tracefs->mount_fd);
    return 0;
}

static void release(struct tracefs *tracefs)
{
    if (tracefs->is_private_mount)
        close(tracefs->mount_fd);
    free(tracefs->root);
    free(tracefs->group);
    tracefs->root = tracefs->group = NULL;
    tracefs->is_private_mount = false;
}

static bool explain_absence(int errno_value, struct error *error)
{
    if (errno_value == ENOENT || errno_value == ENODEV)
        return error_set(error, ERROR_SYSTEM,
                         "probes need a kernel with CONFIG_UPROBE_EVENTS, which this one lacks; "
                         "--trace=emulated counts calls without");
    if (geteuid() != 0)
        return error_set(error, ERROR_SYSTEM,
                         "probes need root, or else CAP_PERFMON and write access to "
                         "%s/uprobe_events; run tracer with sudo",
                         usual_roots[0]);
    error_set_errno(error, errno_value, "probes need to write to %s/uprobe_events", usual_roots[0]);
    return error_advise(error, "mount tracefs there, or give the container CAP_SYS_ADMIN");
}

static bool find_root(struct tracefs *tracefs, struct kernel *kernel, struct error *error)
{
    *tracefs = (struct tracefs){.kernel = kernel};
    bool is_denied = false;
    for (size_t i = 0; i < ARRAY_COUNT(usual_roots); i++) {
        tracefs->root = xstrdup(usual_roots[i]);
        const int refusal = send_command(tracefs, "");
        if (!refusal)
            return true;
        is_denied |= refusal == EACCES;
        release(tracefs);
    }
    const int failure = mount_privately(tracefs) ?: send_command(tracefs, "");
    if (failure)
        release(tracefs);
    return !failure || explain_absence(is_denied ? EACCES : failure, error);
}

/* Zero or an errno. */
static int try_to_read(const struct tracefs *tracefs)
{
    AUTO_FREE char *path = xasprintf("%s/events/header_page", tracefs->root);
    AUTO_BUFFER byte_buffer start = {0};
    return -tracefs->kernel->read_file(tracefs->kernel, path, 1, &start);
}

int tracefs_open_to_read(struct tracefs *tracefs, struct kernel *kernel)
{
    *tracefs = (struct tracefs){.kernel = kernel};
    for (size_t i = 0; i < ARRAY_COUNT(usual_roots); i++) {
        tracefs->root = xstrdup(usual_roots[i]);
        if (!try_to_read(tracefs))
            return 0;
        release(tracefs);
    }
    const int failure =
        kernel == running_kernel() ? mount_privately(tracefs) ?: try_to_read(tracefs) : ENOENT;
    if (failure)
        release(tracefs);
    return failure;
}

bool probes_are_available(struct kernel *kernel, struct error *why_not)
{
    struct tracefs tracefs;
    const bool found = find_root(&tracefs, kernel, why_not);
    release(&tracefs);
    return found;
}

bool tracefs_open(struct tracefs *tracefs, struct kernel *kernel, struct error *error)
{
    if (!find_root(tracefs, kernel, error))
        return false;
    tracefs->group = group_of(kernel, (uint64_t)getpid()) ?: xasprintf(GROUP_PREFIX "%d", getpid());
    remove_events(tracefs, false);
    return true;
}

void tracefs_close(struct tracefs *tracefs)
{
    if (tracefs->group)
        remove_events(tracefs, true);
    release(tracefs);
}

bool tracefs_define(struct tracefs *tracefs, const struct uprobe *uprobe, struct error *error)
{
    /* The kernel splits a definition at blanks, and ends it at '#'. */
    const bool is_awkward = strpbrk(uprobe->path, " \t\n\v\f\r#");
    AUTO_CLOSE const int fd = is_awkward ? file_open_regular(uprobe->path, error) : -1;
    if (is_awkward && fd < 0)
        return false;
    AUTO_BUFFER byte_buffer command = {0};
    buffer_printf(&command, "p:%s/%s ", tracefs->group, uprobe->event);
    if (is_awkward)
        buffer_printf(&command, "/proc/self/fd/%d", fd);
    else
        buffer_append_text(&command, uprobe->path);
    buffer_printf(&command, ":0x%" PRIx64, uprobe->file_offset);
    if (uprobe->semaphore_file_offset)
        buffer_printf(&command, "(0x%" PRIx64 ")", uprobe->semaphore_file_offset);
    buffer_printf(&command, " %s\n", uprobe->fields);
    const int failure = send_command(tracefs, buffer_text(&command));
    if (!failure)
        return true;
    error_set_errno(error, failure, "the kernel refuses a probe at offset 0x%" PRIx64 " of %s",
                    uprobe->file_offset, uprobe->path);
    return failure == EINVAL ? error_advise(error, "probes take Linux 5.4 or later") : false;
}

bool tracefs_event_id(const struct tracefs *tracefs, const char *event, uint64_t *id,
                      struct error *error)
{
    AUTO_FREE char *text = kernel_read_text(tracefs->kernel, "%s/events/%s/%s/id", tracefs->root,
                                            tracefs->group, event);
    return (text && text_to_u64(text, id)) ||
           error_set(error, ERROR_SYSTEM, "cannot read events/%s/%s/id in tracefs; run as root",
                     tracefs->group, event);
}
