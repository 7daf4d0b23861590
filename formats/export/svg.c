/*
 * A flame graph. It is complete without its script, which adds zoom and search. The root is at the
 * top, so that the first screen of a deep graph is not empty.
 */
#include "core/analysis/call_tree.h"
#include "core/base/text.h"
#include "formats/export/depth.h"
#include "formats/export/inverted.h"
#include "formats/export/svg_colors.h"
#include "formats/export/svg_script.h"

#include <inttypes.h>

enum {
    ROW_HEIGHT = 17,
    BAR_HEIGHT = 72,
    STATIC_COLUMNS = 164, /* letters across a page of 1200 pixels; the script fits the real one */
    /* Beyond these a browser is slow. */
    MAX_FRAMES = 30000,
    MAX_DEPTH = 1000,
};

struct graph {
    const struct profile *profile;
    const struct profile_event *event;
    FILE *out;
    uint64_t total;
    uint32_t height;
    bool is_inverted;
    bool is_in_page;
    bool has_kind[CODE_KINDS];
    bool has_pale_frames;
};

struct box {
    const char *name;
    const struct profile_function *function; /* NULL for the root */
    uint64_t start;
    uint64_t weight;
    uint32_t depth;
    bool is_inlined;
};

/* Writes up to `limit` characters, and returns the whole length in the script's UTF-16 units. */
static size_t write_text(FILE *out, const char *text, size_t limit)
{
    AUTO_BUFFER byte_buffer printable = {0};
    text_append_printable(&printable, text);
    size_t units = 0;
    for (const char *at = buffer_text(&printable); *at; limit -= limit > 0) {
        const char *start = at;
        const uint32_t c = utf8_next(&at);
        units += c > 0xffff ? 2 : 1;
        if (limit == 0)
            continue;
        if (c == 0xfffe || c == 0xffff) /* XML has no way to write these */
            fputs("&#xfffd;", out);
        else if (c == '<' || c == '>' || c == '&')
            fputs(c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;", out);
        else
            fwrite(start, 1, (size_t)(at - start), out);
    }
    return units;
}

static size_t text_units(const char *text)
{
    return write_text(NULL, text, 0);
}

static void write_weight(const struct graph *graph, uint64_t weight)
{
    if (graph->event->unit != UNIT_NANOSECONDS)
        fprintf(graph->out, "%" PRIu64, weight);
    else if (weight >= NS_PER_SECOND)
        fprintf(graph->out, "%.2f s", (double)weight / 1e9);
    else if (weight >= 100000)
        fprintf(graph->out, "%.2f ms", (double)weight / 1e6);
    else
        fprintf(graph->out, "%" PRIu64 " ns", weight);
}

static void write_fill(FILE *out, struct color color)
{
    fprintf(out, "fill=\"#%02x%02x%02x\"", color.red, color.green, color.blue);
}

static void write_tooltip(const struct graph *graph, const struct box *box)
{
    FILE *out = graph->out;
    fputs("<title>", out);
    write_text(out, box->name, SIZE_MAX);
    fputs(" (", out);
    write_weight(graph, box->weight);
    fprintf(out, ", %.2f%%)%s", 100.0 * (double)box->weight / (double)graph->total,
            box->is_inlined ? " inlined" : "");
    if (box->function && *box->function->module) {
        fputs(" in ", out);
        write_text(out, box->function->module, SIZE_MAX);
    }
    if (box->function && box->function->file) {
        fputs(", ", out);
        write_text(out, path_base_name(box->function->file), SIZE_MAX);
        fprintf(out, ":%u", box->function->line);
    }
    fputs("</title>", out);
}

static void write_box(struct graph *graph, const struct box *box)
{
    FILE *out = graph->out;
    const double left = 100.0 * (double)box->start / (double)graph->total;
    const double width = 100.0 * (double)box->weight / (double)graph->total;
    const uint32_t top = BAR_HEIGHT + box->depth * ROW_HEIGHT;
    const size_t length = text_units(box->name);
    fprintf(out, "<g data-f=\"%" PRIu64 " %" PRIu64 " %u %zu\">", box->start, box->weight,
            box->depth, length);
    write_tooltip(graph, box);
    fprintf(out, "<rect x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%d\" ", left, top, width,
            ROW_HEIGHT - 1);
    write_fill(out, color_of(box->function, box->is_inlined));
    const size_t kind = code_kind_of(box->function, box->is_inlined);
    graph->has_kind[kind] = true;
    graph->has_pale_frames |= box->is_inlined && kind == code_kind_of(box->function, false);
    fprintf(out, "/><text x=\"%.4f%%\" dx=\"3\" y=\"%u\">", left, top + 12);
    const size_t room = (size_t)MAX_OF(width / 100 * STATIC_COLUMNS - 1, 0);
    if (room >= 3) {
        write_text(out, box->name, length <= room ? room : room - 2);
        fputs(length <= room ? "" : "..", out);
    }
    fputs("</text></g>\n", out);
}

static void write_heading(const struct graph *graph)
{
    fputs(graph->is_inverted ? "Inverted, " : "", graph->out);
    write_text(graph->out, graph->profile->target ? graph->profile->target : "Flame graph", 60);
    fputs(": ", graph->out);
    write_weight(graph, graph->total);
    fputs(graph->event->unit == UNIT_NANOSECONDS ? " of " : " ", graph->out);
    write_text(graph->out, graph->event->name, 40);
}

static void write_start(const struct graph *graph)
{
    FILE *out = graph->out;
    if (graph->is_in_page) {
        fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><title>", out);
        write_heading(graph);
        fputs("</title></head>\n<body style=\"margin: 0\">\n", out);
    } else {
        fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n", out);
    }
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%u\" "
            "data-total=\"%" PRIu64 "\">\n<title>",
            graph->height, graph->total);
    write_heading(graph);
    fprintf(out,
            "</title>\n<style>\n%s</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n<g id=\"frames\">\n",
            svg_style);
}

