/* The pointers into a binary that the loader fills in. */
#pragma once

#include "symbolize/elf/image.h"

struct relocated_word {
    uint64_t link_address;
    uint64_t value;
};

typedef VEC(struct relocated_word) relocated_words;

/* By address. The caller frees the list. */
relocated_words relocated_words_of(const struct elf_image *image);
