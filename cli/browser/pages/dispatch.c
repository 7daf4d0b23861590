/* The sites that dispatch, the targets of one, and the handlers of interpreters. */
#include "cli/browser/pages/pages.h"

#include "cli/views/advice.h"
#include "cli/views/argument_types.h"
#include "cli/views/dispatch_words.h"
#include "core/profile/shown_names.h"

/* A line may have several sites. */
static uint64_t site_detail(const struct profile *profile, const struct dispatch_site *site)
{
    const uint64_t words[] = {profile->frames.items[site->frame].column,
                              profile->frames.items[site->branch_frame].file_offset,
                              (uintptr_t)site->inside, id_pair(site->is_internal, site->is_jump)};
    return hash_bytes(words, sizeof words);
}

static struct link link_to_site(enum link_kind kind, const struct profile *profile,
                                const struct dispatch_site *site)
{
    struct link link = link_to_frame(kind, profile, site->frame);
    link.link_address = profile->frames.items[site->frame].link_address;
    link.detail = site_detail(profile, site);
    return link;
}

static const char *interpreter_name(const struct profile *profile, uint32_t function)
{
    return function == NO_ID ? "tail calls" : profile->functions.items[function].shown_name;
}

static double missed_share(const struct dispatch_printer *printer, uint64_t count,
                           uint64_t mispredicted, uint64_t changes, uint64_t history_misses)
{
    return printer->has_predictions || printer->report->evidence == EVIDENCE_TRACE
               ? percent_of(likely_misses(mispredicted, changes, history_misses), count)
               : 0;
}

static void add_site(struct page *page, const struct dispatch_printer *printer,
                     const struct dispatch_site *site)
{
    const struct profile *profile = printer->view->profile;
    const struct profile_frame *frame = &profile->frames.items[site->frame];
    const struct profile_function *function = profile_function_of(profile, site->frame);
    const uint32_t id = page_add(
        page, ROOT_ROW, link_to_site(LINK_SITE, profile, site),
        CELLS(NUMBER(100 * site->burden), NUMBER(site->targets.count),
              NUMBER(printer->is_counted ? site->weight : 0),
              NUMBER(cost_percent(printer, site->cost)),
              NUMBER(missed_share(printer, site->weight, site->mispredicted, site->changes,
                                  site->history_misses)),
              TEXT(function->shown_name), PLACE(frame->file ?: function->module, frame->line)));
    struct row *row = page_row(page, id);
    row->style = site->is_internal ? STYLE_FAINT : STYLE_PLAIN;
    row->note = site->is_internal ? " [runtime]" : NULL;
    vec_foreach (advice, &printer->view->report->advice.pieces) {
        if (advice->site == site) {
            row->note = " [advice]";
            row->is_hot = true;
        }
    }
}

static void add_interpreter(struct page *page, const struct dispatch_printer *printer,
                            const struct interpreter *interpreter)
{
    const struct profile *profile = printer->view->profile;
    uint64_t cost = 0;
    vec_foreach (handler, &interpreter->handlers)
        cost += handler->cost;
    const uint32_t row =
        page_add(page, ROOT_ROW,
                 interpreter->function == NO_ID
                     ? (struct link){.kind = LINK_HANDLERS}
                     : link_to_function(LINK_HANDLERS, profile, interpreter->function),
                 CELLS(NUMBER(100 * interpreter->burden), NUMBER(interpreter->handlers.count),
                       NUMBER(interpreter->weight), NUMBER(cost_percent(printer, cost)),
                       NUMBER(missed_share(printer, interpreter->weight, interpreter->mispredicted,
                                           interpreter->changes, interpreter->history_misses)),
                       TEXT(interpreter_name(profile, interpreter->function))));
    page_row(page, row)->note = " [handlers]";
}

static void free_printer(struct dispatch_printer *printer)
{
    source_cache_free(&printer->sources);
}

struct page *dispatch_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)link, (void)error;
    const struct view view = scene_usual_view(scene, VIEW_DISPATCH);
    CLEANUP(free_printer) struct dispatch_printer printer = dispatch_printer_of(&view);
    struct page *page = page_create(COLUMNS_OF(
        SHARE_COLUMN("Dispatch"), COLUMN("Targets", COLUMN_COUNT),
        OPTIONAL_COLUMN("Count", COLUMN_COUNT), OPTIONAL_COLUMN("Cost", COLUMN_SHARE),
        OPTIONAL_COLUMN("Missed", COLUMN_SHARE), FUNCTION_COLUMN("Site"), SOURCE_COLUMN));
    AUTO_BUFFER byte_buffer evidence = {0};
    describe_dispatch_evidence(&printer, &evidence);
    page_say(page, "%s", buffer_text(&evidence));
    CLEANUP(id_map_free) struct id_map tabled = {0};
    vec_foreach (entry, &printer.digest->entries)
        if (entry->interpreter)
            id_map_put(&tabled, entry->interpreter->function, 0);
    vec_foreach (entry, &printer.digest->entries) {
        const struct dispatch_site *site = entry->site;
        if (!site)
            add_interpreter(page, &printer, entry->interpreter);
        else if (!site->is_of_interpreter || id_map_get(&tabled, site->interpreter) == NO_ID)
            add_site(page, &printer, site);
    }
    return page;
}

