#include "symbolize/flow/listing.h"

#include "symbolize/code/instruction.h"
#include "symbolize/code/module_code.h"
#include "symbolize/elf/plt.h"
#include "symbolize/flow/unique_names.h"

struct found_function {
    const struct elf_symbol *symbol;
    uint64_t file_offset;
    bool is_stub;
};

typedef VEC(struct found_function) found_functions;

struct lister {
    struct module *module;
    struct module_listing *listing;
    struct flow_log *flow;
    struct string_pool *strings;
    u64_vec link_addresses; /* by the listing's code */
    uint32_t breaks;
    struct hash_index place_index;
};

static void note_point(struct module *module, struct code_point point, struct id_map *seen,
                       found_functions *found)
{
    uint64_t link_address;
    if (point.module != module ||
        !elf_image_link_address(module->image, point.file_offset, &link_address))
        return;
    const bool is_stub = plt_contains(module->image, link_address);
    const struct elf_symbol *symbol =
        is_stub ? module_plt_stub(module, link_address) : module_symbol(module, link_address);
    if (!symbol || id_map_get(seen, symbol->link_address) != NO_ID)
        return;
    id_map_put(seen, symbol->link_address, 0);
    vec_push(found,
             (struct found_function){
                 symbol, point.file_offset - (link_address - symbol->link_address), is_stub});
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const struct found_function *)left)->symbol->link_address,
                   ((const struct found_function *)right)->symbol->link_address);
}

static found_functions find_functions(struct module *module, const struct passage_tally *passages)
{
    CLEANUP(id_map_free) struct id_map seen = {0};
    found_functions found = {0};
    vec_foreach (passage, &passages->all) {
        note_point(module, passage->from, &seen, &found);
        note_point(module, passage->to, &seen, &found);
    }
    vec_sort(&found, compare_functions);
    return found;
}

static enum onward_kind onward_of(enum flow_kind flow)
{
    return flow == FLOW_NEXT || flow == FLOW_FAR             ? ONWARD_ALWAYS
           : flow == FLOW_CONDITIONAL                        ? ONWARD_UNLESS_TAKEN
           : flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL ? ONWARD_ON_RETURN
                                                             : ONWARD_NEVER;
}

static void mark_labels(const struct lister *lister, const struct flow_function *function)
{
    for (uint32_t i = function->first; i < function->end; i++) {
        const struct listed_code *code = module_listing_code(lister->listing, i);
        const uint32_t target =
            code->flow == FLOW_CONDITIONAL || code->flow == FLOW_JUMP
                ? module_listing_find(lister->listing, code->file_offset + (uint64_t)code->distance)
                : NO_ID;
        if (target >= function->first && target < function->end) {
            lister->flow->instructions.items[i].is_local_jump = true;
            lister->flow->instructions.items[target].is_label = true;
        }
    }
}

static void mark_relocated_labels(const struct lister *lister)
{
    const struct elf_image *image = lister->module->image;
    vec_foreach (word, module_relocations(lister->module)) {
        const struct bytes code = elf_image_bytes_at(image, word->value);
        const uint32_t target =
            code.size
                ? module_listing_find(lister->listing, (uint64_t)(code.data - image->contents.data))
                : NO_ID;
        if (target == NO_ID)
            continue;
        const struct flow_instruction *label = &lister->flow->instructions.items[target];
        lister->flow->functions.items[label->function].has_relocated_labels |= label->offset != 0;
    }
}

/* Symbols may overlap, so each function ends where the next starts, if not before. */
static void list_function(struct lister *lister, const struct found_function *found,
                          uint64_t link_end, const char *symbol)
{
    struct flow_log *flow = lister->flow;
    struct module_listing *listing = lister->listing;
    const uint64_t link_address = found->symbol->link_address;
    struct bytes code = elf_image_bytes_at(lister->module->image, link_address);
    code.size = MIN_OF(MIN_OF(code.size, link_end - link_address), MAX_FUNCTION_SIZE);
    struct flow_function function = {.symbol = symbol, .first = (uint32_t)flow->instructions.count};
    if (listing->code.count) {
        const uint64_t last_end =
            vec_last(&listing->code)->file_offset + vec_last(&flow->instructions)->size;
        if (last_end > found->file_offset)
            return;
        lister->breaks += last_end != found->file_offset;
    }
    struct instruction instruction;
    for (uint32_t offset = 0;
         offset < code.size &&
         instruction_decode(instruction_set_of(lister->module->image->arch),
                            (struct bytes){code.data + offset, code.size - offset}, &instruction);
         offset += instruction.size) {
        const enum onward_kind onward = onward_of(instruction.flow);
        vec_push(&flow->instructions,
                 (struct flow_instruction){.function = (uint32_t)flow->functions.count,
                                           .offset = offset,
                                           .place = NO_ID,
                                           .size = instruction.size,
                                           .onward = (uint8_t)onward});
        vec_push(&listing->code,
                 (struct listed_code){found->file_offset + offset, (int32_t)instruction.distance,
                                      lister->breaks, instruction.flow});
        vec_push(&lister->link_addresses, link_address + offset);
        lister->breaks += onward == ONWARD_ON_RETURN || onward == ONWARD_NEVER;
    }
    function.end = (uint32_t)flow->instructions.count;
    vec_push(&flow->functions, function);
    mark_labels(lister, &function);
}

