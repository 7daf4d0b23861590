/* What is worked out from a binary's instructions. */
#include "tests/fuzz/fuzz.h"

#include "symbolize/interpreters/names.h"
#include "symbolize/runtimes/lua/opcodes.h"
#include "symbolize/runtimes/python/opcodes.h"
#include "symbolize/unwind/module_rules.h"
#include "tests/fuzz/probe_places.h"

static void find_interpreter(struct code_reader *reader, struct code_piece function,
                             struct string_pool *pool)
{
    struct interpreter_code code;
    if (!interpreter_code_find(&code, reader, function))
        return;
    vec_foreach (handler, &code.handler_by_entry)
        FUZZ_CHECK(*handler == NO_ID || *handler < code.link_addresses.count);
    struct code_owners owners;
    vec_foreach (link_address, &code.link_addresses)
        interpreter_code_owners(&code, *link_address, &owners);
    struct handler_names names = handler_names_find(&code, reader->module, NULL, pool);
    FUZZ_CHECK(names.by_handler.count == code.link_addresses.count);
    vec_free(&names.by_handler);
    interpreter_code_free(&code);
}

static void examine_functions(struct module *module, const u64_vec *link_addresses,
                              struct string_pool *pool)
{
    CLEANUP(code_reader_free) struct code_reader reader = {.module = module};
    struct module_rules *rules = module_rules_create(module);
    struct code_piece last = {0};
    vec_foreach (at, link_addresses) {
        const struct frame_place place = {*at, .is_in_call = *at & 1};
        const struct code_piece function = code_piece_at(&reader, *at);
        module_rules_blankness(rules, *at);
        derive_frame(&rules->deriver, place);
        derive_frame_from(&rules->deriver, function.link_address ?: link_addresses->items[0],
                          place);
        call_ends_in_trap(&rules->deriver, place);
        if (!function.link_end || function.link_address == last.link_address)
            continue;
        last = function;
        find_interpreter(&reader, function, pool);
        fuzz_probe_places(module, function.link_address, function.link_end);
    }
    module_rules_destroy(rules);
}

static void examine(struct module *module)
{
    enum {
        CODE_SIZE = 0x300,
        STRIDE = 13
    };
    CLEANUP(string_pool_free) struct string_pool pool = {0};
    u64_vec link_addresses = {0};
    const uint64_t start = elf_image_section(module->image, ".text").link_address % (1ULL << 48);
    for (uint64_t at = start; at < start + CODE_SIZE; at += STRIDE)
        vec_push(&link_addresses, at);
    examine_functions(module, &link_addresses, &pool);

    string_vec opcodes = {0};
    python_opcode_names(module->image, "_PyEval_EvalFrameDefault", &pool, &opcodes);
    opcodes.count = 0;
    lua_opcode_names(module->image, "luaV_execute", &pool, &opcodes);
    vec_free(&opcodes);
    vec_free(&link_addresses);
}

void fuzz(struct bytes input)
{
    fuzz_binary(input, examine);
}