#define TARGET_COLUMNS(title)                                                                  \
    COLUMNS_OF(SHARE_COLUMN("Share"), COLUMN("Count", COLUMN_COUNT), SHARE_COLUMN("Cost"),     \
               OPTIONAL_COLUMN("Self", COLUMN_SHARE), OPTIONAL_COLUMN("Each", COLUMN_DECIMAL), \
               OPTIONAL_COLUMN("Missed", COLUMN_SHARE), FUNCTION_COLUMN(title), SOURCE_COLUMN)

/* A row of those columns that has only a count. */
static void add_count(struct page *page, uint32_t parent, uint64_t count, uint64_t whole,
                      const char *text)
{
    page_add(page, parent, (struct link){0},
             CELLS(NUMBER(percent_of(count, whole)), NUMBER(count), [6] = TEXT(text)));
}

static uint32_t add_target(struct page *page, uint32_t parent,
                           const struct dispatch_printer *printer,
                           const struct dispatch_target *target, uint64_t whole, bool is_handler)
{
    const struct profile *profile = printer->view->profile;
    const struct profile_frame *frame = &profile->frames.items[target->frame];
    const struct profile_function *function = profile_function_of(profile, target->frame);
    const bool is_told = signature_tells_arguments(profile, target);
    struct link link = is_handler ? link_to_frame(LINK_SOURCE, profile, target->frame)
                                  : link_to_function(LINK_SOURCE, profile, frame->function);
    link.link_address = is_handler ? frame->link_address : 0;
    const struct cell place =
        is_handler ? PLACE(frame->file, frame->line) : definition_cell(profile, target->frame);
    const uint32_t row = page_add(
        page, parent, link,
        CELLS(
            NUMBER(percent_of(target->weight, whole)),
            NUMBER(printer->is_counted ? target->weight : 0),
            NUMBER(cost_percent(printer, target->cost)), NUMBER(0),
            NUMBER(printer->report->evidence == EVIDENCE_TRACE
                       ? (double)target->cost / (double)target->weight
                       : 0),
            NUMBER(printer->has_predictions ? percent_of(target->mispredicted, target->weight) : 0),
            TEXT(page_text(page, "%s%s%s",
                           is_told ? function->signature
                                   : shown_name_at(profile, target->frame, target->name),
                           target->stands_for ? ": " : "", target->stands_for ?: "")),
            place.text ? place : PLACE(function->module, 0)));
    for (size_t i = 0; !is_told && i < target->argument_types.count; i++) {
        const struct argument_types *types = &target->argument_types.items[i];
        AUTO_BUFFER byte_buffer text = {0};
        if (types->types)
            append_argument_types(&text, types);
        add_count(page, row, types->weight, whole,
                  page_text(page, "with %s", types->types ? buffer_text(&text) : "unknown types"));
        page_row(page, row)->is_open = true;
    }
    return row;
}

/* Under other filters the site may be known by another copy, and then its line must do. */
static const struct dispatch_site *find_site(const struct view *view, const struct link *link)
{
    const struct dispatch_site *found = NULL;
    vec_foreach (site, &view->report->dispatch.sites) {
        if (!link_is_to(link, profile_function_of(view->profile, site->frame)) ||
            view->profile->frames.items[site->frame].line != link->line)
            continue;
        if (site_detail(view->profile, site) == link->detail)
            return site;
        found = found ?: link->line ? site : NULL;
    }
    return found;
}

static void say_advice(struct page *page, const struct view *view, const struct dispatch_site *site)
{
    vec_foreach (advice, &view->report->advice.pieces) {
        AUTO_BUFFER byte_buffer text = {0};
        if (advice->site == site)
            describe_advice(view, advice, view->width / 3, &text);
        page_say(page, "%s", buffer_text(&text));
    }
}

