#include "cli/command.h"

#include "cli/terminal/pager.h"
#include "cli/terminal/terminal.h"
#include "core/base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    HELP_COLUMN = 28
};

static const struct command_option help_options[] = {
    {.name = "help", .letter = 'h', .help = "show this help"},
    {0},
};

static bool set_no_pager(void *settings, const char *value, struct error *error)
{
    (void)settings, (void)value, (void)error;
    pager_disable();
    return true;
}

static bool set_color(void *settings, const char *value, struct error *error)
{
    (void)settings;
    if (!value || text_equal(value, "always"))
        color_choose(COLOR_ALWAYS);
    else if (text_equal(value, "never"))
        color_choose(COLOR_NEVER);
    else if (text_equal(value, "auto"))
        color_choose(COLOR_AUTO);
    else
        return error_set(error, ERROR_USAGE, "'%s' is not always, never or auto", value);
    return true;
}

static const struct command_option display_options[] = {
    {.name = "color",
     .value_name = "WHEN",
     .value_is_optional = true,
     .apply = set_color,
     .choices = "always never auto",
     .help =
         "always, never or auto (default: auto, which is on\na terminal unless NO_COLOR is set)"},
    {.name = "no-pager", .apply = set_no_pager, .help = "do not show the output in a pager"},
    {0},
};

struct option_table {
    const struct command_option *options;
    void *settings;
};

struct parser {
    const struct command *command;
    struct option_table tables[4];
    char **next;
    char **operands;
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
    print_options(command->is_paged ? display_options : NULL);
    print_options(help_options);
    if (command == &completion_command)
        puts("\nSee tracer(1).");
    else
        printf("\nSee tracer-%s(1).\n", command->name);
}

