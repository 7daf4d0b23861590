#include "symbolize/trace/coresight.h"

#include "core/cursor.h"

#include <opencsd/c_api/opencsd_c_api.h>
#include <pthread.h>

enum {
    FRAME_SIZE = 16,
    CHANNEL_COUNT = 128,
    RAW_FORMAT_FLAG = 0x100,
    AUX_FORMAT_MASK = 0xff00,
};

static bool belongs_to(const struct trace_account *account, const struct perf_auxtrace *head)
{
    if (head->cpu >= 0 && account->id.cpu >= 0)
        return account->id.cpu == head->cpu;
    return head->tid == account->id.tid || head->tid < 0;
}

/* The part of the chunk that the account is about; false if there is none. */
static bool locate(const struct trace_account *account, const struct trace_chunk *chunk,
                   struct trace_segment *segment)
{
    uint64_t offset = account->aux.aux_offset;
    uint64_t size = account->aux.size;
    /* A snapshot's offset marks its end, and it may have been longer than the buffer. */
    if (account->aux.flags & PERF_AUX_FLAG_OVERWRITE) {
        size = MIN_OF(size, chunk->bytes.size);
        offset -= size;
    }
    segment->start = offset - chunk->head.aux_offset;
    segment->size = size;
    return belongs_to(account, &chunk->head) && segment->start < chunk->bytes.size &&
           size <= chunk->bytes.size - segment->start;
}

static struct trace_segment segment_in(const struct trace_recording *recording, uint32_t index)
{
    const struct trace_chunk *chunk = &recording->chunks.items[index];
    return (struct trace_segment){.buffer = chunk->head.buffer,
                                  .first_chunk = index,
                                  .size = chunk->bytes.size,
                                  .time = UINT64_MAX - 1,
                                  .tid = chunk->head.cpu >= 0 ? -1 : chunk->head.tid,
                                  .cpu = chunk->head.cpu,
                                  .is_formatted = true};
}

/* Starts at the chunk that the last account was in, as both lists are roughly in time order. */
static bool find_segment(const struct trace_recording *recording,
                         const struct trace_account *account, uint32_t *hint,
                         struct trace_segment *segment)
{
    const size_t count = recording->chunks.count;
    for (size_t tried = 0; tried < 2 * count; tried++) {
        const size_t index = tried % 2 ? *hint - (tried + 1) / 2 : *hint + tried / 2;
        if (index >= count)
            continue;
        *segment = segment_in(recording, (uint32_t)index);
        if (locate(account, &recording->chunks.items[index], segment)) {
            *hint = (uint32_t)index;
            return true;
        }
    }
    return false;
}

struct run_ends {
    struct id_map index_by_tid;
    u64_vec times;
};

/* An account is dated at the end of its run. An emulated run has times of its own, from its start.
 */
static uint64_t time_of(const struct trace_recording *recording,
                        const struct trace_account *account, struct run_ends *ends)
{
    if (!recording->file->metadata.emulator)
        return account->id.time ?: UINT64_MAX - 1;
    uint64_t ignored = 0;
    const uint32_t previous = id_map_get(&ends->index_by_tid, (uint32_t)account->id.tid);
    id_map_put(&ends->index_by_tid, (uint32_t)account->id.tid, (uint32_t)ends->times.count);
    vec_push(&ends->times, account->id.time);
    return previous != NO_ID ? ends->times.items[previous]
                             : trace_life_of(recording, account->id.tid, 0, &ignored)->time;
}

void coresight_split(const struct trace_recording *recording, trace_segments *segments)
{
    AUTO_FREE bool *is_accounted = xcalloc(recording->chunks.count, sizeof *is_accounted);
    uint32_t hint = 0;
    struct run_ends ends = {0};
    vec_foreach (account, &recording->accounts) {
        const uint64_t flags = account->aux.flags;
        struct trace_segment segment = {0};
        const bool is_found =
            account->aux.size && find_segment(recording, account, &hint, &segment);
        if (is_found)
            is_accounted[segment.first_chunk] = true;
        segment.tid = account->id.tid >= 0 || !is_found ? account->id.tid : segment.tid;
        segment.cpu = account->id.cpu >= 0 || !is_found ? account->id.cpu : segment.cpu;
        segment.time = time_of(recording, account, &ends);
        segment.is_formatted = (flags & AUX_FORMAT_MASK) != RAW_FORMAT_FLAG;
        /* A formatted sink loses the start of a run; TRBE stops, and so loses what follows. */
        const bool has_loss = flags & (PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_COLLISION);
        segment.follows_loss = has_loss && segment.is_formatted;
        if (is_found)
            vec_push(segments, segment);
        const bool is_missing =
            !is_found && account->aux.size && !trace_recording_is_snapshot(recording);
        if (is_missing || (has_loss && !(is_found && segment.is_formatted))) {
            segment.size = 0;
            segment.follows_loss = true;
            vec_push(segments, segment);
        }
    }
    id_map_free(&ends.index_by_tid);
    vec_free(&ends.times);
    for (uint32_t index = 0; index < recording->chunks.count; index++) {
        struct trace_segment whole = segment_in(recording, index);
        whole.is_formatted = !recording->accounts.count ||
                             (recording->accounts.items[0].aux.flags & AUX_FORMAT_MASK) == 0;
        whole.follows_loss = index > 0;
        if (!is_accounted[index])
            vec_push(segments, whole);
    }
}

