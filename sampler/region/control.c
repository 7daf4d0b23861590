#include "sampler/region/control.h"

#include "core/base/file.h"
#include "core/base/text.h"
#include "sampler/kernel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    NS_PER_MS = 1000000,
    LONGEST_COMMAND = 256,
};

static const struct {
    const char *word;
    enum control_command command;
} commands[] = {
    {"enable", CONTROL_RESUME}, {"disable", CONTROL_PAUSE}, {"snapshot", CONTROL_SNAPSHOT},
    {"stop", CONTROL_STOP},     {"ping", CONTROL_PING},     {"evlist", CONTROL_PING},
};

/* For reading and writing, so that neither end waits for the other or sees it close. */
static bool open_fifo(const char *path, int *fd, struct error *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
        return error_set(error, ERROR_USAGE, "%s is not a FIFO; make one with mkfifo", path);
    *fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (*fd >= 0)
        return true;
    error_set_errno(error, errno, "cannot open %s", path);
    return error->errno_value == ENOENT ? error_advise(error, "make it with mkfifo") : false;
}

static bool adopt(const char *text, bool is_written, int *fd, struct error *error)
{
    uint64_t number;
    if (!text_to_u64(text, &number) || number > INT_MAX)
        return error_set(error, ERROR_USAGE, "'%s' is not the number of a descriptor", text);
    const int flags = fcntl((int)number, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == (is_written ? O_RDONLY : O_WRONLY))
        return error_set(error, ERROR_USAGE,
                         "descriptor %s is not open for %s; in a shell, add %s<>FIFO", text,
                         is_written ? "writing" : "reading", text);
    *fd = (int)number;
    return true;
}

static bool hears_itself(const struct control *control)
{
    struct stat in, out;
    return fstat(control->fd, &in) == 0 && fstat(control->ack_fd, &out) == 0 &&
           S_ISFIFO(in.st_mode) && in.st_dev == out.st_dev && in.st_ino == out.st_ino;
}

static bool open_channel(struct control *control, const char *channel, struct error *error)
{
    AUTO_FREE char *copy = xstrdup(channel);
    char *second = copy;
    const char *kind = strsep(&second, ":");
    const char *first = strsep(&second, ",");
    control->owns_descriptors = text_equal(kind, "fifo");
    if (!first || !*first || (!control->owns_descriptors && !text_equal(kind, "fd")))
        return error_set(error, ERROR_USAGE, "'%s' is not fifo:PATH[,ACK-PATH] or fd:N[,ACK-N]",
                         channel);
    const bool has_ack = second && *second;
    const bool is_open = control->owns_descriptors
                             ? open_fifo(first, &control->fd, error) &&
                                   (!has_ack || open_fifo(second, &control->ack_fd, error))
                             : adopt(first, false, &control->fd, error) &&
                                   (!has_ack || adopt(second, true, &control->ack_fd, error));
    return is_open && (!hears_itself(control) ||
                       error_set(error, ERROR_USAGE, "the answers need a FIFO of their own"));
}

bool control_open(struct control *control, const struct control_options *options,
                  struct notices *notices, struct error *error)
{
    *control = NO_CONTROL;
    control->options = options;
    control->notices = notices;
    return !options->channel || open_channel(control, options->channel, error) ||
           error_prefix(error, "--control");
}

void control_close(struct control *control)
{
    if (control->owns_descriptors) {
        close_indirect(&control->fd);
        close_indirect(&control->ack_fd);
    }
    buffer_free(&control->unread);
    *control = NO_CONTROL;
}

void control_start(struct control *control)
{
    control->start_ns = monotonic_ns();
    control->switches_made = 0;
}

static uint64_t time_to_switch_ns(const struct control *control)
{
    const u64_vec *times = &control->options->switch_times_ns;
    if (control->switches_made == times->count)
        return UINT64_MAX;
    const uint64_t due_ns = times->items[control->switches_made];
    const uint64_t passed_ns = monotonic_ns() - control->start_ns;
    return due_ns - MIN_OF(due_ns, passed_ns);
}

uint64_t control_idle_ms(const struct control *control)
{
    const uint64_t left_ns = time_to_switch_ns(control);
    return left_ns / NS_PER_MS + (left_ns % NS_PER_MS != 0);
}

/* A descriptor that the user gave is shared, so it cannot be made not to block. */
static bool is_ready(int fd, short event)
{
    return fd >= 0 && poll(&(struct pollfd){.fd = fd, .events = event}, 1, 0) > 0;
}

void control_receive(struct control *control)
{
    if (!is_ready(control->fd, POLLIN))
        return;
    char text[PIPE_BUF];
    const ssize_t size = read(control->fd, text, sizeof text);
    if (size > 0)
        buffer_append(&control->unread, text, (size_t)size);
    else if (!control->owns_descriptors && (size == 0 || (errno != EAGAIN && errno != EINTR)))
        control->fd = -1;
}

/* perf sends the terminating zero too, and its clients read all five bytes. */
static void acknowledge(struct control *control)
{
    static const char ack[] = "ack\n";
    if (control->owes_ack && is_ready(control->ack_fd, POLLOUT) &&
        write(control->ack_fd, ack, sizeof ack) < 0)
        notices_add(control->notices, "--control: cannot answer: %s", strerror(errno));
    control->owes_ack = false;
}

static enum control_command command_named(const char *line)
{
    const size_t length = strcspn(line, TEXT_BLANKS);
    for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
        if (strlen(commands[i].word) == length && strncasecmp(line, commands[i].word, length) == 0)
            return commands[i].command;
    return CONTROL_NONE;
}

/* A line or a zero ends a command, but as in perf, a whole one needs neither. NULL if none is. */
static char *take_line(byte_buffer *unread)
{
    const char *text = buffer_text(unread);
    const size_t length = strcspn(text, "\n");
    const size_t blanks = strspn(text, " \t\r");
    if (length == unread->count && length < LONGEST_COMMAND && !command_named(text + blanks))
        return NULL;
    char *line = xstrndup(text + blanks, length - blanks);
    const size_t taken = MIN_OF(length + 1, unread->count);
    unread->count -= taken;
    memmove(unread->items, unread->items + taken, unread->count);
    return line;
}

static enum control_command interpret(struct control *control, const char *line)
{
    const enum control_command command = command_named(line);
    const char *rest = line + strcspn(line, TEXT_BLANKS);
    if (*line && !command)
        notices_add(control->notices,
                    "--control: '%.40s' is not enable, disable, snapshot, stop or ping", line);
    else if (rest[strspn(rest, TEXT_BLANKS)] && command <= CONTROL_PAUSE)
        notices_add(control->notices, "--control: '%.40s' applies to all events", line);
    control->owes_ack = command != CONTROL_NONE;
    return command;
}

enum control_command control_next(struct control *control)
{
    acknowledge(control);
    if (time_to_switch_ns(control) == 0)
        return control->switches_made++ % 2 ? CONTROL_PAUSE : CONTROL_RESUME;
    while (control->unread.count) {
        AUTO_FREE char *line = take_line(&control->unread);
        if (!line)
            break;
        const enum control_command command = interpret(control, line);
        if (command)
            return command;
    }
    return CONTROL_NONE;
}
