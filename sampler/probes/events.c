#include "sampler/probes/events.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_OWN_EVENTS = 6, /* up to this many probes get events of their own, as perf's users expect */
    MAX_NAME_STEM = 40,
    CALLER_DUMP_SIZE = 256, /* enough for the nearest callers of most functions' entries */
    DISPATCH_DUMP_SIZE = 512,
    DEFAULT_PROBE_DUMP_SIZE = 16384,
};

static void append_operand(const struct probe_plan *plan, uint32_t site,
                           const struct operand *operand, byte_buffer *out)
{
    const uint64_t displacement = (uint64_t)operand->displacement;
    /* The kernel adds such an offset to where the site's part of the file is mapped. */
    const uint64_t to_file_offset =
        plan->places.items[site].file_offset - plan->definitions.sites.items[site].link_address;
    if (operand->kind == OPERAND_CONSTANT)
        buffer_printf(out, "\\0x%" PRIx64, displacement);
    else if (operand->kind == OPERAND_REGISTER)
        buffer_printf(out, "%%%s", register_kernel_name(plan->arch, operand->base));
    else if (operand->is_link_address)
        buffer_printf(out, "@+%" PRId64, (int64_t)(displacement + to_file_offset));
    else if (operand->base == NO_REGISTER)
        buffer_printf(out, "@0x%" PRIx64, displacement);
    else
        buffer_printf(out, "%+" PRId64 "(%%%s)", operand->displacement,
                      register_kernel_name(plan->arch, operand->base));
}

static void append_type(const struct site_value *value, byte_buffer *out)
{
    if (value->kind == ARGUMENT_TEXT)
        buffer_append_text(out, ":string");
    else
        buffer_printf(out, ":%c%d", value->kind == ARGUMENT_SIGNED ? 's' : 'u',
                      8 * value->field_size);
}

void probe_site_append_fields(const struct probe_plan *plan, uint32_t site, byte_buffer *out)
{
    const struct probe_site *defined = &plan->definitions.sites.items[site];
    buffer_printf(out, "site=\\%u:u32 sp=%%%s:x64", site,
                  plan->places.items[site].fetches_frame_pointer ? "bp" : "sp");
    for (size_t i = 0; i < defined->value_count; i++) {
        const struct value_place *place = &plan->places.items[site].values[i];
        if (defined->values[i].source != VALUE_IN_FIELD)
            continue;
        const size_t depth =
            (size_t)place->indirections + (defined->values[i].kind == ARGUMENT_TEXT);
        buffer_printf(out, " arg%zu=", i + 1);
        for (size_t level = 0; level < depth; level++)
            buffer_printf(out, "%+d(", level ? 0 : place->text_offset);
        append_operand(plan, site, &place->operand, out);
        for (size_t level = 0; level < depth; level++)
            buffer_append_u8(out, ')');
        append_type(&defined->values[i], out);
    }
}

static const struct probe *counted_probe(const struct probe_plan *plan,
                                         const struct probe_site *site)
{
    return site->flags & SITE_COUNTS ? &plan->definitions.probes.items[site->probe] : NULL;
}

static const char *title_of(const struct probe_plan *plan, const struct probe_site *site)
{
    static const char *const shared[] = {[PROBE_FUNCTION] = "entries",
                                         [PROBE_USDT] = "usdt",
                                         [PROBE_ALLOCATOR] = "allocators",
                                         [PROBE_DISPATCH] = "dispatches"};
    const struct probe *probe = counted_probe(plan, site);
    if (!probe)
        return "exits";
    size_t of_its_kind = 0;
    vec_foreach (other, &plan->definitions.probes)
        of_its_kind += other->kind == probe->kind;
    return of_its_kind > MAX_OWN_EVENTS ? shared[probe->kind] : probe->name;
}

/* Equal for sites that can share an event, and with it any BPF program. */
static const char *sharing_key(struct probe_events *events, const struct probe_plan *plan,
                               uint32_t site)
{
    const struct probe_site *defined = &plan->definitions.sites.items[site];
    const struct probe *probe = counted_probe(plan, defined);
    AUTO_BUFFER byte_buffer key = {0};
    buffer_printf(&key, "%d %s", probe ? (int)probe->kind : -1, title_of(plan, defined));
    if (events->tracefs && probe && site_is_thinned(&plan->definitions, defined))
        buffer_printf(&key, " %u %d", defined->frame_size,
                      defined->flags & (SITE_MAY_TAIL_CALL | SITE_IS_OF_BUFFER));
    for (size_t i = 0; i < defined->value_count; i++) {
        buffer_printf(&key, " %u", defined->values[i].source);
        append_type(&defined->values[i], &key);
        if (defined->values[i].source == VALUE_SENT_AHEAD)
            buffer_printf(&key, "@%u", site);
    }
    return string_pool_intern(&events->strings, buffer_text(&key));
}

static const char *tracefs_name(struct probe_events *events, const char *title)
{
    AUTO_FREE char *stem = xstrndup(title, MAX_NAME_STEM);
    for (char *at = stem; *at; at++)
        *at = isalnum((unsigned char)*at) ? *at : '_';
    return string_pool_printf(&events->strings, "%s%zu_%s", events->name_prefix,
                              events->names.count, stem);
}

struct event probe_event_create(const struct event_support *support, const char *name,
                                uint32_t type, uint64_t config)
{
    struct event event = {.name = xstrdup(name),
                          .attr = {.type = type,
                                   .config = config,
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_RAW}};
    sampling_set_common_fields(support, &event);
    vec_foreach (cpu, &support->pmus->online_cpus)
        vec_push(&event.cpus, *cpu);
    return event;
}

static void add_dump(struct perf_event_attr *attr, uint64_t registers, uint32_t size)
{
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = registers;
    attr->sample_stack_user = size;
}

