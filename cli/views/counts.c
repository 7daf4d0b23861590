#include "cli/views/counts.h"

#include "cli/terminal/terminal.h"
#include "formats/json.h"
#include "sampler/stat/metrics.h"

#include <inttypes.h>
#include <math.h>

enum {
    VALUE_WIDTH = 17,
    METRIC_WIDTH = 8
};

const char *count_state_text(enum count_state state)
{
    static const char *const texts[] = {
        [COUNT_OK] = "counted",
        [COUNT_NOT_SUPPORTED] = "not supported",
        [COUNT_NOT_PERMITTED] = "not permitted",
        [COUNT_NOT_COUNTED] = "not counted",
    };
    return texts[state];
}

static uint64_t rounded_mean(const u64_vec *values)
{
    return (uint64_t)round(spread_of(values).mean);
}

static double running_share(const struct count_row *row)
{
    return row->enabled_ns ? (double)row->running_ns / (double)row->enabled_ns : 1;
}

static char *milliseconds_text(const u64_vec *values_ns)
{
    const uint64_t hundredths = (rounded_mean(values_ns) + 5000) / 10000;
    return xasprintf("%s.%02u ms", count_text(hundredths / 100).text, (unsigned)(hundredths % 100));
}

static char *value_text(const struct count_row *row)
{
    if (row->state != COUNT_OK)
        return xstrdup(count_state_text(row->state));
    if (count_is_clock(row))
        return milliseconds_text(&row->values);
    const double value = spread_of(&row->values).mean * row->scale;
    if (row->unit)
        return xasprintf("%.2f %s", value, row->unit);
    return xstrdup(count_text((uint64_t)round(value)).text);
}

/* The columns that every line has. */
static void begin_line(byte_buffer *line, const struct count_table *table, const char *value,
                       const u64_vec *values)
{
    buffer_printf(line, "%*s", VALUE_WIDTH, value);
    const struct spread spread = spread_of(values);
    if (values->count > 1)
        buffer_printf(line, " +-%5.1f%%",
                      spread.mean > 0 ? 100 * spread.deviation / spread.mean : 0);
    else if (table->elapsed_ns.count > 1)
        buffer_printf(line, "%9s", "");
    buffer_append_text(line, "  ");
}

static void end_line(FILE *out, byte_buffer *line)
{
    while (line->count && *vec_last(line) == ' ')
        line->count--;
    AUTO_BUFFER byte_buffer printable = {0};
    text_append_printable(&printable, buffer_text(line));
    fprintf(out, "%s\n", buffer_text(&printable));
    line->count = 0;
}

/* The name as it could be given to -e, braces of its group included. */
static char *name_text(const struct count_table *table, const struct count_row *row)
{
    const bool opens = row->group && (row == table->rows.items || row[-1].group != row->group);
    const bool closes = row->group && (row == vec_last(&table->rows) || row[1].group != row->group);
    return xasprintf("%s%s%s", opens ? "{" : row->group ? " " : "", row->name, closes ? "}" : "");
}

static void append_metric(byte_buffer *line, const struct metric *metric)
{
    static const char *const prefixes[] = {"", "k", "M", "G"};
    double value = metric->kind == METRIC_SHARE ? 100 * metric->value : metric->value;
    size_t prefix = 0;
    for (; metric->kind == METRIC_RATE && value >= 1000 && prefix < 3; prefix++)
        value /= 1000;
    AUTO_FREE char *number =
        xasprintf("%.2f%s", value, metric->kind == METRIC_SHARE ? "%" : prefixes[prefix]);
    buffer_printf(line, "%*s %s", METRIC_WIDTH, number, metric->label);
}

static void print_row(FILE *out, const struct count_table *table, const struct count_row *row,
                      int name_width)
{
    AUTO_BUFFER byte_buffer line = {0};
    AUTO_FREE char *value = value_text(row);
    AUTO_FREE char *name = name_text(table, row);
    begin_line(&line, table, value, &row->values);
    buffer_printf(&line, "%-*s ", name_width, name);
    struct metric metric;
    if (metric_of(table, row, &metric))
        append_metric(&line, &metric);
    if (count_is_scaled(row))
        buffer_printf(&line, "  (scaled from %.0f%%)", floor(100 * running_share(row)));
    else if (row->only_on && row->state != COUNT_NOT_SUPPORTED)
        buffer_printf(&line, "  (%.0f%% of the time, on %s)", 100 * running_share(row),
                      row->only_on);
    end_line(out, &line);
}

static void print_time(FILE *out, const struct count_table *table, const char *name,
                       const u64_vec *values_ns)
{
    if (values_ns->count == 0)
        return;
    AUTO_BUFFER byte_buffer line = {0};
    AUTO_FREE char *value = milliseconds_text(values_ns);
    begin_line(&line, table, value, values_ns);
    buffer_append_text(&line, name);
    end_line(out, &line);
}

