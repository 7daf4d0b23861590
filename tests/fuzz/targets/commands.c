/* A whole recording through each command that reads one. */
#include "tests/fuzz/fuzz.h"

#include "core/base/file.h"
#include "core/base/text.h"

#include <sys/mman.h>
#include <unistd.h>

/* In place of the list in main.c; only completion needs it. */
const struct command *const all_commands[] = {NULL};

static const struct {
    const struct command *command;
    const char *arguments;
} variants[] = {
    {&report_command, "report"},
    {&report_command, "report --json"},
    {&report_command, "report --tree --collapse-recursion --frames language"},
    {&report_command, "report --lines --time 0.001,"},
    {&report_command, "report --callers * --outline tail"},
    {&report_command, "report --linkage --through dispatch"},
    {&report_command, "report --dispatch --json"},
    {&report_command, "report --event time --thread *"},
    {&report_command, "report --probes"},
    {&report_command, "report --probes --json"},
    {&report_command, "report --allocs"},
    {&report_command, "report --compile"},
    {&report_command, "report --compile --tree --json"},
    {&export_command, "export -o - --format speedscope"},
    {&export_command, "export -o - --format folded"},
    {&export_command, "export -o - --format pprof"},
    {&export_command, "export -o - --format perfetto"},
    {&export_command, "export -o - --format svg"},
    {&export_command, "export -o - --format llvm --module *"},
    {&export_command, "export -o - --format bolt"},
    {&script_command, "script --lines"},
    {&script_command, "script --brstack"},
    {&annotate_command, "annotate *e*"},
    {&report_command, "report --pauses"},
    {&diff_command, "diff -n 0"},
    {&export_command, "export -o - --format html --invert --focus *e* --hide tail"},
};

void fuzz(struct bytes input)
{
    const size_t variant = fuzz_take_variant(&input) % ARRAY_COUNT(variants);
    AUTO_CLOSE const int fd = memfd_create("input", MFD_CLOEXEC);
    FUZZ_CHECK(file_write_all(fd, input));

    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    AUTO_FREE char *line =
        xasprintf("%s --jobs 1 --symfs . %s %s", variants[variant].arguments,
                  variants[variant].command == &diff_command ? path : "-i", path);
    VEC(char *) words = {0};
    for (char *rest = line; rest;)
        vec_push(&words, strsep(&rest, " "));
    vec_push(&words, NULL);
    variants[variant].command->run((int)words.count - 1, words.items);
    vec_free(&words);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    return fuzz_mutate_recording(data, size, max_size, seed);
}
