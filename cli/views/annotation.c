#include "cli/views/annotation.h"

#include "cli/terminal/layout.h"
#include "core/base/text.h"
#include "core/profile/shown_names.h"

#include <inttypes.h>

enum {
    TARGETS_SHOWN = 8,
    HANDLERS_SHOWN = 6,
    COST_WIDTH = 16, /* of the two shares */
    RUNS_WIDTH = 15,
    INSTRUCTION_WIDTH = 36,
    MAX_INDENTED_DEPTH = 8,
};

struct printer {
    const struct annotation_view *page;
    const struct profile *profile;
    const struct annotation *annotation;
    const struct annotation_digest *digest;
    size_t width;
    bool counts_runs; /* the weights are executed instructions */
    byte_buffer row;
    size_t column;
};

static void put(struct printer *printer, enum style style, const char *format, ...) PRINTF_LIKE(3);

/* Adds text to the row, as far as the terminal is wide. */
static void put(struct printer *printer, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (printer->column + 4 > printer->width)
        return;
    AUTO_BUFFER byte_buffer fitted = {0};
    append_fitted(&fitted, text, printer->width - printer->column, FIT_END);
    printer->column += printable_width(buffer_text(&fitted));
    append_styled(&printer->row, buffer_text(&fitted), style);
}

static void put_function(struct printer *printer, enum style style, const char *name)
{
    AUTO_BUFFER byte_buffer fitted = {0};
    append_fitted(&fitted, name, MAX_OF(printer->width, printer->column + 4) - printer->column,
                  FIT_FUNCTION);
    put(printer, style, "%s", buffer_text(&fitted));
}

static void pad_to(struct printer *printer, size_t column)
{
    for (; printer->column < MIN_OF(column, printer->width); printer->column++)
        buffer_append_u8(&printer->row, ' ');
}

static void end_row(struct printer *printer)
{
    while (printer->row.count && *vec_last(&printer->row) == ' ')
        printer->row.count--;
    puts(buffer_text(&printer->row));
    printer->row.count = printer->column = 0;
}

/* The numbers are shares of the whole profile; the colour is by the share of the function. */
static void put_cost(struct printer *printer, struct code_cost cost)
{
    const uint64_t whole = view_weight(printer->page->view);
    const uint64_t own = printer->annotation->cost.total;
    if (cost.self)
        put(printer, style_of_share(percent_of(cost.self, own)), "%6.2f%%",
            percent_of(cost.self, whole));
    pad_to(printer, COST_WIDTH / 2);
    if (cost.total > cost.self)
        put(printer, style_of_share(percent_of(cost.total, own)), "%6.2f%%",
            percent_of(cost.total, whole));
    pad_to(printer, COST_WIDTH);
}

static void put_source(struct printer *printer, enum style style, const char *text)
{
    AUTO_BUFFER byte_buffer expanded = {0};
    append_without_tabs(&expanded, text);
    put(printer, style, "%s", buffer_text(&expanded));
}

static void put_place(struct printer *printer, enum style style, const char *file, uint32_t line)
{
    const char *text = source_cache_line(printer->page->sources, file, line);
    put(printer, style, "%s:%u  ", path_base_name(file), line);
    if (text)
        put_source(printer, style, text + strspn(text, " \t"));
}

static void print_heading(struct printer *printer)
{
    const struct annotation *annotation = printer->annotation;
    const struct profile_function *function =
        &printer->profile->functions.items[annotation->function];
    const uint64_t whole = view_weight(printer->page->view);
    putchar('\n');
    put_function(printer, STYLE_TITLE, function->shown_name);
    end_row(printer);
    put(printer, STYLE_PLAIN, "%.2f%% self, %.2f%% total; in %s",
        percent_of(annotation->cost.self, whole), percent_of(annotation->cost.total, whole),
        function->module);
    if (function->file)
        put(printer, STYLE_PLAIN, ", %s:%u", path_base_name(function->file), function->line);
    end_row(printer);
}

static void print_titles(struct printer *printer, const char *rest)
{
    putchar('\n');
    put(printer, STYLE_TITLE, "   Self   Total %s", rest);
    end_row(printer);
}

