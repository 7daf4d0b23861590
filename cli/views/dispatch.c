/* `tracer report --dispatch` as text. */
#include "cli/terminal/terminal.h"
#include "cli/views/advice.h"
#include "cli/views/dispatch_words.h"
#include "cli/views/handlers.h"
#include "core/analysis/source_text.h"

#include <stdio.h>

static void print_site(struct dispatch_printer *printer, const struct dispatch_site *site,
                       size_t rank)
{
    CLEANUP(site_words_free) struct site_words words = site_in_words(printer, site);
    print_ranked(printer, rank, buffer_text(&words.heading));
    AUTO_FREE char *source = source_of(printer, site->frame);
    if (*source)
        print_line(printer, INDENT, source, FIT_END);
    print_line(printer, INDENT, buffer_text(&words.counts), FIT_END);
    for (size_t i = 0; i < ARRAY_COUNT(words.costs); i++)
        if (words.costs[i].count)
            print_hanging("    ", buffer_text(&words.costs[i]), printer->view->width);
    print_targets(printer, &site->targets, site->weight,
                  printer->view->row_limit == EVERY_ROW ? EVERY_ROW : TARGET_ROWS,
                  site->stays_in_frame);
}

static void print_entries(struct dispatch_printer *printer)
{
    size_t rank = 0;
    vec_foreach (entry, &printer->digest->entries) {
        if (entry->site)
            print_site(printer, entry->site, ++rank);
        else
            print_interpreter(printer, entry->interpreter, ++rank);
    }
    if (rank == 0)
        puts(printer->report->sites.count ? "\nNo call was seen to dispatch often."
                                          : "\nNo dynamic dispatch was seen.");
    const struct {
        size_t count;
        const char *before, *after;
    } unshown[] = {{printer->digest->other_site_count, "more ", "(--limit 0)"},
                   {printer->digest->internal_site_count, "", "of the runtime (--frames native)"},
                   {printer->report->hidden_linkage_count, "", "of linkage (--linkage)"}};
    AUTO_BUFFER byte_buffer line = {0};
    for (size_t i = 0; i < ARRAY_COUNT(unshown); i++)
        if (unshown[i].count)
            buffer_printf(&line, "%s%s %ssite%s %s", line.count ? "; " : "",
                          count_text(unshown[i].count).text, unshown[i].before,
                          plural(unshown[i].count), unshown[i].after);
    if (line.count == 0)
        return;
    buffer_append_u8(&line, '.');
    putchar('\n');
    print_wrapped(buffer_text(&line), printer->view->width);
}

void print_dispatch(const struct view *view)
{
    struct dispatch_printer printer = dispatch_printer_of(view);
    AUTO_BUFFER byte_buffer evidence = {0};
    describe_dispatch_evidence(&printer, &evidence);
    print_wrapped(buffer_text(&evidence), view->width);
    print_handler_costs(&printer);
    print_entries(&printer);
    if (printer.report->sites.count)
        print_advice(view);
    source_cache_free(&printer.sources);
}