/* Without a linkage name it is one such as C has, which its namespace is no part of. */
static const char *linkage_name(const struct lister *lister, const struct source_frame *frame)
{
    const char *colon = frame->has_linkage_name ? NULL : strrchr(frame->name, ':');
    return colon ? string_pool_intern(lister->strings, colon + 1) : frame->name;
}

static uint32_t intern_place(struct lister *lister, struct flow_place place)
{
    struct hash_probe probe = {hash_bytes(&place, sizeof place)};
    for (uint32_t id; (id = hash_index_next(&lister->place_index, &probe)) != NO_ID;)
        if (memcmp(&lister->flow->places.items[id], &place, sizeof place) == 0)
            return id;
    hash_index_add(&lister->place_index, &probe, (uint32_t)lister->flow->places.count);
    vec_push(&lister->flow->places, place);
    return (uint32_t)lister->flow->places.count - 1;
}

static void find_places(struct lister *lister, struct flow_module *described)
{
    CLEANUP(source_answers_free) struct source_answers answers = {0};
    source_resolve(module_debug_info(lister->module), &lister->link_addresses, lister->strings,
                   &answers);
    for (size_t i = 0; i < answers.ranges.count; i++) {
        const struct frame_range range = answers.ranges.items[i];
        struct flow_instruction *instruction =
            &lister->flow->instructions.items[lister->listing->first_instruction + i];
        for (uint32_t level = 0; level < range.count; level++) {
            const struct source_frame *frame = &answers.frames.items[range.first + level];
            if (!frame->name)
                break;
            const char *name = linkage_name(lister, frame);
            instruction->place = intern_place(
                lister, (struct flow_place){name, instruction->place, frame->definition.line,
                                            frame->position.line, frame->discriminator});
            if (level == 0 && instruction->offset == 0 &&
                !module_function_at(lister->module, lister->listing->code.items[i].file_offset)
                     .is_fragment)
                lister->flow->functions.items[instruction->function].source_name = name;
            described->has_first_lines |= frame->definition.line != 0;
        }
    }
}

void module_listing_build(struct module_listing *listing, struct module *module,
                          struct flow_module *described, struct draft *draft)
{
    struct profile *profile = draft->profile;
    listing->first_instruction = (uint32_t)profile->flow.instructions.count;
    if (module->image->arch == ARCH_OTHER) {
        described->why_unusable = "it is for neither x86-64 nor arm64";
        return;
    }
    struct lister lister = {
        .module = module, .listing = listing, .flow = &profile->flow, .strings = profile->strings};
    CLEANUP(unique_names_free) struct unique_names names = unique_names_of(module->image);
    found_functions found = find_functions(module, &draft->passages);
    vec_foreach (function, &found) {
        const struct elf_symbol *symbol = function->symbol;
        const uint64_t next =
            function == vec_last(&found) ? UINT64_MAX : function[1].symbol->link_address;
        list_function(&lister, function, MIN_OF(symbol->link_end, next),
                      function->is_stub
                          ? string_pool_printf(lister.strings, "%s@PLT", symbol->name)
                          : unique_name_at(&names, symbol->link_address, lister.strings)
                                ?: string_pool_intern(lister.strings, symbol->name));
    }
    find_places(&lister, described);
    mark_relocated_labels(&lister);
    vec_free(&found);
    vec_free(&lister.link_addresses);
    hash_index_free(&lister.place_index);
}

uint32_t module_listing_find(const struct module_listing *listing, uint64_t file_offset)
{
    const size_t count = vec_count_at_most(&listing->code, file_offset, file_offset);
    return count && listing->code.items[count - 1].file_offset == file_offset
               ? listing->first_instruction + (uint32_t)count - 1
               : NO_ID;
}