static void print_hottest_lines(struct printer *printer)
{
    if (printer->digest->hottest_lines.count)
        print_titles(printer, " Hottest lines");
    vec_foreach (line, &printer->digest->hottest_lines) {
        put_cost(printer, line->cost);
        pad_to(printer, COST_WIDTH + 1);
        put_place(printer, STYLE_PLAIN, line->file, line->line);
        end_row(printer);
    }
}

static void print_omission(struct printer *printer, size_t column)
{
    pad_to(printer, column);
    put(printer, STYLE_FAINT, "...");
    end_row(printer);
}

/* Where the source is not at hand, the function's name stands in for it. */
static void put_inlined_line(struct printer *printer, enum style style, size_t column,
                             const struct inlined_line *inlined)
{
    const struct profile_frame *frame = &printer->profile->frames.items[inlined->frame];
    pad_to(printer, column + 2 * (size_t)MIN_OF(inlined->depth, MAX_INDENTED_DEPTH));
    put(printer, STYLE_FAINT, "> ");
    if (frame->file && frame->line)
        put_place(printer, style, frame->file, frame->line);
    if (!frame->file || !frame->line ||
        !source_cache_line(printer->page->sources, frame->file, frame->line))
        put_function(printer, style,
                     profile_function_of(printer->profile, inlined->frame)->shown_name);
}

static void print_inlined_lines(struct printer *printer, const struct annotated_line *line)
{
    const struct annotation *annotation = printer->annotation;
    for (uint32_t id = line->first_inlined; id != NO_ID;
         id = annotation_next_inlined(annotation, id)) {
        if (!printer->digest->shows_inlined_line[id])
            continue;
        put_cost(printer, annotation->inlined_lines.items[id].cost);
        put_inlined_line(printer, STYLE_SOURCE, COST_WIDTH + 7,
                         &annotation->inlined_lines.items[id]);
        end_row(printer);
    }
}

/* `lines` are those of one file. */
static void print_source_file(struct printer *printer, const struct annotated_line *lines,
                              size_t count)
{
    struct source_cache *sources = printer->page->sources;
    const char *file = lines[0].file;
    const enum line_choice *choices =
        printer->digest->lines + (lines - printer->annotation->lines.items);
    const bool is_whole = choices[0] == LINE_OF_WHOLE_FILE;
    uint64_t next = 0; /* the line after the last one shown */
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        if (choices[i] == LINE_LEFT_OUT)
            continue;
        const uint32_t line = lines[i].line;
        const uint32_t context =
            source_cache_line(sources, file, line) && !is_whole ? ANNOTATION_CONTEXT : 0;
        const bool fills_gap = is_whole && next && source_cache_line(sources, file, line);
        const uint64_t first = fills_gap ? next : MAX_OF(next, line - MIN_OF(line - 1, context));
        if (next == 0) {
            AUTO_FREE char *titles = xasprintf(" Line  %s", path_base_name(lines[0].file));
            print_titles(printer, titles);
        } else if (first > next && context) {
            print_omission(printer, COST_WIDTH + 2);
        }
        for (next = first; next <= (uint64_t)line + context; next++) {
            const char *text = source_cache_line(sources, file, (uint32_t)next);
            if (!text && next != line)
                continue;
            while (at + 1 < count && lines[at].line < next)
                at++;
            put_cost(printer, lines[at].line == next ? lines[at].cost : (struct code_cost){0});
            put(printer, STYLE_FAINT, "%5" PRIu64, next);
            pad_to(printer, COST_WIDTH + 7);
            put_source(printer, STYLE_PLAIN, text ? text : "");
            end_row(printer);
            if (lines[at].line == next)
                print_inlined_lines(printer, &lines[at]);
        }
    }
}

static void print_source(struct printer *printer)
{
    const struct annotated_line *lines = printer->annotation->lines.items;
    const size_t count = printer->annotation->lines.count;
    print_hottest_lines(printer);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && lines[end].file == lines[first].file)
            end++;
        print_source_file(printer, lines + first, end - first);
    }
}

