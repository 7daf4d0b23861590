#include "symbolize/elf/expand.h"

#include "core/base/buffer.h"
#include "core/base/cursor.h"
#include "core/base/hash.h"

#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

enum {
    ELF_COMPRESSION_ZSTD = 2,
    MAX_EXPANSION = 1032, /* deflate's limit, which real debug information never nears */
};

static const size_t MAX_MINI_DEBUG_INFO = 512 * MIB;

static struct stored_section read_compression_header(const struct elf_image *image,
                                                     struct cursor cursor)
{
    const size_t word = gelf_getclass(image->elf) == ELFCLASS64 ? 8 : 4;
    const uint32_t type = (uint32_t)cursor_uint(&cursor, word);
    const uint64_t size = cursor_uint(&cursor, word);
    cursor_skip(&cursor, word); /* alignment */
    return (struct stored_section){type == ELFCOMPRESS_ZLIB       ? CODING_ZLIB
                                   : type == ELF_COMPRESSION_ZSTD ? CODING_ZSTD
                                                                  : CODING_UNKNOWN,
                                   cursor_rest(&cursor), size};
}

struct stored_section stored_debug_section(const struct elf_image *image, const char *name)
{
    AUTO_FREE char *old_name = xasprintf(".z%s", name + 1);
    Elf_Scn *section = elf_image_section(image, name).handle;
    GElf_Shdr header;
    if (!gelf_getshdr(section ? section : elf_image_section(image, old_name).handle, &header))
        return (struct stored_section){0};
    struct cursor file = cursor_at(image->contents, header.sh_offset);
    struct cursor cursor = cursor_split(&file, header.sh_size);
    if (header.sh_flags & SHF_COMPRESSED)
        return read_compression_header(image, cursor);
    if (section)
        return (struct stored_section){CODING_PLAIN, cursor_rest(&cursor), header.sh_size};
    cursor_skip(&cursor, strlen("ZLIB"));
    const uint64_t size = __builtin_bswap64(cursor_u64(&cursor));
    return (struct stored_section){CODING_ZLIB, cursor_rest(&cursor), size};
}

/* libdeflate is three times as fast as zlib, and this is most of the time spent on naming. */
static bool inflate_into(struct bytes input, uint8_t *output, size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    const bool is_sound =
        decompressor && libdeflate_zlib_decompress(decompressor, input.data, input.size, output,
                                                   size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(decompressor);
    return is_sound;
}

bool stored_section_is_plausible(const struct stored_section *section)
{
    return section->coding != CODING_UNKNOWN &&
           section->expanded_size / MAX_EXPANSION <= section->bytes.size;
}

uint64_t stored_section_fingerprint(const struct stored_section *section)
{
    return hash_combine(libdeflate_crc32(0, section->bytes.data, section->bytes.size),
                        section->expanded_size);
}

uint8_t *stored_section_expand(const struct stored_section *section)
{
    const struct bytes input = section->bytes;
    const size_t size = section->expanded_size;
    if (!stored_section_is_plausible(section))
        return NULL;
    uint8_t *output = xmalloc(size);
    if (section->coding == CODING_ZLIB
            ? inflate_into(input, output, size)
            : ZSTD_decompress(output, size, input.data, input.size) == size)
        return output;
    free(output);
    return NULL;
}

static bool expand_xz(struct bytes input, byte_buffer *out)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_MINI_DEBUG_INFO, 0);
    stream.next_in = input.data;
    stream.avail_in = input.size;
    while (status == LZMA_OK && out->count < MAX_MINI_DEBUG_INFO) {
        vec_reserve(out, out->count + 64 * KIB);
        stream.next_out = out->items + out->count;
        stream.avail_out = out->capacity - out->count;
        status = lzma_code(&stream, LZMA_FINISH);
        out->count = out->capacity - stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_image *mini_debug_info_open(const struct elf_image *image, struct error *error)
{
    *error = (struct error){0};
    const struct elf_section section = elf_image_section(image, ".gnu_debugdata");
    if (!section.handle)
        return NULL;
    AUTO_FREE char *name = xasprintf("the MiniDebugInfo of %s", image->path);
    AUTO_BUFFER byte_buffer contents = {0};
    if (expand_xz(elf_section_bytes(section), &contents))
        return elf_image_from_buffer(name, &contents, error);
    error_set(error, ERROR_FORMAT, "%s is damaged", name);
    return NULL;
}
