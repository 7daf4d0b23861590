/*
 * The pages of the browser, each made from a scene for a link. A page that has a row maker borrows
 * the scene; any other only the analyzer's strings.
 */
#pragma once

#include "cli/browser/page.h"
#include "cli/browser/scene.h"

/* NULL after a failure. */
struct page *page_for(struct scene *scene, const struct link *link, struct error *error);

/* NULL for a tab that this recording has nothing for. */
const char *tab_title(struct scene *scene, enum link_kind tab);

typedef struct page *page_builder(struct scene *scene, const struct link *link,
                                  struct error *error);

page_builder functions_page, lines_page, function_page, tree_page;
page_builder dispatch_page, site_page, handlers_page;
page_builder source_page, code_page;
page_builder compile_page, pauses_page, allocations_page, probes_page, probe_page;
page_builder summary_page, threads_page, events_page, help_page;

#define COLUMN(name, of_kind) ((struct page_column){.title = (name), .kind = (of_kind)})
#define OPTIONAL_COLUMN(name, kind) ((struct page_column){(name), (kind), .is_optional = true})
#define FUNCTION_COLUMN(name) ((struct page_column){(name), COLUMN_FUNCTION, .is_main = true})
#define MAIN_COLUMN(name) ((struct page_column){(name), COLUMN_TEXT, .is_main = true})
#define SHARE_COLUMN(name) COLUMN(name, COLUMN_SHARE)
#define SOURCE_COLUMN COLUMN("Source", COLUMN_PLACE)
#define COLUMNS_OF(...) ((const struct page_column[]){__VA_ARGS__, {0}})

/* For a link to something that the filters have left out. */
struct page *absent_page(const struct link *link);

/* For a page that tells who calls whom. */
void say_if_folded(struct page *page, const struct scene *scene);

/* A choice of that time, and of the thread unless it is NULL. */
struct link link_to_period(struct page *page, struct time_range range, const char *thread);

/* Where the frame's function is defined, or else the frame's line. */
struct cell definition_cell(const struct profile *profile, uint32_t frame);

/* Marks the row of a function as inlined, and gives it its tint. */
void describe_function_row(struct row *row, const struct profile *profile,
                           const struct cost_row *cost);