static size_t address_column(const struct printer *printer)
{
    return COST_WIDTH + (printer->counts_runs ? RUNS_WIDTH : 0) + 1;
}

static void print_targets(struct printer *printer, const struct dispatch_site *site, size_t column)
{
    const bool are_counts = printer->page->view->report->dispatch.evidence != EVIDENCE_CALL_STACKS;
    const size_t limit = printer->page->shows_all ? SIZE_MAX : TARGETS_SHOWN;
    uint64_t rest = site->weight;
    for (size_t i = 0; i < site->targets.count && i <= limit; i++) {
        const struct dispatch_target *target = &site->targets.items[i];
        const bool sums_rest = i == limit && site->targets.count > limit + 1;
        const uint64_t weight = sums_rest ? rest : target->weight;
        pad_to(printer, column);
        put(printer, STYLE_GOOD, "-> %5.1f%% ", percent_of(weight, site->weight));
        if (are_counts)
            put(printer, STYLE_GOOD, " %*s ", (int)strlen(count_text(site->weight).text),
                count_text(weight).text);
        pad_to(printer, printer->column + 1);
        if (sums_rest)
            put(printer, STYLE_GOOD, "%zu more (--all)", site->targets.count - limit);
        else
            put_function(printer, STYLE_GOOD,
                         shown_name_at(printer->profile, target->frame, target->name));
        end_row(printer);
        rest -= weight;
    }
}

static void print_instruction(struct printer *printer,
                              const struct annotated_instruction *instruction)
{
    const struct listed_instruction *code = instruction->code;
    put_cost(printer, instruction->cost);
    if (printer->counts_runs && instruction->cost.self)
        put(printer, STYLE_PLAIN, "%*s", RUNS_WIDTH - 1, count_text(instruction->cost.self).text);
    pad_to(printer, address_column(printer));
    put(printer, STYLE_FAINT, "%7" PRIx64, annotated_address(printer->profile, instruction));
    const size_t column = printer->column + 2;
    pad_to(printer, column);
    put(printer, STYLE_PLAIN, "%s", code ? code->text : "");
    if (code && code->target_frame != NO_ID) {
        pad_to(printer, printer->column + 2);
        put_function(printer, STYLE_GOOD,
                     profile_function_of(printer->profile, code->target_frame)->shown_name);
    } else if (instruction->inner_frame != instruction->frame) {
        pad_to(printer, MAX_OF(column + INSTRUCTION_WIDTH, printer->column + 2));
        put(printer, STYLE_FAINT, "in ");
        put_function(printer, STYLE_FAINT,
                     profile_function_of(printer->profile, instruction->inner_frame)->shown_name);
    }
    end_row(printer);
    if (instruction->site)
        print_targets(printer, instruction->site, column + 2);
}

static void print_piece_titles(struct printer *printer, const struct annotated_instruction *first)
{
    const bool is_inlined = first->outer_frame != first->frame;
    putchar('\n');
    put(printer, STYLE_TITLE, "   Self   Total %s Address  Instruction%s",
        printer->counts_runs ? "          Runs " : "", is_inlined ? ", inlined into " : "");
    if (is_inlined)
        put_function(printer, STYLE_TITLE,
                     profile_function_of(printer->profile, first->outer_frame)->shown_name);
    end_row(printer);
}

static bool follows(const struct annotated_instruction *before,
                    const struct annotated_instruction *after)
{
    return !before->code || before->code + 1 == after->code;
}

/* Prints the lines down to `inlined`, except those around it that `last` has shown. */
static void print_inlined_places(struct printer *printer, uint32_t inlined, uint32_t last)
{
    const struct inlined_line *all = printer->annotation->inlined_lines.items;
    u32_vec path = {0};
    for (uint32_t id = inlined; id != NO_ID; id = all[id].outer) {
        while (last != NO_ID && all[last].depth > all[id].depth)
            last = all[last].outer;
        if (id == last && id != inlined)
            break;
        vec_push(&path, id);
    }
    while (path.count) {
        put_inlined_line(printer, STYLE_SOURCE, address_column(printer),
                         &all[path.items[--path.count]]);
        end_row(printer);
    }
    vec_free(&path);
}

