/* What is known of dispatch, in sentences for the report and the browser. */
#pragma once

#include "cli/views/targets.h"

/* The caller frees its sources. */
struct dispatch_printer dispatch_printer_of(const struct view *view);

void describe_dispatch_evidence(const struct dispatch_printer *printer, byte_buffer *out);

struct site_words {
    byte_buffer heading;
    byte_buffer counts;
    byte_buffer costs[3]; /* any may be empty */
};

struct site_words site_in_words(const struct dispatch_printer *printer,
                                const struct dispatch_site *site);
void site_words_free(struct site_words *words);
