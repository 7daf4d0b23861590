#include "cli/views/advice.h"

#include "cli/terminal/terminal.h"
#include "cli/views/targets.h"
#include "core/base/text.h"
#include "core/profile/shown_names.h"

#include <math.h>
#include <stdio.h>

enum {
    JSON_NAME_WIDTH = 4096
};

/* What to do where, and the evidence. */
struct wording {
    byte_buffer action;
    byte_buffer reason;
};

static void wording_free(struct wording *wording)
{
    buffer_free(&wording->action);
    buffer_free(&wording->reason);
}

/* Other runtimes learn the classes as they run, and their dispatchers may be generated code. */
static bool infers_types(const struct profile *profile, const struct advice *advice)
{
    const struct profile_function *function = profile_function_of(profile, advice->frame);
    return !profile->dispatch_role_of ||
           profile->dispatch_role_of(function->name, function->language).needs_dispatcher;
}

static void explain_site(const struct view *view, const struct advice *advice, size_t name_width,
                         byte_buffer *out)
{
    const struct dispatch_site *site = advice->site;
    const enum dispatch_evidence evidence = view->report->dispatch.evidence;
    if (advice->kind == ADVICE_DEVIRTUALIZE) {
        buffer_printf(out, "%.1f%% of its %s to ",
                      percent_of(site->targets.items[0].weight, site->weight),
                      evidence == EVIDENCE_CALL_STACKS ? "cost goes" : "calls go");
        append_fitted(
            out,
            shown_name_at(view->profile, site->targets.items[0].frame, site->targets.items[0].name),
            name_width, FIT_FUNCTION);
        buffer_append_text(out, site->targets.count > 1
                                    ? ". Test for that target, and call it directly."
                                    : ". Call that directly.");
        if (!profile_function_of(view->profile, advice->frame)->language &&
            evidence != EVIDENCE_PROBES)
            buffer_printf(out, " clang and rustc do that, given %s'tracer export --format llvm'.",
                          evidence == EVIDENCE_CALL_STACKS ? "a trace and " : "");
    } else if (advice->kind == ADVICE_GROUP_BY_TYPE) {
        buffer_printf(
            out,
            "Its %zu targets come in no pattern, so %s%.0f%% are mispredicted. If the order is "
            "free, sort by target.",
            site->targets.count, evidence == EVIDENCE_TRACE ? "at least " : "",
            percent_of(likely_misses(site->mispredicted, site->changes, site->history_misses),
                       site->weight));
    } else {
        buffer_append_text(out, "Each call goes through ");
        append_fitted(out, site->through, name_width, FIT_FUNCTION);
        buffer_append_text(
            out, !advice->is_typing ? ". Let the compiler know the callee or the types here."
                 : infers_types(view->profile, advice)
                     ? ". Give its values concrete types or a small union, or assert their types."
                     : ". Let only one or two classes reach this call, so that it can be inlined.");
    }
}

static struct wording put_in_words(const struct view *view, const struct advice *advice,
                                   size_t name_width)
{
    static const char *const verbs[] = {[ADVICE_DEVIRTUALIZE] = "Devirtualize ",
                                        [ADVICE_GROUP_BY_TYPE] = "Group by type: ",
                                        [ADVICE_AVOID_DISPATCHER] = "Avoid the dispatcher: ",
                                        [ADVICE_FUSE] = "Fuse "};
    struct wording wording = {0};
    buffer_append_text(&wording.action, verbs[advice->kind]);
    if (advice->kind == ADVICE_FUSE) {
        append_fitted(&wording.action, advice->pair->first, name_width, FIT_FUNCTION);
        buffer_append_text(&wording.action, " with ");
        append_fitted(&wording.action, advice->pair->second, name_width, FIT_FUNCTION);
        buffer_printf(&wording.reason,
                      "They are %.1f%% of all pairs. Where they are neighbours in the bytecode, "
                      "one opcode can do both.",
                      percent_of(advice->pair->count, advice->interpreter->weight));
    } else {
        const struct profile_frame *frame = &view->profile->frames.items[advice->frame];
        if (advice->has_variants) {
            append_fitted(&wording.action, profile_function_of(view->profile, advice->frame)->name,
                          name_width, FIT_FUNCTION);
            buffer_printf(&wording.action, " at %s:%u", path_base_name(frame->file ?: ""),
                          frame->line);
        } else {
            append_place(&wording.action, view->profile, advice->frame, name_width);
        }
        explain_site(view, advice, name_width, &wording.reason);
    }
    if (view->report->dispatch.model.is_of_whole_run)
        buffer_printf(&wording.action, " (saves about %.*f%%)", advice->saving < 0.01,
                      100 * advice->saving);
    else
        buffer_printf(&wording.action, " (%.0f%% of the counted dispatches)", 100 * advice->saving);
    return wording;
}

void print_advice(const struct view *view)
{
    const struct advice_list *list = &view->report->advice;
    puts("\nTo act on:");
    vec_foreach (advice, &list->pieces) {
        CLEANUP(wording_free) struct wording wording = put_in_words(view, advice, view->width / 3);
        print_hanging("    ", buffer_text(&wording.action), view->width);
        print_hanging("        ", buffer_text(&wording.reason), view->width);
    }
    const bool is_sampled = view->report->dispatch.evidence == EVIDENCE_CALL_STACKS;
    const struct advice *lookup =
        list->pieces.count && list->pieces.items->is_typing ? list->pieces.items : NULL;
    AUTO_BUFFER byte_buffer text = {0};
    if (list->pieces.count == 0)
        buffer_printf(&text, "Nothing%s that is likely to save 1%%.",
                      list->withheld_count ? " in your own code" : "");
    if (list->withheld_count)
        buffer_printf(&text, "%sThere is advice on code of a library or a runtime: --advise-on %s",
                      text.count ? " " : "", list->withheld_module);
    else if (is_sampled && lookup && infers_types(view->profile, lookup))
        buffer_printf(
            &text, "%sSamples miss brief targets; 'tracer record --dispatch %s' counts them all.",
            text.count ? " " : "", lookup->site->through);
    else if (is_sampled && view->report->digest.entries.count)
        buffer_printf(&text, "%sSamples do not tell what is mispredicted; a trace does.",
                      text.count ? " " : "");
    if (text.count)
        print_hanging("    ", buffer_text(&text), view->width);
}

void describe_advice(const struct view *view, const struct advice *advice, size_t name_width,
                     byte_buffer *out)
{
    CLEANUP(wording_free) struct wording wording = put_in_words(view, advice, name_width);
    buffer_printf(out, "%s. %s", buffer_text(&wording.action), buffer_text(&wording.reason));
}

void write_advice(struct json_writer *json, const struct view *view)
{
    json_write_array_start(json, "advice");
    vec_foreach (advice, &view->report->advice.pieces) {
        const struct profile_frame *frame = &view->profile->frames.items[advice->frame];
        AUTO_BUFFER byte_buffer text = {0};
        describe_advice(view, advice, JSON_NAME_WIDTH, &text);
        json_write_object_start(json, NULL);
        json_write_text(json, "kind", advice_kind_name(advice->kind));
        json_write_text(json, "function", profile_function_of(view->profile, advice->frame)->name);
        json_write_text(json, "file", frame->file);
        json_write_u64(json, "line", frame->line);
        json_write_double(json, "saving",
                          view->report->dispatch.model.is_of_whole_run ? 100 * advice->saving
                                                                       : NAN);
        json_write_text(json, "text", buffer_text(&text));
        json_write_object_end(json);
    }
    json_write_array_end(json);
}