/* In a formatted buffer, the traces of several CPUs take turns. */
struct session {
    struct follower *follower;
    uint8_t channel;
    int32_t tids[CHANNEL_COUNT];
    bool is_emulated;
};

static void switch_channel(struct session *session, uint8_t channel)
{
    if (channel == session->channel)
        return;
    session->channel = channel;
    session->follower->last = NULL;
    follower_set_tid(session->follower, session->tids[channel]);
}

static uint32_t read_code(const void *context, ocsd_vaddr_t address, ocsd_mem_space_acc_t space,
                          uint8_t channel, uint32_t size, uint8_t *buffer)
{
    (void)space;
    struct session *session = (struct session *)(uintptr_t)context;
    switch_channel(session, channel % CHANNEL_COUNT);
    const struct bytes code = follower_code(session->follower, address);
    if (code.size)
        memcpy(buffer, code.data, MIN_OF(size, code.size));
    return (uint32_t)MIN_OF(size, code.size);
}

/* A kernel that runs at EL2 puts the thread's ID into the VMID. */
static void apply_context(struct session *session, const ocsd_pe_context *context)
{
    const uint32_t tid = context->ctxt_id_valid && context->context_id ? context->context_id
                         : context->vmid_valid                         ? context->vmid
                                                                       : 0;
    const struct trace_recording *recording = session->follower->recording;
    /* Seen from inside a PID namespace, the IDs in the trace are nobody's. */
    if (tid && id_map_get(&recording->lives_by_tid, tid) != NO_ID) {
        session->tids[session->channel] = (int32_t)tid;
        follower_set_tid(session->follower, (int32_t)tid);
    }
}

static void apply_element(struct session *session, const ocsd_generic_trace_elem *element)
{
    struct follower *follower = session->follower;
    switch (element->elem_type) {
    case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
        if (element->isa == ocsd_isa_aarch64)
            follower_run_range(follower, element->st_addr, element->en_addr);
        else
            follower_gap(follower, GAP_MISSING_CODE);
        break;
    case OCSD_GEN_TRC_ELEM_EXCEPTION:
        if (element->excep_ret_addr && follower->last && follower->last->flow != FLOW_FAR)
            follower_run_range(follower, element->en_addr, element->en_addr);
        follower_stop(follower);
        break;
    case OCSD_GEN_TRC_ELEM_TRACE_ON:
        if (element->trace_on_reason == TRACE_ON_OVERFLOW)
            follower_gap(follower, GAP_OVERFLOW);
        follower_stop(follower);
        break;
    case OCSD_GEN_TRC_ELEM_NO_SYNC:
        if (element->unsync_eot_info == UNSYNC_OVERFLOW)
            follower_gap(follower, GAP_OVERFLOW);
        else if (element->unsync_eot_info == UNSYNC_BAD_PACKET)
            follower_gap(follower, GAP_DAMAGE);
        break;
    case OCSD_GEN_TRC_ELEM_ADDR_NACC:
        follower_gap(follower, GAP_MISSING_CODE);
        break;
    case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
        follower_gap(follower, GAP_LOST);
        break;
    case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
        apply_context(session, &element->context);
        break;
    default:
        break;
    }
}

static ocsd_datapath_resp_t take_element(const void *context, ocsd_trc_index_t index,
                                         uint8_t channel, const ocsd_generic_trace_elem *element)
{
    (void)index;
    struct session *session = (struct session *)(uintptr_t)context;
    if (element->elem_type != OCSD_GEN_TRC_ELEM_EO_TRACE &&
        element->elem_type != OCSD_GEN_TRC_ELEM_NO_SYNC)
        switch_channel(session, channel % CHANNEL_COUNT);
    apply_element(session, element);
    return OCSD_RESP_CONT;
}

/* OpenCSD reads the code that follows a timestamp before it hands that on as an element. */
static void watch_packet(const void *context, ocsd_datapath_op_t operation, ocsd_trc_index_t index,
                         const void *data, uint32_t size, const uint8_t *bytes)
{
    (void)index, (void)size, (void)bytes;
    const ocsd_etmv4_i_pkt *packet = data;
    if (operation == OCSD_OP_DATA && packet->type == ETM4_PKT_I_TIMESTAMP)
        follower_set_time(((const struct session *)context)->follower, packet->ts.timestamp);
}

/* Since Linux 6.4, a record announces the ID, and the register's value is out of date. */
static uint32_t trace_id_of(const struct trace_recording *recording, const struct etm_unit *unit)
{
    const uint32_t cpu = id_map_get(&recording->cpu_by_number, unit->cpu);
    const bool is_announced = cpu != NO_ID && recording->cpus.items[cpu].has_hardware_id;
    return (is_announced ? recording->cpus.items[cpu].hardware_id : unit->trctraceidr) %
           CHANNEL_COUNT;
}

