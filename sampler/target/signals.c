#include "sampler/target/signals.h"

#include <errno.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* SIGCHLD only ends a wait. Blocking the last two turns them into failed writes. */
static const int watched[] = {SIGINT,  SIGQUIT, SIGTERM, SIGHUP,  SIGUSR1,
                              SIGUSR2, SIGALRM, SIGCHLD, SIGPIPE, SIGXFSZ};

static sigset_t watched_set(void)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_COUNT(watched); i++)
        sigaddset(&set, watched[i]);
    return set;
}

bool signal_watch_open(struct signal_watch *watch, struct error *error)
{
    const sigset_t set = watched_set();
    watch->fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (watch->fd < 0)
        return error_set_errno(error, errno, "cannot watch for signals");
    pthread_sigmask(SIG_BLOCK, &set, &watch->original_mask);
    /* If it stayed ignored, the kernel would discard the program's exit status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &watch->original_child_action);
    return true;
}

void signal_watch_close(struct signal_watch *watch)
{
    if (watch->fd < 0)
        return;
    for (struct stop_signal late; signal_watch_next(watch, &late);)
        continue;
    signal_watch_restore(watch);
    close(watch->fd);
    watch->fd = -1;
}

void signal_watch_restore(const struct signal_watch *watch)
{
    sigaction(SIGCHLD, &watch->original_child_action, NULL);
    pthread_sigmask(SIG_SETMASK, &watch->original_mask, NULL);
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

bool signal_watch_next(const struct signal_watch *watch, struct stop_signal *stop)
{
    for (struct signalfd_siginfo info; read(watch->fd, &info, sizeof info) == sizeof info;) {
        const int number = (int)info.ssi_signo;
        if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ)
            continue;
        /* A terminal that hangs up tells only the leader of its session. */
        const bool is_for_leader = number == SIGHUP && getsid(0) == getpid();
        *stop = (struct stop_signal){
            .number = number,
            .sender_pid = (int32_t)info.ssi_pid,
            .reached_whole_job = info.ssi_code == SI_KERNEL && !is_for_leader,
            .is_ignored = number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM ||
                          (number == SIGHUP && is_ignored(number)),
        };
        return true;
    }
    return false;
}

bool signal_watch_asks_to_stop(const struct signal_watch *watch)
{
    for (struct stop_signal stop; signal_watch_next(watch, &stop);)
        if (!stop.is_ignored)
            return true;
    return false;
}

int extra_signal_open(const struct signal_watch *watch, int number, struct error *error)
{
    sigset_t set = watched_set();
    sigdelset(&set, number);
    signalfd(watch->fd, &set, 0);
    sigemptyset(&set);
    sigaddset(&set, number);
    const int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        error_store_errno(error, errno, "cannot watch for signals");
    return fd;
}

void extra_signal_close(int fd)
{
    if (fd < 0)
        return;
    extra_signal_take(fd);
    close(fd);
}

bool extra_signal_take(int fd)
{
    bool has_come = false;
    for (struct signalfd_siginfo info; read(fd, &info, sizeof info) == sizeof info;)
        has_come = true;
    return has_come;
}