void stat_print_text(FILE *out, const struct count_table *table, const char *target)
{
    AUTO_BUFFER byte_buffer title = {0};
    buffer_append_text(&title, target);
    if (table->elapsed_ns.count > 1)
        buffer_printf(&title, "  (mean of %zu runs +- standard deviation)",
                      table->elapsed_ns.count);
    end_line(out, &title);
    fputc('\n', out);

    size_t name_width = 0;
    vec_foreach (row, &table->rows)
        name_width = MAX_OF(name_width, strlen(row->name) + (row->group ? 2 : 0));
    vec_foreach (row, &table->rows)
        print_row(out, table, row, (int)name_width);
    fputc('\n', out);
    print_time(out, table, "elapsed", &table->elapsed_ns);
    print_time(out, table, "user", &table->user_ns);
    print_time(out, table, "system", &table->system_ns);
}

static void print_fields(FILE *out, const struct count_table *table, const struct count_row *row,
                         const char *separator)
{
    const struct spread spread = spread_of(&row->values);
    const size_t runs = table->elapsed_ns.count;
    if (row->state != COUNT_OK)
        fprintf(out, "<%s>", count_state_text(row->state));
    else if (count_is_clock(row))
        fprintf(out, "%.2f", spread.mean / 1e6);
    else
        fprintf(out, "%.*f", row->unit ? 2 : 0, spread.mean * row->scale);
    AUTO_BUFFER byte_buffer name = {0};
    text_append_printable(&name, row->name);
    fprintf(out, "%s%s%s%s%s", separator, count_is_clock(row) ? "msec" : row->unit ?: "", separator,
            buffer_text(&name), separator);
    /* perf gives the standard error of the mean. */
    if (runs > 1)
        fprintf(out, "%.2f%%%s",
                spread.mean > 0 ? 100 * spread.deviation / sqrt((double)runs) / spread.mean : 0,
                separator);
    fprintf(out, "%" PRIu64 "%s%.2f%s", row->running_ns / MAX_OF(runs, 1), separator,
            100 * running_share(row), separator);
    struct metric metric;
    if (metric_of(table, row, &metric))
        fprintf(out, "%.3f%s%s%s\n", (metric.kind == METRIC_SHARE ? 100 : 1) * metric.value,
                separator, metric.kind == METRIC_SHARE ? "% " : "", metric.label);
    else
        fprintf(out, "%s\n", separator);
}

void stat_print_fields(FILE *out, const struct count_table *table, const char *separator)
{
    vec_foreach (row, &table->rows)
        print_fields(out, table, row, separator);
}

static void write_values(struct json_writer *json, const u64_vec *values)
{
    const struct spread spread = spread_of(values);
    json_write_u64(json, "value", rounded_mean(values));
    json_write_double(json, "stddev", spread.deviation);
    json_write_u64(json, "min", spread.min);
    json_write_u64(json, "max", spread.max);
    json_write_array_start(json, "values");
    vec_foreach (value, values)
        json_write_u64(json, NULL, *value);
    json_write_array_end(json);
}

static void write_time(struct json_writer *json, const char *key, const u64_vec *values_ns)
{
    if (values_ns->count == 0)
        return;
    json_write_object_start(json, key);
    write_values(json, values_ns);
    json_write_object_end(json);
}

static void write_count(struct json_writer *json, const struct count_table *table,
                        const struct count_row *row)
{
    write_values(json, &row->values);
    json_write_text(json, "unit", row->unit);
    json_write_double(json, "unit_scale", row->scale);
    json_write_bool(json, "user_only", row->attr.exclude_kernel && !count_is_clock(row));
    json_write_bool(json, "scaled", count_is_scaled(row));
    json_write_u64(json, "raw", row->raw);
    json_write_u64(json, "enabled_ns", row->enabled_ns);
    json_write_u64(json, "running_ns", row->running_ns);
    struct metric metric;
    if (metric_of(table, row, &metric))
        json_write_double(json, metric.key, metric.value);
}

void stat_print_json(FILE *out, const struct count_table *table, const char *target, int status)
{
    struct json_writer json = {.out = out};
    json_write_object_start(&json, NULL);
    json_write_text(&json, "target", target);
    json_write_u64(&json, "runs", table->elapsed_ns.count);
    json_write_u64(&json, "exit_status", (uint64_t)status);
    write_time(&json, "elapsed_ns", &table->elapsed_ns);
    write_time(&json, "user_ns", &table->user_ns);
    write_time(&json, "system_ns", &table->system_ns);
    json_write_array_start(&json, "events");
    vec_foreach (row, &table->rows) {
        json_write_object_start(&json, NULL);
        json_write_text(&json, "name", row->name);
        json_write_text(&json, "state", count_state_text(row->state));
        if (row->group)
            json_write_u64(&json, "group", row->group);
        if (row->state == COUNT_OK)
            write_count(&json, table, row);
        else
            json_write_text(&json, "value", NULL);
        json_write_object_end(&json);
    }
    json_write_array_end(&json);
    json_write_object_end(&json);
    fputc('\n', out);
}
