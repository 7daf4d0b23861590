#include "symbolize/listing.h"

#include "core/analysis/matching.h"
#include "symbolize/code/disassembler.h"
#include "symbolize/code/module_code.h"
#include "symbolize/jit/file.h"
#include "symbolize/names/name_cache.h"

struct piece {
    struct module *module;
    uint64_t file_offset;
};

/* An instruction, and the locations from which its frames will come. */
struct listed_places {
    uint32_t own;
    uint32_t target; /* or NO_ID */
};

struct lister {
    struct locations *locations;
    struct profile *profile;
    byte_buffer text;
    VEC(struct listed_places) places; /* by instruction */
};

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
        vec_push(&lister->places,
                 (struct listed_places){location,
                                        names_target ? locations_at(lister->locations, piece.module,
                                                                    target, LOCATION_INSTRUCTION)
                                                     : NO_ID});
        vec_push(
            &lister->profile->listing,
            (struct listed_instruction){
                .address = address,
                .size = instruction.size,
                .is_indirect = flow == FLOW_INDIRECT_CALL || flow == FLOW_INDIRECT_JUMP,
                .starts_piece = at == piece.file_offset,
                .text = string_pool_intern(lister->profile->strings, buffer_text(&lister->text)),
            });
        at += instruction.size;
    }
    disassembler_destroy(disassembler);
}

/* In a cache of their own, as the analyzer's would name their whole modules again. */
static void name_listing(const struct lister *lister, struct analyzer_options options)
{
    struct profile *profile = lister->profile;
    AUTO_FREE uint8_t *wants = xcalloc(lister->locations->all.count, sizeof *wants);
    vec_foreach (places, &lister->places) {
        wants[places->own] = WANT_ADDRESS;
        if (places->target != NO_ID)
            wants[places->target] = WANT_ADDRESS;
    }
    /* The first naming has said all that there is to say about these modules. */
    CLEANUP(notices_free) struct notices repeated = {0};
    CLEANUP(name_cache_free)
    struct name_cache names = {.locations = lister->locations, .options = options};
    name_cache_fill(&names, wants, &repeated);
    AUTO_FREE struct frame_range *frames_of = name_cache_add_frames(&names, wants, 0, profile);
    for (size_t i = 0; i < lister->places.count; i++) {
        const struct listed_places places = lister->places.items[i];
        struct listed_instruction *instruction = &profile->listing.items[i];
        const struct frame_range range = frames_of[places.own];
        for (uint32_t level = 0; level < range.count; level++)
            instruction->stack =
                stack_table_push(&profile->stacks, instruction->stack, range.first + level);
        instruction->target_frame = places.target == NO_ID ? NO_ID : frames_of[places.target].first;
    }
}

static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;
    return COMPARE(a->module->id, b->module->id) ?: COMPARE(a->file_offset, b->file_offset);
}

void list_functions(struct draft *draft)
{
    struct locations *locations = &draft->evidence->locations;
    struct profile *profile = draft->profile;
    const struct frame_range *frames_of = draft->frames_of;
    AUTO_FREE bool *is_listed = profile_match_instructions(profile, draft->query->listed);
    VEC(struct piece) pieces = {0};
    for (size_t id = 0; id < locations->all.count; id++) {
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
    name_listing(&lister, draft->evidence->options);
    buffer_free(&lister.text);
    vec_free(&lister.places);
    vec_free(&pieces);
}
