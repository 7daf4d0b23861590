#include "sampler/jit/switches.h"

#include "core/file.h"
#include "core/search_path.h"
#include "core/text.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

struct runtime_switch {
    const char *variable;
    const char *value;
    const char *separator; /* from the user's own value; NULL if that is to stay as it is */
};

/* Node holds back the end of its jitdump until it exits. Its map is written line by line. */
static const struct runtime_switch switches_of[RUNTIME_COUNT][2] = {
    [RUNTIME_JULIA] = {{"ENABLE_JITPROFILING", "1", NULL}},
    [RUNTIME_MONO] = {{"MONO_ENV_OPTIONS", "--jitmap", " "},
                      {"MONO_DEBUG", "disable_omit_fp", ","}},
    [RUNTIME_NODE] = {{"NODE_OPTIONS",
                       "--perf-prof --perf-basic-prof --interpreted-frames-native-stack", " "}},
    [RUNTIME_PYTHON] = {{"PYTHONPERFSUPPORT", "1", NULL}},
    [RUNTIME_JAVA] = {{"JAVA_TOOL_OPTIONS",
                       "-XX:+IgnoreUnrecognizedVMOptions -XX:+PreserveFramePointer "
                       "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit",
                       " "}},
};

/* The other switches start a log, which goes to standard output if its file cannot be made. */
static const struct runtime_switch node_without_files[2] = {
    {"NODE_OPTIONS", "--perf-basic-prof-only-functions --interpreted-frames-native-stack", " "}};

/* In an argument or a variable, these show that the user wants the runtime's files too. */
static const char *const requests_of[RUNTIME_COUNT][4] = {
    [RUNTIME_JULIA] = {"ENABLE_JITPROFILING=", "JITDUMPDIR="},
    [RUNTIME_MONO] = {"--jitmap", "--jitdump"},
    [RUNTIME_NODE] = {"--perf-prof", "--perf-basic-prof"},
    [RUNTIME_PYTHON] = {"PYTHONPERFSUPPORT=", "PYTHON_PERF_JIT_SUPPORT=", "-Xperf"},
    [RUNTIME_JAVA] = {"DumpPerfMapAtExit"},
};

/* Before 3.12 there is nothing to switch on. */
static enum runtime usable_runtime(const char *path)
{
    const enum runtime runtime = runtime_of_binary(path);
    const char *name = path_base_name(path);
    const bool is_old =
        text_starts_with(name, "python2") ||
        (text_starts_with(name, "python3.") && strtoul(name + strlen("python3."), NULL, 10) < 12);
    return is_old ? RUNTIME_NONE : runtime;
}

static bool is_launcher(const char *path)
{
    static const char *const launchers[] = {"env",     "nice",   "nohup",   "taskset", "chrt",
                                            "timeout", "stdbuf", "numactl", "setarch", "setsid",
                                            "ionice",  "time",   "unshare", "setpriv"};
    for (size_t i = 0; i < ARRAY_COUNT(launchers); i++)
        if (text_equal(path_base_name(path), launchers[i]))
            return true;
    return false;
}

static enum runtime runtime_of_program(const char *word, unsigned depth);

static enum runtime runtime_of_words(char *const *words, unsigned depth)
{
    enum runtime runtime = *words ? runtime_of_program(*words, depth) : RUNTIME_NONE;
    if (*words && is_launcher(*words))
        while (!runtime && *++words)
            runtime = strchr(*words, '=') ? RUNTIME_NONE : runtime_of_program(*words, depth);
    return runtime;
}

static enum runtime runtime_of_script(const char *path, unsigned depth)
{
    enum {
        MAX_LINE = 256,
        MAX_DEPTH = 4,
    };
    struct error error;
    AUTO_BUFFER byte_buffer start = {0};
    if (depth == MAX_DEPTH || !file_read_start(path, MAX_LINE, &start, &error) ||
        !text_starts_with(buffer_text(&start), "#!"))
        return RUNTIME_NONE;
    AUTO_FREE char *line = xstrndup(buffer_text(&start), strcspn(buffer_text(&start), "\r\n"));
    VEC(char *) words = {0};
    char *rest = NULL;
    vec_push(&words, strtok_r(line + 2, " \t", &rest));
    while (*vec_last(&words))
        vec_push(&words, strtok_r(NULL, " \t", &rest));
    const enum runtime runtime = runtime_of_words(words.items, depth + 1);
    vec_free(&words);
    return runtime;
}

/* The name behind the links knows the version; a version manager's shim has only the name. */
static enum runtime runtime_of_program(const char *word, unsigned depth)
{
    AUTO_FREE char *path = find_in_path(word);
    AUTO_FREE char *real_path = path && access(path, X_OK) == 0 ? realpath(path, NULL) : NULL;
    if (!real_path)
        return RUNTIME_NONE;
    if (runtime_of_binary(real_path) || text_starts_with(path_base_name(real_path), "python2"))
        return usable_runtime(real_path);
    return usable_runtime(path) ?: runtime_of_script(real_path, depth);
}