uint32_t probe_dump_size(const struct sampling_options *sampling)
{
    if (sampling->call_graph == CALL_GRAPH_DWARF)
        return sampling->stack_dump_size ?: DEFAULT_PROBE_DUMP_SIZE;
    /* Frame pointers alone would miss the caller of a function that has no frame yet. */
    return sampling->call_graph == CALL_GRAPH_NONE ? 0 : DISPATCH_DUMP_SIZE;
}

static struct event create_event(const struct probe_events *events, const char *name,
                                 uint64_t tracepoint)
{
    if (events->tracefs)
        return probe_event_create(events->support, name, PERF_TYPE_TRACEPOINT, tracepoint);
    struct event event =
        probe_event_create(events->support, name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    event.attr.exclude_kernel = event.attr.exclude_hv = event.attr.exclude_callchain_kernel = true;
    return event;
}

static void add_backtrace_event(struct probe_events *events, const char *title, uint64_t id)
{
    struct event event =
        create_event(events, string_pool_printf(&events->strings, "%s/backtrace", title), id);
    const struct sampling_options dwarf = {.stack_dump_size = probe_dump_size(events->sampling)};
    sampling_set_call_graph(&dwarf, events->support, &event.attr);
    /* The kernel serves a tracepoint's events in the reverse of the order that it scheduled them
       in. So this one comes second, and the hit's time does not include the copying. */
    event.attr.pinned = true;
    *vec_last(&events->backtrace_of_event) = (uint32_t)events->backtraces.count;
    vec_push(&events->backtraces, event);
}

static bool add_event(struct probe_events *events, const struct probe_plan *plan,
                      const struct probe_site *site, struct error *error)
{
    /* The frame pointer, the stack pointer, the pc and any link register. */
    const uint64_t few_registers = ARCH_HOST == ARCH_ARM64 ? UINT64_C(0xf) << 29 : 0x7 << 6;
    uint64_t id = 0;
    if (events->tracefs &&
        !tracefs_event_id(events->tracefs, *vec_last(&events->names), &id, error))
        return false;
    const char *title = title_of(plan, site);
    struct event event = create_event(events, title, id);
    const struct probe *probe = counted_probe(plan, site);
    if (probe)
        add_dump(&event.attr, few_registers,
                 probe->kind == PROBE_DISPATCH ? DISPATCH_DUMP_SIZE : CALLER_DUMP_SIZE);
    vec_push(&events->hits, event);
    vec_push(&events->backtrace_of_event, NO_ID);
    if (probe && probe_dump_size(events->sampling))
        add_backtrace_event(events, title, id);
    return true;
}

static bool define_site(struct probe_events *events, const struct probe_plan *plan, uint32_t site,
                        struct id_map *event_of_key, struct error *error)
{
    const struct probe_site *defined = &plan->definitions.sites.items[site];
    const uint64_t key = (uintptr_t)sharing_key(events, plan, site);
    const bool is_new = id_map_get(event_of_key, key) == NO_ID;
    if (is_new) {
        id_map_put(event_of_key, key, (uint32_t)events->names.count);
        vec_push(&events->names, tracefs_name(events, title_of(plan, defined)));
    }
    vec_push(&events->event_of_site, id_map_get(event_of_key, key));
    if (!events->tracefs)
        return !is_new || add_event(events, plan, defined, error);
    AUTO_BUFFER byte_buffer fields = {0};
    probe_site_append_fields(plan, site, &fields);
    const struct site_place *place = &plan->places.items[site];
    const struct uprobe uprobe = {events->names.items[*vec_last(&events->event_of_site)],
                                  defined->path, place->file_offset, place->semaphore_file_offset,
                                  buffer_text(&fields)};
    return tracefs_define(events->tracefs, &uprobe, error) &&
           (!is_new || add_event(events, plan, defined, error));
}

bool probe_events_define(struct probe_events *events, const struct probe_plan *plan,
                         const struct probe_rings *rings, struct error *error)
{
    events->hit_counters = (struct counter_set){
        .support = events->support, .events = &events->hits, .rings = &rings->hits};
    const struct ring_set *for_backtraces =
        rings->backtraces.rings.count ? &rings->backtraces : &rings->hits;
    events->backtrace_counters = (struct counter_set){
        .support = events->support, .events = &events->backtraces, .rings = for_backtraces};
    CLEANUP(id_map_free) struct id_map event_of_key = {0};
    for (uint32_t site = 0; site < plan->places.count; site++)
        if (!define_site(events, plan, site, &event_of_key, error))
            return false;
    return true;
}

void probe_events_close(struct probe_events *events)
{
    counter_set_close(&events->backtrace_counters);
    counter_set_close(&events->hit_counters);
    event_list_free(&events->backtraces);
    event_list_free(&events->hits);
    vec_free(&events->event_of_site);
    vec_free(&events->backtrace_of_event);
    vec_free(&events->names);
    string_pool_free(&events->strings);
}

void probe_events_stand_for_breakpoints(struct probe_events *events,
                                        const struct perf_event_attr *breakpoint)
{
    event_list *const lists[] = {&events->hits, &events->backtraces};
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++) {
        vec_foreach (event, lists[i]) {
            event->attr.type = breakpoint->type;
            event->attr.config = breakpoint->config;
            event->attr.bp_type = breakpoint->bp_type;
            event->attr.bp_len = breakpoint->bp_len;
        }
    }
}

void probe_events_enable(const struct probe_events *events)
{
    counter_set_enable(&events->backtrace_counters);
    counter_set_enable(&events->hit_counters);
}

void probe_events_disable(const struct probe_events *events)
{
    counter_set_disable(&events->hit_counters);
    counter_set_disable(&events->backtrace_counters);
}
