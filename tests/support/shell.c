#include "tests/support/shell.h"

#include "core/base/file.h"
#include "core/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static VEC(void *) kept;
static const char *scratch;
static pid_t scratch_owner;

void *test_keep(void *allocation)
{
    vec_push(&kept, allocation);
    return allocation;
}

const char *test_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = test_keep(xvasprintf(format, arguments));
    va_end(arguments);
    return text;
}

const char *project_path(const char *relative)
{
    return test_printf("%s/%s", PROJECT_DIR, relative);
}

const char *build_path(const char *relative)
{
    return test_printf("%s/%s", BUILD_DIR, relative);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_scratch(void)
{
    if (getpid() == scratch_owner && !getenv("TRACER_TEST_KEEP"))
        nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

/* Also for the tests that call the library, and never enter a scratch folder. */
__attribute__((constructor)) static void spare_the_users_cache(void)
{
    setenv("TRACER_NO_CACHE", "1", 1);
}

const char *scratch_dir(void)
{
    if (scratch)
        return scratch;
    const char *parent = getenv("TMPDIR");
    scratch = mkdtemp(test_keep(xasprintf("%s/tracer-test-XXXXXX", parent ? parent : "/tmp")));
    cr_assert(scratch && chmod(scratch, 0777) == 0 && chdir(scratch) == 0, "no scratch folder");
    scratch_owner = getpid();
    atexit(remove_scratch);
    setenv("PATH", test_printf("%s:%s", BUILD_DIR, getenv("PATH")), 1);
    /* perf keeps a cache under HOME; the rest would change what commands print or fetch. */
    setenv("PERF_BUILDID_DIR", test_printf("%s/.debug-cache", scratch), 1);
    const char *const unwanted[] = {"COLUMNS", "DEBUGINFOD_URLS", "MAKEFLAGS", "MAKELEVEL",
                                    "BXFI_MAP"};
    for (size_t i = 0; i < ARRAY_COUNT(unwanted); i++)
        unsetenv(unwanted[i]);
    return scratch;
}

static const char *take_output(const char *path)
{
    AUTO_BUFFER byte_buffer contents = {0};
    struct error error;
    cr_assert(file_read(path, &contents, &error), "%s", error.message);
    unlink(path);
    return test_keep(xstrdup(buffer_text(&contents)));
}

static void redirect(int fd, const char *path, int flags)
{
    const int opened = open(path, flags, 0666);
    dup2(opened, fd);
    close(opened);
}

/* bash runs the trap in substitutions and subshells too, where `set -e` would end only those. */
static const char *noting_failures(const char *command, const char *path)
{
    return test_printf(
        "set -E; trap '[ ! -e \"%1$s\" ] || echo \"$BASH_COMMAND\" >>\"%1$s\"' ERR; %2$s", path,
        command);
}

static struct outcome run(const char *command)
{
    /* Each has its own file, since what an earlier one left in the background may still fail. */
    static unsigned count;
    const char *failures_path = test_printf("%s.failures-%u", scratch_dir(), count++);
    close(creat(failures_path, 0600));
    const char *script = noting_failures(command, failures_path);
    const char *out_path = test_printf("%s/.stdout", scratch_dir());
    const char *err_path = test_printf("%s/.stderr", scratch_dir());
    const pid_t child = fork();
    cr_assert(child >= 0);
    if (child == 0) {
        redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
        redirect(STDOUT_FILENO, out_path, O_WRONLY | O_CREAT | O_TRUNC);
        redirect(STDERR_FILENO, err_path, O_WRONLY | O_CREAT | O_TRUNC);
        for (int number = 1; number < NSIG; number++)
            signal(number, SIG_DFL);
        execlp("timeout", "timeout", "-k", "5", "120", "bash", "-o", "pipefail", "-c", script,
               NULL);
        _exit(127);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    const struct outcome outcome = {
        .status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
        .out = take_output(out_path),
        .err = take_output(err_path),
    };
    const char *failures = take_output(failures_path);
    cr_assert(outcome.status != 0 || !*failures,
              "nothing checks the failure of:\n%sin: %s\n%.4000s", failures, command, outcome.err);
    /* A sanitizer's exit status could pass for an expected failure. */
    assert_unsaid(outcome.err, "Sanitizer");
    assert_unsaid(outcome.err, "runtime error:");
    return outcome;
}

struct outcome shell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = test_keep(xvasprintf(format, arguments));
    va_end(arguments);
    return run(command);
}

struct outcome shell_ok(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *command = test_keep(xvasprintf(format, arguments));
    va_end(arguments);
    const struct outcome outcome = run(command);
    cr_assert_eq(outcome.status, 0, "status %d from: %s\n%.4000s", outcome.status, command,
                 outcome.err);
    return outcome;
}

void assert_same_output(const char *first, const char *second)
{
    const char *one = shell_ok("%s", first).out, *other = shell_ok("%s", second).out;
    cr_assert(*one, "no output from: %s", first);
    size_t line_start = 0;
    for (size_t i = 0; one[i] && one[i] == other[i]; i++)
        if (one[i] == '\n')
            line_start = i + 1;
    cr_assert(text_equal(one, other), "from byte %zu on, '%s' prints:\n%.1000s\nbut '%s':\n%.1000s",
              line_start, first, one + line_start, second, other + line_start);
}

void build_program(const char *source, const char *output, const char *flags)
{
    shell_ok("%s -D_GNU_SOURCE -O2 -g -pthread '%s/%s' -o '%s' %s",
             text_ends_with(source, ".cc") ? "g++" : "gcc", project_path("tests/programs"), source,
             output, flags);
}

/* Appends a line to the file that the variable names, if it is set. */
static void append_to_log(const char *variable, const char *line)
{
    const char *path = getenv(variable);
    if (!path)
        return;
    AUTO_CLOSE const int log = open(path, O_WRONLY | O_CREAT | O_APPEND, 0666);
    cr_assert(dprintf(log, "%s\n", line) > 0, "cannot write %s", path);
}

static const char *test_name(void)
{
    return test_printf("%s/%s", criterion_current_test->category, criterion_current_test->name);
}

void note_skip(const char *reason)
{
    fprintf(stderr, "[SKIP] %s: %s\n", test_name(), reason);
    append_to_log("TRACER_TEST_SKIP_LOG", test_printf("%s: %s", test_name(), reason));
}

void skip_test(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *reason = test_keep(xvasprintf(format, arguments));
    va_end(arguments);
    note_skip(reason);
    cr_skip_test("%s", reason);
}

void require_tool(const char *name)
{
    if (shell("command -v '%s'", name).status != 0)
        skip_test("%s is not installed", name);
    /* So that the tests which use a tool can be run again with another version of it. */
    append_to_log("TRACER_TEST_TOOL_LOG", test_printf("%s %s", name, test_name()));
}

void require_file(const char *path, const char *provided_by)
{
    if (access(path, R_OK) != 0)
        skip_test("%s is missing; it comes from %s", path, provided_by);
}

bool can_open_event(struct perf_event_attr attr)
{
    attr.size = sizeof attr;
    attr.disabled = 1;
    AUTO_CLOSE const int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    return fd >= 0;
}

static bool can_open_clock(bool include_kernel)
{
    return can_open_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                                   .exclude_kernel = !include_kernel});
}

void require_perf_events(void)
{
    if (!can_open_clock(false))
        skip_test("perf_event_open is not permitted here (perf_event_paranoid or seccomp)");
}

void require_linux(const char *version, const char *feature)
{
    if (strverscmp(shell_ok("uname -r").out, version) < 0)
        skip_test("this kernel is older than %s, which brought %s", version, feature);
}

bool kernel_sampling_is_permitted(void)
{
    return can_open_clock(true);
}

bool text_contains(const char *text, const char *part)
{
    return strstr(text, part) != NULL;
}

size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

const char *as_ordinary_user(int uid)
{
    shell_ok("cp \"$(command -v tracer)\" .");
    if (geteuid() != 0)
        return "";
    require_tool("setpriv");
    const char *prefix = test_printf("setpriv --reuid %d --regid %d --clear-groups", uid, uid);
    if (shell("%s true && [ $(cat /proc/sys/kernel/perf_event_paranoid) -le 2 ]", prefix).status)
        skip_test("no ordinary user may profile here");
    return prefix;
}