static void write_legend(const struct graph *graph)
{
    enum {
        LETTER_WIDTH = 7,
        KEY_WIDTH = 14,
        SPACING = 16
    };
    FILE *out = graph->out;
    size_t x = 8;
    fputs("<g id=\"legend\">\n", out);
    for (size_t kind = 0; kind < CODE_KINDS; kind++) {
        const char *title = code_kinds[kind].title;
        if (!graph->has_kind[kind] || !title)
            continue;
        fprintf(out, "<rect x=\"%zu\" y=\"49\" width=\"10\" height=\"10\" ", x);
        write_fill(out, code_kinds[kind].color);
        fprintf(out, "/><text x=\"%zu\" y=\"58\">%s</text>\n", x + KEY_WIDTH, title);
        x += KEY_WIDTH + LETTER_WIDTH * strlen(title) + SPACING;
    }
    if (graph->has_pale_frames)
        fprintf(out, "<text x=\"%zu\" y=\"58\">(paler if inlined)</text>\n", x);
    fputs("</g>\n", out);
}

/* The bar comes last, so that it stays above the frames that scroll beneath it. */
static void write_end(const struct graph *graph)
{
    FILE *out = graph->out;
    fprintf(out,
            "</g>\n<g id=\"bar\">\n<rect width=\"100%%\" height=\"%d\" fill=\"#f3f3f3\"/>\n"
            "<text id=\"heading\" x=\"8\" y=\"20\">",
            BAR_HEIGHT - 6);
    write_heading(graph);
    fputs("</text>\n", out);
    write_legend(graph);
    fprintf(out,
            "<text id=\"details\" x=\"8\" y=\"40\">%sClick a frame to zoom; / searches; "
            "Esc resets.</text>\n"
            "<svg x=\"100%%\" overflow=\"visible\">\n"
            "<rect x=\"-430\" width=\"430\" height=\"28\" fill=\"#f3f3f3\"/>\n"
            "<text id=\"reset\" class=\"hidden\" x=\"-422\" y=\"20\">Reset zoom</text>\n"
            "<text id=\"matched\" x=\"-216\" y=\"20\" text-anchor=\"end\"/>\n"
            "<foreignObject x=\"-208\" y=\"4\" width=\"200\" height=\"24\">"
            "<input xmlns=\"http://www.w3.org/1999/xhtml\" id=\"search\" type=\"search\" "
            "placeholder=\"Search\"/></foreignObject>\n</svg>\n</g>\n"
            "<script><![CDATA[\n%s]]></script>\n</svg>\n%s",
            graph->is_inverted ? "Each function's own cost, with its callers beneath. " : "",
            svg_script, graph->is_in_page ? "</body></html>\n" : "");
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The greatest weight that is left out. A caller never weighs less than its callee. */
static uint64_t choose_cutoff(const cost_rows *tree)
{
    u64_vec weights = {0};
    vec_foreach (row, tree)
        if (row->depth < MAX_DEPTH)
            vec_push(&weights, row->total);
    vec_sort(&weights, compare_descending);
    const uint64_t cutoff = weights.count > MAX_FRAMES ? weights.items[MAX_FRAMES] : 0;
    vec_free(&weights);
    return cutoff;
}

/* Sets the greatest weight that the rows leave out. */
static cost_rows build_tree(const struct export_request *request, uint64_t *cutoff)
{
    *cutoff = 0;
    return request->is_inverted
               ? inverted_tree_build(request->profile, request->event,
                                     (struct inverted_limits){MAX_DEPTH, MAX_FRAMES}, cutoff)
               : call_tree_build(request->profile, request->event, GROUP_BY_FUNCTION);
}

static void write_graph(const struct export_request *request, bool is_in_page)
{
    const struct profile *profile = request->profile;
    struct graph graph = {.profile = profile,
                          .event = &profile->events.items[request->event],
                          .out = request->out,
                          .total = profile_event_totals(profile, request->event).weight,
                          .is_inverted = request->is_inverted,
                          .is_in_page = is_in_page};
    uint64_t left_out;
    cost_rows tree = build_tree(request, &left_out);
    const uint64_t cutoff = MAX_OF(choose_cutoff(&tree), left_out);
    uint32_t rows = 1;
    vec_foreach (row, &tree)
        if (row->total > cutoff)
            rows = MAX_OF(rows, row->depth + 2);
    if (cutoff)
        notices_add(request->notices, "the graph leaves out frames of up to %.2g%%",
                    100.0 * (double)cutoff / (double)graph.total);
    if (rows > MAX_DEPTH + 1)
        notices_add(request->notices, "the graph cuts stacks after %d frames", MAX_DEPTH);
    graph.height = BAR_HEIGHT + MIN_OF(rows, MAX_DEPTH + 2) * ROW_HEIGHT;

    write_start(&graph);
    write_box(&graph, &(struct box){.name = "all", .weight = graph.total});
    uint64_t next_start[MAX_DEPTH + 2] = {0};
    vec_foreach (row, &tree) {
        if (row->depth > MAX_DEPTH)
            continue;
        const struct profile_function *function =
            row->depth < MAX_DEPTH ? profile_function_of(profile, row->frame) : NULL;
        const uint64_t start = next_start[row->depth + 1] = next_start[row->depth];
        next_start[row->depth] += row->total;
        if (row->total > cutoff)
            write_box(&graph,
                      &(struct box){function ? function->shown_name : DEEPER_FRAMES_NAME, function,
                                    start, row->total, row->depth + 1, row->is_inlined});
    }
    write_end(&graph);
    vec_free(&tree);
}

void export_svg(const struct export_request *request)
{
    write_graph(request, false);
}

void export_html(const struct export_request *request)
{
    write_graph(request, true);
}
