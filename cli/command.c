#include "cli/command.h"

#include "cli/terminal.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HELP_COLUMN = 28
};

static const struct command_option help_options[] = {
    {.name = "help", .letter = 'h', .help = "show this help"},
    {0},
};

struct option_table {
    const struct command_option *options;
    void *settings;
};

struct parser {
    const struct command *command;
    struct option_table tables[3];
    char **next;
};

static void print_options(const struct command_option *options)
{
    for (const struct command_option *option = options; option && option->name; option++) {
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s", option->name);
        if (option->value_name)
            width += printf(option->value_is_optional ? "[=%s]" : " %s", option->value_name);
        if (width + 2 > HELP_COLUMN) {
            putchar('\n');
            width = 0;
        }
        for (const char *line = option->help; *line; width = 0) {
            const int length = (int)strcspn(line, "\n");
            printf("%*s%.*s\n", HELP_COLUMN - width, "", length, line);
            line += length + (line[length] == '\n');
        }
    }
}

void command_print_help(const struct command *command)
{
    printf("usage: tracer %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
           command->description);
    print_options(command->options);
    print_options(command->shared_options);
    print_options(help_options);
    printf("\nSee tracer-%s(1).\n", command->name);
}

int command_fail(const struct command *command, const struct error *error)
{
    say_error(error);
    if (command->runs_program)
        return EXIT_RECORDER_FAILED;
    return error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

/* `attached` is what followed the option within its own word, or NULL. */
static bool apply_option(struct parser *parser, const struct command_option *option, void *settings,
                         const char *spelling, const char *attached, struct error *error)
{
    if (option == help_options) {
        command_print_help(parser->command);
        exit(EXIT_OK);
    }
    if (attached && !option->value_name)
        return error_set(error, ERROR_USAGE, "%s takes no value", spelling);
    const char *value = attached;
    if (!value && option->value_name && !option->value_is_optional) {
        if (!*parser->next || text_equal(*parser->next, "--"))
            return error_set(error, ERROR_USAGE, "%s needs a value: %s %s", spelling, spelling,
                             option->value_name);
        value = *parser->next++;
    }
    return option->apply(settings, value, error) || error_prefix(error, "%s", spelling);
}

/* Options are never abbreviated, so that adding one cannot change what a script means. */
static bool parse_option(struct parser *parser, struct error *error)
{
    const char *word = *parser->next++;
    const bool is_long = word[1] == '-';
    const size_t length = is_long ? strcspn(word, "=") : 2;
    AUTO_FREE char *spelling = xstrndup(word, length);
    const char *attached = word[length] ? word + length + is_long : NULL;

    struct nearest_names nearest = {.typed = is_long ? spelling + 2 : word + 1};
    for (size_t i = 0; i < ARRAY_COUNT(parser->tables); i++) {
        const struct option_table *table = &parser->tables[i];
        for (const struct command_option *option = table->options; option && option->name;
             option++) {
            if (is_long ? text_equal(spelling + 2, option->name) : word[1] == option->letter)
                return apply_option(parser, option, table->settings, spelling, attached, error);
            nearest_names_offer(&nearest, option->name);
        }
    }
    error_set(error, ERROR_USAGE, "unknown option '%s'", is_long ? spelling : word);
    if (nearest.count)
        return error_advise(error, "did you mean '--%s'?", nearest.names[0]);
    return error_advise(error, "see 'tracer %s --help'", parser->command->name);
}

static bool parse_options(struct parser *parser, struct error *error)
{
    while (*parser->next && (*parser->next)[0] == '-' && (*parser->next)[1]) {
        if (text_equal(*parser->next, "--")) {
            parser->next++;
            break;
        }
        if (!parse_option(parser, error))
            return false;
    }
    if (*parser->next && !parser->command->runs_program)
        return error_set(error, ERROR_USAGE, "unexpected argument '%s'; usage: tracer %s %s",
                         *parser->next, parser->command->name, parser->command->usage);
    return true;
}

char **command_parse(const struct command *command, int argc, char **argv, void *settings,
                     void *shared_settings)
{
    struct parser parser = {
        .command = command,
        .tables = {{command->options, settings},
                   {command->shared_options, shared_settings},
                   {help_options, NULL}},
        .next = argv + MIN_OF(argc, 1),
    };
    struct error error;
    if (!parse_options(&parser, &error))
        exit(command_fail(command, &error));
    return parser.next;
}

bool option_to_u64(const char *value, uint64_t minimum, uint64_t maximum, uint64_t *number,
                   struct error *error)
{
    if (text_to_u64(value, number) && *number >= minimum && *number <= maximum)
        return true;
    return error_set(error, ERROR_USAGE, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                     value, minimum, maximum);
}