struct page *site_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)error;
    const struct view view = scene_usual_view(scene, VIEW_DISPATCH);
    const struct dispatch_site *site = find_site(&view, link);
    if (!site)
        return absent_page(link);
    CLEANUP(free_printer) struct dispatch_printer printer = dispatch_printer_of(&view);
    struct page *page = page_create(TARGET_COLUMNS(site->stays_in_frame ? "Handler" : "Target"));
    CLEANUP(site_words_free) struct site_words words = site_in_words(&printer, site);
    page_say(page, "%s", buffer_text(&words.heading));
    for (size_t i = 0; i < ARRAY_COUNT(words.costs); i++)
        if (words.costs[i].count)
            buffer_printf(&words.counts, ". %s", buffer_text(&words.costs[i]));
    page_say(page, "%s.", buffer_text(&words.counts));
    say_advice(page, &view, site);

    AUTO_FREE char *source = source_of(&printer, site->frame);
    const uint32_t origin = page_add_heading(
        page, ROOT_ROW, page_text(page, "The site%s%s", *source ? ": " : "", source));
    page_row(page, origin)->link = link_to_site(LINK_SOURCE, view.profile, site);
    vec_foreach (target, &site->targets)
        add_target(page, ROOT_ROW, &printer, target, site->weight, site->stays_in_frame);
    page->cursor = page->cursor ?: origin;
    return page;
}

static void add_counted_handlers(struct page *page, const struct dispatch_printer *printer,
                                 const struct interpreter *interpreter)
{
    const uint32_t heading =
        page_add_heading(page, ROOT_ROW,
                         page_text(page, "Handlers of %s: %s jumps",
                                   interpreter_name(printer->view->profile, interpreter->function),
                                   count_text(interpreter->weight).text));
    CLEANUP(id_map_free) struct id_map rows = {0};
    vec_foreach (handler, &interpreter->handlers)
        id_map_put(&rows, (uintptr_t)handler->name,
                   add_target(page, heading, printer, handler, interpreter->weight,
                              interpreter->function != NO_ID));
    vec_foreach (pair, &interpreter->pairs)
        if (id_map_get(&rows, (uintptr_t)pair->first) != NO_ID)
            add_count(page, id_map_get(&rows, (uintptr_t)pair->first), pair->count,
                      interpreter->weight, page_text(page, "then %s", pair->second));
}

static void add_sampled_handlers(struct page *page, const struct dispatch_printer *printer,
                                 const struct interpreter_costs *costs)
{
    const struct profile *profile = printer->view->profile;
    const uint32_t function = costs->interpreter->function;
    const uint32_t heading = page_add_heading(page, ROOT_ROW,
                                              page_text(page, "Handlers of %s: %.2f%% of the run",
                                                        interpreter_name(profile, function),
                                                        cost_percent(printer, costs->cost)));
    vec_foreach (cost, &costs->rows) {
        struct link link = link_to_function(LINK_SOURCE, profile, function);
        link.file = cost->handler->file;
        link.line = cost->handler->line;
        const uint32_t row = page_add(page, heading, link,
                                      CELLS(NUMBER(percent_of(cost->cost, costs->cost)), NUMBER(0),
                                            NUMBER(cost_percent(printer, cost->cost)),
                                            NUMBER(cost_percent(printer, cost->self)),
                                            [6] = TEXT(page_text(page, "%s", cost->handler->name)),
                                            PLACE(link.file, link.line)));
        vec_foreach (use, &cost->uses) {
            const struct link line = link_to_frame(LINK_SOURCE, profile, use->frame);
            page_add(page, row, line,
                     CELLS(NUMBER(percent_of(use->cost, costs->cost)), NUMBER(0),
                           NUMBER(cost_percent(printer, use->cost)),
                           NUMBER(cost_percent(printer, use->self)), [6] = TEXT(line.name),
                           PLACE(line.file, line.line)));
        }
    }
}

static bool is_asked_for(const struct link *link, const struct profile *profile, uint32_t function)
{
    return !link->identity ||
           (function != NO_ID && link_is_to(link, &profile->functions.items[function]));
}

struct page *handlers_page(struct scene *scene, const struct link *link, struct error *error)
{
    (void)error;
    const struct view view = scene_usual_view(scene, VIEW_DISPATCH);
    CLEANUP(free_printer) struct dispatch_printer printer = dispatch_printer_of(&view);
    struct page *page = page_create(TARGET_COLUMNS("Handler"));
    if (!link->identity)
        say_advice(page, &view, NULL);
    vec_foreach (costs, &view.report->handler_costs)
        if (is_asked_for(link, view.profile, costs->interpreter->function))
            add_sampled_handlers(page, &printer, costs);
    vec_foreach (entry, &printer.digest->entries)
        if (entry->interpreter && is_asked_for(link, view.profile, entry->interpreter->function))
            add_counted_handlers(page, &printer, entry->interpreter);
    return page;
}
