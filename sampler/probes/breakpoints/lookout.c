#include "sampler/probes/breakpoints/lookout.h"

#include "sampler/target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const size_t RING_SIZE = 32 * KIB;

struct lookout_post {
    struct lookout *lookout;
    const struct ring *ring;
    pthread_t thread;
    sem_t is_ready;
};

/* Since Linux 6.12, a task with a shorter slice than the running one's preempts it on waking. */
void ask_for_prompt_turns(void)
{
    enum {
        SLICE_NS = 100000 /* the shortest that the kernel gives */
    };
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {.size = sizeof attr,
              .policy = SCHED_OTHER,
              .nice = getpriority(PRIO_PROCESS, 0),
              .runtime = SLICE_NS};
    if (sched_getscheduler(0) == SCHED_OTHER)
        syscall(SYS_sched_setattr, 0, &attr, 0);
}

bool lookout_open(struct lookout *lookout, const struct event_support *support, struct error *error)
{
    *lookout = (struct lookout){
        .counters = {.support = support, .events = &lookout->events, .rings = &lookout->rings},
        .stop_fd = eventfd(0, EFD_CLOEXEC)};
    pthread_mutex_init(&lookout->lock, NULL);
    const struct ring_plan plan = {
        .owner = idle_event_attr(), .data_size = ring_size_for(RING_SIZE), .wakes_at_once = true};
    const int failure =
        lookout->stop_fd < 0 ? errno : ring_set_try(&lookout->rings, support->pmus, &plan);
    if (failure)
        return ring_explain_failure(
            failure, plan.data_size,
            support->pmus->kernel->raise_limit(support->pmus->kernel, RLIMIT_MEMLOCK), error);
    if (!sampling_add_tracker(support, &lookout->events, error))
        return false;
    lookout->events.items[0].attr.build_id = false; /* it would take the place of the inode */
    return true;
}

static void pass_records(struct lookout *lookout)
{
    pthread_mutex_lock(&lookout->lock);
    lookout->records.count = 0;
    ring_set_drain(&lookout->rings, &lookout->records);
    armer_observe(lookout->armer, &lookout->events.items[0].attr, buffer_bytes(&lookout->records));
    pthread_mutex_unlock(&lookout->lock);
}

static void *keep_watch(void *argument)
{
    struct lookout_post *post = argument;
    struct kernel *kernel = post->lookout->rings.kernel;
    uint32_t cpu = post->ring->cpu;
    kernel->set_affinity(kernel, TID_SELF, &(u32_vec){&cpu, 1, 1});
    ask_for_prompt_turns();
    /* A thread's first allocations are slow. */
    u32_vec threads = process_list_threads(kernel, getpid());
    vec_free(&threads);
    sem_post(&post->is_ready);
    struct pollfd fds[] = {{.fd = post->lookout->stop_fd, .events = POLLIN},
                           {.fd = post->ring->fd, .events = POLLIN}};
    while (!fds[0].revents)
        if (kernel->poll(kernel, fds, ARRAY_COUNT(fds), -1) > 0)
            pass_records(post->lookout);
    return NULL;
}

/* In a process with threads, the kernel takes milliseconds to enlarge the table of descriptors. */
static void reserve_descriptors(const struct lookout *lookout)
{
    enum {
        FOR_EACH_CPU = 128
    };
    int wanted = lookout->stop_fd + FOR_EACH_CPU * (int)(lookout->rings.rings.count + 2), fd;
    while ((fd = fcntl(lookout->stop_fd, F_DUPFD_CLOEXEC, wanted)) < 0 && wanted)
        wanted /= 2;
    if (fd >= 0)
        close(fd);
}

static bool add_post(struct lookout *lookout, const struct ring *ring, struct error *error)
{
    struct lookout_post *post = xmalloc(sizeof *post);
    *post = (struct lookout_post){.lookout = lookout, .ring = ring};
    sem_init(&post->is_ready, 0, 0);
    const int failure = pthread_create(&post->thread, NULL, keep_watch, post);
    if (failure) {
        free(post);
        return error_set_errno(error, failure, "cannot start a thread to set breakpoints");
    }
    vec_push(&lookout->posts, post);
    return true;
}

bool lookout_start(struct lookout *lookout, struct armer *armer, struct error *error)
{
    enum {
        FEW_CPUS = 16
    };
    lookout->armer = armer;
    reserve_descriptors(lookout);
    /* On a busy CPU, a thread that has just run must wait its turn, so it has stand-ins. */
    const size_t count = lookout->rings.rings.count, for_each = count <= FEW_CPUS ? 3 : 1;
    for (size_t i = 0; i < count * for_each; i++)
        if (!add_post(lookout, &lookout->rings.rings.items[i % count], error))
            return false;
    vec_foreach (post, &lookout->posts)
        while (sem_wait(&(*post)->is_ready) != 0)
            continue;
    return true;
}

uint64_t lookout_close(struct lookout *lookout)
{
    if (!lookout->counters.support)
        return 0;
    if (lookout->posts.count)
        eventfd_write(lookout->stop_fd, 1);
    vec_foreach (post, &lookout->posts) {
        pthread_join((*post)->thread, NULL);
        sem_destroy(&(*post)->is_ready);
        free(*post);
    }
    /* The processes that came and went unseen are still to be counted. */
    if (lookout->posts.count)
        pass_records(lookout);
    const uint64_t lost = counter_set_read_lost(&lookout->counters);
    vec_free(&lookout->posts);
    counter_set_close(&lookout->counters);
    event_list_free(&lookout->events);
    ring_set_close(&lookout->rings);
    buffer_free(&lookout->records);
    if (lookout->stop_fd >= 0)
        close(lookout->stop_fd);
    pthread_mutex_destroy(&lookout->lock);
    *lookout = (struct lookout){0};
    return lost;
}
