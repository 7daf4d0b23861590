#include "symbolize/listing.h"

#include "core/selection.h"
#include "symbolize/binaries.h"
#include "symbolize/code/module_code.h"
#include "symbolize/disassembler.h"
#include "symbolize/jit/file.h"

/* A symbol without a size may claim all the rest of its section. */
#define MAX_FUNCTION_SIZE (4 * MIB)

struct piece {
    struct module *module;
    uint64_t file_offset;
};

struct lister {
    struct locations *locations;
    struct profile *profile;
    byte_buffer text;
};

bool *mark_listed_frames(const struct profile *profile, const char *pattern)
{
    AUTO_FREE bool *matches = xcalloc(profile->functions.count, sizeof *matches);
    for (size_t i = 0; i < profile->functions.count; i++)
        matches[i] = function_name_matches(profile->functions.items[i].name, pattern);
    const struct profile_frame *frames = profile->frames.items;
    bool *is_listed = xcalloc(profile->frames.count, sizeof *is_listed);
    for (size_t first = 0, end; first < profile->frames.count; first = end) {
        bool has_match = matches[frames[first].function];
        for (end = first + 1; end < profile->frames.count && frames[end].is_inlined; end++)
            has_match |= matches[frames[end].function];
        memset(is_listed + first, has_match, end - first);
    }
    return is_listed;
}

static bool is_in_piece(struct piece piece, uint64_t file_offset)
{
    const struct function_start start = module_function_at(piece.module, file_offset);
    return start.is_known && start.file_offset == piece.file_offset &&
           file_offset - piece.file_offset < MAX_FUNCTION_SIZE;
}

static bool find_instruction_set(struct module *module, enum instruction_set *set)
{
    const enum arch arch = module_arch(module);
    const struct elf_image *image = module_image(module);
    GElf_Ehdr header;
    const bool is_i386 = image && gelf_getehdr(image->elf, &header) && header.e_machine == EM_386;
    *set = is_i386 ? SET_X86_32 : instruction_set_of(arch);
    return is_i386 || arch != ARCH_OTHER;
}

/* The address at which the operands of branches come out right. */
static uint64_t listed_address(const struct location *location)
{
    const struct jit_file *jit = location->module->jit;
    const struct jit_code *code = jit ? jit_file_code(jit, location->file_offset) : NULL;
    return code ? code->first_runtime_address + (location->file_offset - code->file_offset)
                : location->link_address;
}

/* Until the instructions are named, their `stack` and `target_frame` are locations. */
static void list_piece(struct lister *lister, struct piece piece, enum instruction_set set)
{
    const struct code_span span = module_code_around(piece.module, piece.file_offset);
    struct disassembler *disassembler = disassembler_create(set);
    struct bytes code;
    for (uint64_t at = piece.file_offset;
         (code = code_span_from(span, at)).size && is_in_piece(piece, at);) {
        const uint32_t location =
            locations_at(lister->locations, piece.module, at, LOCATION_INSTRUCTION);
        const uint64_t address = listed_address(&lister->locations->all.items[location]);
        const struct instruction instruction =
            disassemble(disassembler, code, address, &lister->text);
        const enum flow_kind flow = instruction.flow;
        const uint64_t target = at + (uint64_t)instruction.distance;
        const bool names_target =
            (flow == FLOW_CALL || flow == FLOW_JUMP || flow == FLOW_CONDITIONAL) &&
            code_span_from(span, target).size && (flow == FLOW_CALL || !is_in_piece(piece, target));
        vec_push(
            &lister->profile->listing,
            (struct listed_instruction){
                .address = address,
                .stack = location,
                .target_frame = names_target ? locations_at(lister->locations, piece.module, target,
                                                            LOCATION_INSTRUCTION)
                                             : NO_ID,
                .size = instruction.size,
                .is_indirect = flow == FLOW_INDIRECT_CALL || flow == FLOW_INDIRECT_JUMP,
                .starts_piece = at == piece.file_offset,
                .text = string_pool_intern(&lister->profile->strings, buffer_text(&lister->text)),
            });
        at += instruction.size;
    }
    disassembler_destroy(disassembler);
}

static void name_listing(const struct locations *locations, const struct load_options *options,
                         struct profile *profile)
{
    AUTO_FREE bool *is_wanted = xcalloc(locations->all.count, sizeof *is_wanted);
    vec_foreach (instruction, &profile->listing) {
        is_wanted[instruction->stack] = true;
        if (instruction->target_frame != NO_ID)
            is_wanted[instruction->target_frame] = true;
    }
    /* The first naming has said all that there is to say about these modules. */
    CLEANUP(notices_free) struct notices repeated = {0};
    struct load_options plain = *options;
    plain.roles.finds_dispatchers = false;
    AUTO_FREE struct frame_range *frames_of =
        resolve_locations(locations, is_wanted, &plain, profile, &repeated);
    binaries_describe(locations, frames_of, options, profile);
    vec_foreach (instruction, &profile->listing) {
        const struct frame_range range = frames_of[instruction->stack];
        instruction->stack = EMPTY_STACK;
        for (uint32_t level = 0; level < range.count; level++)
            instruction->stack =
                stack_table_push(&profile->stacks, instruction->stack, range.first + level);
        if (instruction->target_frame != NO_ID)
            instruction->target_frame = frames_of[instruction->target_frame].first;
    }
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    return COMPARE(a->module->id, b->module->id) ?: COMPARE(a->file_offset, b->file_offset);
}

void list_functions(struct locations *locations, const struct frame_range *frames_of,
                    size_t location_count, const struct load_options *options,
                    struct profile *profile)
{
    AUTO_FREE bool *is_listed = mark_listed_frames(profile, options->listed);
    VEC(struct piece) pieces = {0};
    for (size_t id = 0; id < location_count; id++) {
        const struct location *location = &locations->all.items[id];
        if (!location->module || frames_of[id].count == 0 || !is_listed[frames_of[id].first])
            continue;
        const struct function_start start =
            module_function_at(location->module, location->file_offset);
        if (start.is_known)
            vec_push(&pieces, (struct piece){location->module, start.file_offset});
    }
    vec_sort(&pieces, compare_pieces);

    struct lister lister = {.locations = locations, .profile = profile};
    vec_foreach (piece, &pieces) {
        enum instruction_set set;
        if ((piece == pieces.items || compare_pieces(piece - 1, piece) != 0) &&
            find_instruction_set(piece->module, &set))
            list_piece(&lister, *piece, set);
    }
    buffer_free(&lister.text);
    vec_free(&pieces);
    name_listing(locations, options, profile);
}