static bool add_decoder(dcd_tree_handle_t tree, const struct etm_unit *unit, uint32_t trace_id,
                        struct session *session)
{
    const ocsd_ete_cfg ete = {(uint32_t)unit->trcidr0,
                              (uint32_t)unit->trcidr1,
                              (uint32_t)unit->trcidr2,
                              (uint32_t)unit->trcidr8,
                              (uint32_t)unit->trcdevarch,
                              (uint32_t)unit->trcconfigr,
                              trace_id,
                              ARCH_AA64,
                              profile_CortexA};
    const ocsd_etmv4_cfg etm = {.reg_idr0 = ete.reg_idr0,
                                .reg_idr1 = ete.reg_idr1,
                                .reg_idr2 = ete.reg_idr2,
                                .reg_idr8 = ete.reg_idr8,
                                .reg_configr = ete.reg_configr,
                                .reg_traceidr = trace_id,
                                .arch_ver = ARCH_AA64,
                                .core_prof = profile_CortexA};
    unsigned char channel;
    if (ocsd_dt_create_decoder(tree, unit->is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
                               OCSD_CREATE_FLG_FULL_DECODER,
                               unit->is_ete ? (const void *)&ete : (const void *)&etm,
                               &channel) != OCSD_OK)
        return false;
    /* Hardware stamps its trace by a clock that the records do not use. */
    return !session->is_emulated ||
           ocsd_dt_attach_packet_callback(tree, channel, OCSD_C_API_CB_PKT_MON,
                                          (void *)watch_packet, session) == OCSD_OK;
}

/* The segment's own CPU comes first, as CPUs with different sinks may share an ID. */
static bool add_decoders(dcd_tree_handle_t tree, struct session *session)
{
    const struct follower *follower = session->follower;
    const struct trace_recording *recording = follower->recording;
    bool is_taken[CHANNEL_COUNT] = {0};
    size_t count = 0;
    for (int is_own = 1; is_own >= 0; is_own--) {
        vec_foreach (unit, &recording->etm.units) {
            const uint32_t trace_id = trace_id_of(recording, unit);
            if (((int32_t)unit->cpu == follower->segment->cpu) != is_own || is_taken[trace_id] ||
                (count && !follower->segment->is_formatted))
                continue;
            is_taken[trace_id] = true;
            count += add_decoder(tree, unit, trace_id, session);
        }
    }
    return count > 0;
}

static void feed(dcd_tree_handle_t tree, struct follower *follower, struct bytes trace)
{
    const size_t unit = follower->segment->is_formatted ? FRAME_SIZE : 1;
    const size_t size = MIN_OF(trace.size, UINT32_MAX) / unit * unit;
    for (size_t done = 0; done < size;) {
        uint32_t taken = 0;
        const ocsd_datapath_resp_t response =
            ocsd_dt_process_data(tree, OCSD_OP_DATA, (ocsd_trc_index_t)done,
                                 (uint32_t)(size - done), trace.data + done, &taken);
        done = align_up(done + MAX_OF(taken, 1), unit);
        if (OCSD_DATA_RESP_IS_FATAL(response)) {
            follower_gap(follower, GAP_DAMAGE);
            ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
        }
    }
    ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
}

static void decode_with_opencsd(struct session *session, struct bytes trace)
{
    struct follower *follower = session->follower;
    const dcd_tree_handle_t tree =
        follower->segment->is_formatted
            ? ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED,
                                   OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC)
            : ocsd_create_dcd_tree(OCSD_TRC_SRC_SINGLE, 0);
    if (tree && add_decoders(tree, session) &&
        ocsd_dt_set_gen_elem_outfn(tree, take_element, session) == OCSD_OK &&
        ocsd_dt_add_callback_trcid_mem_acc(tree, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY, read_code,
                                           session) == OCSD_OK)
        feed(tree, follower, trace);
    else
        follower_gap(follower, GAP_DAMAGE);
    if (tree)
        ocsd_destroy_dcd_tree(tree);
}

void coresight_decode_segment(struct follower *follower)
{
    /* All of OpenCSD's decoders share a registry and an error log, without locks. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct trace_recording *recording = follower->recording;
    const struct trace_segment *segment = follower->segment;
    if (segment->size == 0)
        return;
    struct cursor cursor =
        cursor_at(recording->chunks.items[segment->first_chunk].bytes, segment->start);
    const struct bytes trace = cursor_bytes(&cursor, segment->size);
    struct session session = {.follower = follower,
                              .is_emulated = recording->file->metadata.emulator != NULL};
    for (size_t channel = 0; channel < CHANNEL_COUNT; channel++)
        session.tids[channel] = segment->tid;
    follower_set_instruction_set(follower, SET_ARM64);
    pthread_mutex_lock(&lock);
    decode_with_opencsd(&session, trace);
    pthread_mutex_unlock(&lock);
    trace_recording_release(recording, trace);
}
