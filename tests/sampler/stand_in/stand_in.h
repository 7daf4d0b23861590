/*
 * A kernel for machines that the tests do not have. It has their sysfs, refuses what their drivers
 * refuse, and fills real ring buffers. Time passes only when the recorder waits: each wait runs one
 * step of the test's script, which says what the CPUs did meanwhile.
 */
#pragma once

#include "formats/perf/auxtrace.h"
#include "sampler/kernel.h"
#include "tests/sampler/stand_in/filters.h"
#include "tests/sampler/stand_in/output.h"

#include <pthread.h>

#define PMU_FOLDER "/sys/bus/event_source/devices"
#define UPROBE_EVENTS "/sys/kernel/tracing/uprobe_events"
#define LINUX(major, minor) ((major)*100U + (minor))

enum {
    STAND_IN_CPUS = 4,
    STAND_IN_MAX_CPUS = 64,
    STAND_IN_PID = 4242, /* a process that runs from the start, with two threads */
    STAND_IN_UID = 1000,
    STAND_IN_COUNTERS = 4, /* of each core PMU */
    STAND_IN_BRANCH_DEPTH = 16,
    STAND_IN_UPROBE_ID = 1500,
    FIRST_EVENT_FD = 1 << 20, /* above any real descriptor */

    TYPE_ATOM = 10,
    TYPE_ARM_LITTLE = 8,
    TYPE_ARM_BIG = 9,
    TYPE_TRACE = 11,
};

enum machine_model {
    MACHINE_WITHOUT_PMU, /* a virtual machine */
    MACHINE_INTEL,
    MACHINE_INTEL_HYBRID, /* CPUs 0-1 and 2-3 */
    MACHINE_AMD_BRS,
    MACHINE_AMD_LBR_V2,
    MACHINE_ARM_BIG_LITTLE, /* CPUs 0-1 and 2-3 */
};

enum branch_hardware {
    BRANCHES_NONE,
    BRANCHES_INTEL_LBR,
    BRANCHES_AMD_BRS,
    BRANCHES_AMD_LBR_V2,
    BRANCHES_ARM_BRBE,
};

enum trace_hardware {
    HARDWARE_NONE,
    HARDWARE_PT_BROADWELL, /* no MTC, no choice of periods, no filters */
    HARDWARE_PT_SKYLAKE,
    HARDWARE_ETM_WITH_ETR,
    HARDWARE_ETE_WITH_TRBE, /* under a kernel at EL2 */
    HARDWARE_ETM_WITHOUT_SINK,
};

/* Closed events are kept, so that tests can look at them afterwards. */
struct stand_in_event {
    struct perf_event_attr attr;
    struct perf_attr_tail attr_tail;
    int32_t tid;
    int32_t cpu;
    uint64_t id;
    struct stand_in_event *leader; /* itself, unless it is a member of a group */
    struct stand_in_event *output; /* the owner of its buffer, or NULL */
    struct stand_in_buffer buffer;
    const char *filter;
    struct stand_in_filters filters;
    uint64_t lost;
    uint32_t stack_depth; /* in bytes, or zero for 64; these four are for tests to set */
    uint64_t count;
    uint64_t enabled_ns;
    uint64_t running_ns;
    bool is_open;
    bool is_enabled;
    bool was_enabled;
    bool has_started_trace;
    int32_t running_tid; /* whose trace the hardware holds, */
    struct bytes held;   /* until the event stops */
};

struct stand_in_file {
    const char *path;
    const char *text; /* NULL once removed */
};

struct stand_in_core_pmu {
    uint32_t type;
    uint64_t cpu_mask;
};

struct stand_in {
    struct kernel kernel;

    /* For tests to set before recording. */
    unsigned version;
    bool is_root;
    int seccomp_errno;
    uint64_t memlock_limit;
    size_t locked_by_others; /* of the user's allowance */
    size_t descriptor_limit;
    unsigned max_precision;
    bool has_unstable_clock;
    uint8_t trace_ids[STAND_IN_MAX_CPUS]; /* announced unless zero, as by Linux 6.12 */
    bool is_traced_by_others;             /* on all CPUs */
    uint64_t cpus_without_sink;           /* a mask */
    const char *affinity;                 /* a list: the recorder's, and so a launched program's */
    uint64_t cpus_outside_cpuset;         /* a mask of those on which the recorder may not run */
    bool cannot_count_branches;
    bool has_overlayfs; /* as the root of all files */
    enum branch_hardware branches;
    bool (*script)(struct stand_in *machine, unsigned step); /* false ends the recording */
    void (*on_open)(struct stand_in *machine, const struct stand_in_event *event);

    int32_t cpu_count;
    enum trace_hardware trace;
    struct stand_in_sink sink;
    VEC(struct stand_in_core_pmu) cores;
    VEC(struct stand_in_event *) events;
    VEC(struct stand_in_mapping) mappings; /* by address */
    size_t locked;
    uint64_t time;
    unsigned steps;
    bool has_ended;
    const char *uprobe; /* "GROUP/NAME PATH:OFFSET" while one is defined */

    pthread_mutex_t files_lock;
    VEC(struct stand_in_file) files;
    struct string_pool strings;
};

/* Linux 6.1, for an ordinary user at paranoid level 2. It lives until the test ends. */
struct stand_in *stand_in_create(enum machine_model model);
void stand_in_add_trace_hardware(struct stand_in *machine, enum trace_hardware hardware);
/* Gives a machine with one kind of core, and no trace hardware yet, STAND_IN_MAX_CPUS CPUs. */
void stand_in_enlarge(struct stand_in *machine);
void stand_in_add_thread(struct stand_in *machine, int32_t tid, const char *name);

/* Creates, replaces or, with NULL, removes a file. */
void stand_in_set_file(struct stand_in *machine, const char *path, const char *text);
void stand_in_set_setting(struct stand_in *machine, const char *name, int value);

/* The TSC runs at twice the speed of the records' clock, from another origin. */
extern const struct tsc_conversion STAND_IN_CONVERSION;

/* The CPUs, as a mask, on which an event with this type and config was ever enabled. */
uint64_t stand_in_cpus_of(const struct stand_in *machine, uint32_t type, uint64_t config);

/* The first event of this type that was ever enabled; fails the test if there is none. */
const struct stand_in_event *stand_in_event_of_type(const struct stand_in *machine, uint32_t type);