const struct command_option *command_option_at(const struct command *command, size_t index)
{
    const struct command_option *const tables[] = {command->options, command->shared_options,
                                                   command->is_paged ? display_options : NULL,
                                                   help_options};
    for (size_t i = 0; i < ARRAY_COUNT(tables); i++)
        for (const struct command_option *option = tables[i]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

int command_fail(const struct command *command, const struct error *error)
{
    say_error(error);
    if (command->runs_program)
        return EXIT_RECORDER_FAILED;
    return error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

static bool list_has(const char *list, const char *word)
{
    AUTO_FREE char *padded_list = xasprintf(" %s ", list);
    AUTO_FREE char *padded_word = xasprintf(" %s ", word);
    return !strchr(word, ' ') && strstr(padded_list, padded_word);
}

/* An optional value that stands apart would be taken for the program, or for a file. */
static bool check_next_is_no_value(const struct command_option *option, const char *next,
                                   struct error *error)
{
    uint64_t size;
    if (!next || !((option->choices && list_has(option->choices, next)) ||
                   (text_equal(option->value_name, "SIZE") && text_to_size(next, &size))))
        return true;
    return error_set(error, ERROR_USAGE,
                     "write --%s=%s, as the value is optional; if '%s' is not its value, put -- "
                     "before it",
                     option->name, next, next);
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
    if (!attached && option->value_is_optional &&
        !check_next_is_no_value(option, *parser->next, error))
        return false;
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
static const struct command_option *find_option(const struct parser *parser, const char *spelling,
                                                void **settings)
{
    for (size_t i = 0; i < ARRAY_COUNT(parser->tables); i++) {
        const struct option_table *table = &parser->tables[i];
        *settings = table->settings;
        for (const struct command_option *option = table->options; option && option->name; option++)
            if (spelling[1] == '-' ? text_equal(spelling + 2, option->name)
                                   : spelling[1] == option->letter)
                return option;
    }
    return NULL;
}

static bool fail_unknown(const struct command *command, const char *typed, const char *spelling,
                         struct error *error)
{
    error_set(error, ERROR_USAGE, "unknown option '%s'", typed);
    struct nearest_names nearest = {.typed = typed + strspn(typed, "-")};
    const struct command_option *option;
    for (size_t i = 0; (option = command_option_at(command, i)); i++)
        nearest_names_offer(&nearest, option->name);
    const bool lacks_only_a_dash = nearest.count && nearest.distances[0] == 0;
    for (const struct option_hint *hint = command->hints; hint && hint->spellings; hint++)
        if (!lacks_only_a_dash && list_has(hint->spellings, spelling))
            return error_advise(error, "%s", hint->advice);
    if (nearest.count)
        return error_advise(error, "did you mean '--%s'?", nearest.names[0]);
    return error_advise(error, "see 'tracer %s --help'", command->name);
}

static bool parse_long_option(struct parser *parser, const char *word, struct error *error)
{
    const size_t length = strcspn(word, "=");
    AUTO_FREE char *spelling = xstrndup(word, length);
    void *settings;
    const struct command_option *option = find_option(parser, spelling, &settings);
    return option ? apply_option(parser, option, settings, spelling,
                                 word[length] ? word + length + 1 : NULL, error)
                  : fail_unknown(parser->command, spelling, spelling, error);
}

/* Flags may share a word, which an option with a value ends: -gF99. */
static bool parse_letters(struct parser *parser, const char *word, struct error *error)
{
    void *settings;
    AUTO_FREE char *as_long = xasprintf("-%s", word);
    const struct command_option *first = find_option(parser, (char[]){'-', word[1], 0}, &settings);
    if (word[2] && first && !first->value_name && find_option(parser, as_long, &settings))
        return fail_unknown(parser->command, word, word, error);
    for (const char *letter = word + 1; *letter; letter++) {
        const char spelling[] = {'-', *letter, '\0'};
        const struct command_option *option = find_option(parser, spelling, &settings);
        if (!option)
            return fail_unknown(parser->command, word, spelling, error);
        if (option->value_name)
            return apply_option(parser, option, settings, spelling, letter[1] ? letter + 1 : NULL,
                                error);
        if (!apply_option(parser, option, settings, spelling, NULL, error))
            return false;
    }
    return true;
}

static bool parse_option(struct parser *parser, struct error *error)
{
    const char *word = *parser->next++;
    return (word[1] == '-' ? parse_long_option : parse_letters)(parser, word, error);
}

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1];
}

/* What follows the program's name is the program's own. */
static bool parse_up_to_program(struct parser *parser, struct error *error)
{
    while (*parser->next && is_option(*parser->next) && !text_equal(*parser->next, "--"))
        if (!parse_option(parser, error))
            return false;
    parser->operands = parser->next + text_equal(*parser->next, "--");
    return true;
}

/* The help may break a usage into lines, which a message cannot. */
static bool advise_usage(const struct command *command, struct error *error)
{
    AUTO_BUFFER byte_buffer usage = {0};
    for (const char *line = command->usage; *line; line += strspn(line, TEXT_BLANKS)) {
        const int length = (int)strcspn(line, "\n");
        buffer_printf(&usage, " %.*s", length, line);
        line += length;
    }
    return error_advise(error, "usage: tracer %s%s", command->name, buffer_text(&usage));
}

/* Gathers the operands at the start of argv, over words that are done with. */
static bool parse_with_operands(struct parser *parser, struct error *error)
{
    const struct command *command = parser->command;
    size_t count = 0;
    parser->operands = parser->next;
    for (bool takes_options = true; *parser->next;) {
        if (takes_options && text_equal(*parser->next, "--")) {
            takes_options = false;
            parser->next++;
        } else if (takes_options && is_option(*parser->next)) {
            if (!parse_option(parser, error))
                return false;
        } else if (count < command->max_operands) {
            parser->operands[count++] = *parser->next++;
        } else {
            error_set(error, ERROR_USAGE, "unexpected argument '%s'", *parser->next);
            return advise_usage(command, error);
        }
    }
    parser->operands[count] = NULL;
    if (count >= command->min_operands)
        return true;
    error_set(error, ERROR_USAGE, "an argument is missing");
    return advise_usage(command, error);
}

char **command_parse(const struct command *command, int argc, char **argv, void *settings,
                     void *shared_settings)
{
    struct parser parser = {
        .command = command,
        .tables = {{command->options, settings},
                   {command->shared_options, shared_settings},
                   {command->is_paged ? display_options : NULL, NULL},
                   {help_options, NULL}},
        .next = argv + MIN_OF(argc, 1),
    };
    struct error error;
    if (!(command->runs_program ? parse_up_to_program : parse_with_operands)(&parser, &error))
        exit(command_fail(command, &error));
    return parser.operands;
}

bool option_to_u64(const char *value, uint64_t minimum, uint64_t maximum, uint64_t *number,
                   struct error *error)
{
    if (text_to_count(value, number) && *number >= minimum && *number <= maximum)
        return true;
    return error_set(error, ERROR_USAGE, "'%s' is not a whole number from %" PRIu64 " to %" PRIu64,
                     value, minimum, maximum);
}

bool option_to_percent(const char *value, double maximum, double *percent, struct error *error)
{
    bool has_sign;
    if (text_to_share(value, percent, &has_sign) && *percent >= 0 && *percent <= maximum)
        return true;
    return error_set(error, ERROR_USAGE, "'%s' is not a number from 0 to %g", value, maximum);
}