/* `last` is the instruction on the row above, or NULL. */
static void print_places(struct printer *printer, const struct annotated_instruction *instruction,
                         const struct annotated_instruction *last)
{
    const struct profile_frame *frames = printer->profile->frames.items;
    const struct profile_frame *frame = &frames[instruction->frame];
    const bool is_same_line =
        last && frames[last->frame].file == frame->file && frames[last->frame].line == frame->line;
    if (is_same_line && last->inlined == instruction->inlined)
        return;
    if (frame->file && (!is_same_line || instruction->inlined == NO_ID)) {
        pad_to(printer, address_column(printer));
        put_place(printer, STYLE_SOURCE, frame->file, frame->line);
        end_row(printer);
    }
    print_inlined_places(printer, instruction->inlined, is_same_line ? last->inlined : NO_ID);
}

static size_t print_code(struct printer *printer)
{
    const bool *is_shown = printer->digest->shows_instruction;
    const struct annotated_instruction *last = NULL;
    size_t hidden = 0;
    vec_foreach (instruction, &printer->annotation->instructions) {
        if (!is_shown[instruction - printer->annotation->instructions.items]) {
            hidden++;
            continue;
        }
        const bool starts = !last || last->piece != instruction->piece;
        const bool resumes = starts || !follows(last, instruction);
        if (starts)
            print_piece_titles(printer, instruction);
        else if (resumes)
            print_omission(printer, address_column(printer) + 4);
        print_places(printer, instruction, resumes ? NULL : last);
        print_instruction(printer, instruction);
        last = instruction;
    }
    return hidden;
}

/* Returns how many are left out. */
static size_t print_line_handlers(struct printer *printer, const struct annotated_line *line,
                                  const handler_uses *uses)
{
    const size_t shown =
        printer->page->shows_all ? uses->count : MIN_OF(uses->count, HANDLERS_SHOWN);
    pad_to(printer, COST_WIDTH + 1);
    put_place(printer, STYLE_SOURCE, line->file, line->line);
    end_row(printer);
    for (const struct handler_use *use = uses->items; use < uses->items + shown; use++) {
        put_cost(printer, (struct code_cost){use->self, use->cost});
        pad_to(printer, COST_WIDTH + 3);
        put(printer, STYLE_PLAIN, "%s", use->handler->name);
        end_row(printer);
    }
    return uses->count - shown;
}

/* What a script has in place of machine code. Returns how many are left out. */
static size_t print_handlers(struct printer *printer)
{
    const struct annotation *annotation = printer->annotation;
    size_t hidden = 0;
    bool has_titles = false;
    vec_foreach (line, &annotation->lines) {
        const handler_uses *uses =
            handlers_of_line(&printer->page->view->report->handler_costs, printer->profile,
                             annotation->function, line->line);
        if (!uses || printer->digest->lines[line - annotation->lines.items] == LINE_LEFT_OUT)
            continue;
        if (!has_titles)
            print_titles(printer, " Handler of the interpreter");
        has_titles = true;
        hidden += print_line_handlers(printer, line, uses);
    }
    return hidden;
}

void print_annotation(const struct annotation_view *page, const struct annotation *annotation)
{
    const struct view *view = page->view;
    CLEANUP(annotation_digest_free)
    struct annotation_digest digest = annotation_digest_of(
        annotation, (struct annotation_limits){page->shows_all, view->min_percent});
    struct printer printer = {
        .digest = &digest,
        .page = page,
        .profile = view->profile,
        .annotation = annotation,
        .width = view->width,
        .counts_runs = view_is_traced(view) && view_event(view)->unit == UNIT_COUNT,
    };
    print_heading(&printer);
    print_source(&printer);
    const size_t hidden = !page->shows_code       ? 0
                          : annotation->is_script ? print_handlers(&printer)
                                                  : print_code(&printer);
    if (hidden)
        printf("%s more %s%s (--all)\n", count_text(hidden).text,
               annotation->is_script ? "handler" : "instruction", plural(hidden));
    buffer_free(&printer.row);
}
