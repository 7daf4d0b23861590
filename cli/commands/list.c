#include "cli/command.h"
#include "cli/terminal/layout.h"
#include "cli/terminal/pager.h"
#include "cli/terminal/terminal.h"
#include "cli/views/counts.h"
#include "cli/views/probes_list.h"
#include "formats/json.h"
#include "sampler/survey/catalog.h"

struct list_settings {
    bool shows_all;
    bool json;
    const char *binary; /* whose probes to list, or NULL */
};

static bool set_all(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct list_settings *)settings)->shows_all = true;
    return true;
}

static bool set_json(void *settings, const char *value, struct error *error)
{
    (void)value, (void)error;
    ((struct list_settings *)settings)->json = true;
    return true;
}

static bool set_binary(void *settings, const char *value, struct error *error)
{
    (void)error;
    ((struct list_settings *)settings)->binary = value;
    return true;
}

static const char *state_text(const struct catalog_entry *entry)
{
    return entry->state == COUNT_OK ? "supported" : count_state_text(entry->state);
}

static void print_text(const struct catalog *catalog)
{
    /* A name is never shortened, as it is there to be copied. */
    static const struct table_column columns[] = {
        {.title = "Event", .min_width = 200},
        {.title = "Source", .min_width = 200},
        {.title = "Note", .min_width = 200},
        {.title = "Detail", .min_width = 20},
    };
    struct table table = {.columns = columns, .column_count = ARRAY_COUNT(columns)};
    vec_foreach (entry, &catalog->entries) {
        table_add(&table, "%s", entry->name);
        table_add(&table, "%s", entry->source);
        table_add(&table, "%s",
                  entry->state != COUNT_OK ? state_text(entry)
                  : entry->is_system_wide  ? "needs -a"
                                           : "");
        table_add(&table, "%s", entry->detail ?: "");
    }
    table_print(&table, terminal_width());
}

static void print_json(const struct catalog *catalog)
{
    struct json_writer json = {.out = stdout};
    json_write_object_start(&json, NULL);
    json_write_array_start(&json, "events");
    vec_foreach (entry, &catalog->entries) {
        json_write_object_start(&json, NULL);
        json_write_text(&json, "name", entry->name);
        json_write_text(&json, "source", entry->source);
        json_write_text(&json, "state", state_text(entry));
        json_write_bool(&json, "system_wide", entry->is_system_wide);
        json_write_text(&json, "detail", entry->detail);
        json_write_object_end(&json);
    }
    json_write_array_end(&json);
    json_write_object_end(&json);
    putchar('\n');
}

/* Returns how many there were. */
static size_t drop_unsupported(struct catalog *catalog)
{
    size_t kept = 0;
    vec_foreach (entry, &catalog->entries)
        if (entry->state != COUNT_NOT_SUPPORTED)
            catalog->entries.items[kept++] = *entry;
    const size_t dropped = catalog->entries.count - kept;
    catalog->entries.count = kept;
    return dropped;
}

static int list_events(const struct list_settings *settings, const char *pattern)
{
    CLEANUP(catalog_free) struct catalog catalog = {0};
    struct error error;
    if (!catalog_read(&catalog, running_kernel(), pattern, &error))
        return command_fail(&list_command, &error);
    const size_t dropped = settings->shows_all ? 0 : drop_unsupported(&catalog);
    if (dropped)
        say("%s event%s that this machine lacks %s left out; --all shows %s",
            count_text(dropped).text, plural(dropped), dropped == 1 ? "is" : "are",
            dropped == 1 ? "it" : "them");
    else if (catalog.entries.count == 0)
        say("no event matches '%s'; 'tracer list' shows all", pattern);
    if (catalog.why_no_tracepoints.kind && (!pattern || catalog.entries.count + dropped == 0))
        say_error(&catalog.why_no_tracepoints);
    pager_start();
    if (settings->json)
        print_json(&catalog);
    else if (catalog.entries.count)
        print_text(&catalog);
    return catalog.entries.count ? EXIT_OK : EXIT_FAILED;
}

static bool list_probes(const struct list_settings *settings, const char *pattern,
                        struct error *error)
{
    if (pattern || settings->shows_all)
        return error_set(error, ERROR_USAGE, "--probes lists all that one binary has; drop '%s'",
                         pattern ?: "--all");
    return print_usdt_probes(settings->binary, settings->json, error);
}

static int run_list(int argc, char **argv)
{
    struct list_settings settings = {0};
    char **operands = command_parse(&list_command, argc, argv, &settings, NULL);
    if (!settings.binary)
        return list_events(&settings, operands[0]);
    struct error error;
    return list_probes(&settings, operands[0], &error) ? EXIT_OK
                                                       : command_fail(&list_command, &error);
}

const struct command list_command = {
    .name = "list",
    .summary = "show the events that this machine supports",
    .usage = "[--json] [[--all] [PATTERN] | --probes BINARY]",
    .description =
        "Tries each named event, and lists those that 'stat -e' can count here. PATTERN\n"
        "is a glob for any part of an event's name or source.",
    .options =
        (const struct command_option[]){
            {"all", .apply = set_all, .help = "also the events that this machine lacks"},
            {"probes", 0, "BINARY", .apply = set_binary,
             .help = "the USDT probes of BINARY and its libraries instead"},
            {"json", .apply = set_json, .help = "print one JSON object"},
            {0},
        },
    .max_operands = 1,
    .operand_choices = "hardware cache software libpfm4 tracepoint",
    .is_paged = true,
    .run = run_list,
};