enum runtime runtime_of_command(char *const *argv)
{
    return runtime_of_words(argv, 0);
}

static bool has_request(enum runtime runtime, char *const *words)
{
    for (; *words; words++) {
        for (const char *const *request = requests_of[runtime]; *request; request++)
            if (strstr(*words, *request))
                return true;
        if (runtime == RUNTIME_PYTHON && text_equal(*words, "-X") && words[1] &&
            text_starts_with(words[1], "perf"))
            return true;
    }
    return false;
}

/* The user's options come last, and so have the last word. */
static void set(struct runtime_switches *switches, struct runtime_switch wanted, byte_buffer *said)
{
    const char *own = getenv(wanted.variable);
    const bool has_own = own && *own;
    if (has_own && (!wanted.separator || strstr(own, wanted.value)))
        return;
    vec_push(&switches->settings, xasprintf("%s=%s%s%s", wanted.variable, wanted.value,
                                            has_own ? wanted.separator : "", has_own ? own : ""));
    const char *quote = strchr(wanted.value, ' ') ? "'" : "";
    buffer_printf(said, " %s%s=%s%s%s", wanted.variable, has_own ? "+" : "", quote, wanted.value,
                  quote);
}

/* Julia would make folders under ~/.debug. */
static void give_julia_a_folder(struct runtime_switches *switches, byte_buffer *said)
{
    const char *parent = getenv("TMPDIR");
    AUTO_FREE char *path =
        xasprintf("%s/tracer-XXXXXX", parent && *parent == '/' ? parent : "/tmp");
    if (!mkdtemp(path))
        return;
    switches->folder = xstrdup(path);
    set(switches, (struct runtime_switch){"JITDUMPDIR", path, NULL}, said);
}

static void switch_on(struct runtime_switches *switches, enum runtime runtime, char *const *argv,
                      bool needs_code, struct notices *notices)
{
    switches->is_ours[runtime] = !has_request(runtime, argv) && !has_request(runtime, environ);
    AUTO_BUFFER byte_buffer said = {0};
    const struct runtime_switch *wanted = runtime == RUNTIME_NODE && access(".", W_OK) != 0
                                              ? node_without_files
                                              : switches_of[runtime];
    for (size_t i = 0; i < ARRAY_COUNT(switches_of[0]) && wanted[i].variable; i++)
        set(switches, wanted[i], &said);
    if (runtime == RUNTIME_JULIA && switches->is_ours[runtime])
        give_julia_a_folder(switches, &said);
    /* Its map is the better choice otherwise, as that is complete even if the process is killed. */
    if (runtime == RUNTIME_PYTHON && needs_code)
        set(switches, (struct runtime_switch){"PYTHON_PERF_JIT_SUPPORT", "1", NULL}, &said);
    if (said.count)
        notices_add(notices, "so that %s names its code, setting%s (--runtime=none sets nothing)",
                    runtime_title(runtime), buffer_text(&said));
}

static bool is_replaced(const struct runtime_switches *switches, const char *entry)
{
    vec_foreach (setting, &switches->settings)
        if (strncmp(*setting, entry, strcspn(*setting, "=") + 1) == 0)
            return true;
    return false;
}

void runtime_switches_choose(struct runtime_switches *switches, const struct runtime_choice *choice,
                             char *const *argv, bool needs_code, struct notices *notices)
{
    const enum runtime recognized = choice->is_explicit ? RUNTIME_NONE : runtime_of_command(argv);
    for (enum runtime runtime = RUNTIME_NONE + 1; runtime < RUNTIME_COUNT; runtime++)
        if (runtime == recognized || choice->chosen[runtime])
            switch_on(switches, runtime, argv, needs_code, notices);
    if (switches->settings.count == 0)
        return;
    for (char **entry = environ; *entry; entry++)
        if (!is_replaced(switches, *entry))
            vec_push(&switches->environment, *entry);
    vec_foreach (setting, &switches->settings)
        vec_push(&switches->environment, *setting);
    vec_push(&switches->environment, NULL);
}

char **runtime_switches_environment(const struct runtime_switches *switches)
{
    return switches->environment.count ? switches->environment.items : environ;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

void runtime_switches_free(struct runtime_switches *switches)
{
    enum {
        MAX_OPEN_FOLDERS = 8
    };
    if (switches->folder)
        nftw(switches->folder, remove_entry, MAX_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    vec_foreach (setting, &switches->settings)
        free(*setting);
    vec_free(&switches->settings);
    vec_free(&switches->environment);
    free(switches->folder);
    *switches = (struct runtime_switches){0};
}
