#include "core/base/text.h"

#include <errno.h>
#include <strings.h>

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text);
    const size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_to_u64(const char *text, uint64_t *value)
{
    const bool hexadecimal = text_starts_with(text, "0x") || text_starts_with(text, "0X");
    const char *digits = hexadecimal ? text + 2 : text;
    if (!*digits || digits[strspn(digits, hexadecimal ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *value = strtoull(digits, NULL, hexadecimal ? 16 : 10);
    return errno == 0;
}

struct unit {
    const char *spellings; /* between spaces, in any case; a leading space allows none at all */
    uint64_t factor;
};

static bool is_spelled(const struct unit *unit, const char *word, size_t length)
{
    for (const char *spelling = unit->spellings;; spelling++) {
        if (strcspn(spelling, " ") == length && strncasecmp(spelling, word, length) == 0)
            return true;
        if (!(spelling = strchr(spelling, ' ')))
            return false;
    }
}

struct quantity {
    uint64_t value;
    bool is_whole;
    bool has_unit;
};

/* Steps past a decimal with an optional fraction, one of the units, and the blanks around them. */
static bool take_quantity(const char **text, const struct unit *units, size_t unit_count,
                          struct quantity *quantity)
{
    enum {
        MAX_DIGITS = 24
    };

    const char *at = *text + strspn(*text, TEXT_BLANKS);
    unsigned __int128 digits = 0;
    unsigned __int128 divisor = 1;
    size_t digit_count = 0;
    for (bool in_fraction = false; digit_count < MAX_DIGITS; at++) {
        if (*at == '.' && !in_fraction) {
            in_fraction = true;
        } else if (*at >= '0' && *at <= '9') {
            digits = digits * 10 + (unsigned)(*at - '0');
            divisor *= in_fraction ? 10 : 1;
            digit_count++;
        } else {
            break;
        }
    }
    at += strspn(at, TEXT_BLANKS);
    const size_t length = strcspn(at, TEXT_BLANKS "0123456789.");
    *text = at + length + strspn(at + length, TEXT_BLANKS);
    for (size_t i = 0; digit_count && i < unit_count; i++) {
        if (is_spelled(&units[i], at, length)) {
            const unsigned __int128 scaled = digits * units[i].factor;
            *quantity =
                (struct quantity){(uint64_t)(scaled / divisor), scaled % divisor == 0, length > 0};
            return scaled / divisor <= INT64_MAX;
        }
    }
    return false;
}

bool text_to_duration_in(const char *text, uint64_t bare_unit_ns, uint64_t *nanoseconds)
{
    const struct unit units[] = {
        {"", bare_unit_ns},
        {"h hr hrs hour hours", 3600 * NS_PER_SECOND},
        {"m min mins minute minutes", 60 * NS_PER_SECOND},
        {"s sec secs second seconds", NS_PER_SECOND},
        {"ms msec msecs", 1000000},
        {"us usec usecs \u00b5s \u03bcs", 1000},
        {"ns nsec nsecs", 1},
    };
    *nanoseconds = 0;
    for (bool is_first = true; is_first || *text; is_first = false) {
        struct quantity part;
        if (!take_quantity(&text, units, ARRAY_COUNT(units), &part) ||
            (!part.has_unit && (*text || !is_first)) || (*nanoseconds += part.value) > INT64_MAX)
            return false;
    }
    return true;
}

bool text_to_duration_ns(const char *text, uint64_t *nanoseconds)
{
    return text_to_duration_in(text, NS_PER_SECOND, nanoseconds);
}

bool text_to_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{" B", 1},
                                        {"K KB KiB", 1 << 10},
                                        {"M MB MiB", 1 << 20},
                                        {"G GB GiB", 1 << 30},
                                        {"T TB TiB", UINT64_C(1) << 40}};
    struct quantity size = {0};
    if (text_to_u64(text, bytes))
        return *bytes <= INT64_MAX;
    const bool is_sound = take_quantity(&text, units, ARRAY_COUNT(units), &size) && !*text;
    *bytes = size.value;
    return is_sound;
}

/* "1,000,000" and "1_000" lose their separators. "1,5" keeps it, and so is no number. */
static char *without_separators(const char *text)
{
    char *bare = xstrdup(text);
    size_t length = 0;
    for (const char *at = text; *at; at++)
        if (!length || !strchr(",_", *at) || strspn(at + 1, "0123456789") != 3)
            bare[length++] = *at;
    bare[length] = '\0';
    return bare;
}

bool text_to_count(const char *text, uint64_t *count)
{
    static const struct unit units[] = {
        {" Hz", 1}, {"k kHz", 1000}, {"M MHz", 1000000}, {"G", 1000000000}};
    if (text_to_u64(text, count))
        return true;
    AUTO_FREE char *bare = without_separators(text);
    const char *rest = bare;
    struct quantity number = {0};
    const bool is_sound = take_quantity(&rest, units, ARRAY_COUNT(units), &number) && !*rest;
    *count = number.value;
    return is_sound && number.is_whole;
}

bool text_to_share(const char *text, double *number, bool *has_percent_sign)
{
    char *end;
    *number = strtod(text, &end);
    const char *rest = end + strspn(end, TEXT_BLANKS);
    *has_percent_sign = *rest == '%';
    rest += *has_percent_sign;
    return end != text && !rest[strspn(rest, TEXT_BLANKS)];
}

uint32_t utf8_next(const char **text)
{
    static const uint32_t smallest_of_length[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return UTF8_INVALID;

    const unsigned length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t code_point = bytes[0] & (0x7fU >> length);
    for (unsigned i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return UTF8_INVALID;
        code_point = code_point << 6 | (bytes[i] & 0x3fU);
    }
    const bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
    if (code_point < smallest_of_length[length] || code_point > 0x10ffff || surrogate)
        return UTF8_INVALID;
    *text += length - 1;
    return code_point;
}

bool unicode_is_control(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) || code_point == 0x61c ||
           code_point == 0x200e || code_point == 0x200f ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

void text_append_printable(byte_buffer *out, const char *text)
{
    while (*text) {
        const char *start = text;
        const uint32_t code_point = utf8_next(&text);
        if (code_point != UTF8_INVALID && !unicode_is_control(code_point))
            buffer_append(out, start, (size_t)(text - start));
        else
            for (; start < text; start++)
                buffer_printf(out, "\\x%02x", (uint8_t)*start);
    }
}

enum {
    MAX_COMPARED_LENGTH = 127
};

static int fold_case(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

/* Insertions, deletions, replacements and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][MAX_COMPARED_LENGTH + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        const size_t *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            size_t best = above[j - 1] + (fold_case(a[i - 1]) != fold_case(b[j - 1]));
            best = MIN_OF(best, MIN_OF(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN_OF(best, two_above[j - 2] + 1);
            row[j] = best;
        }
    }
    return rows[a_length % 3][b_length];
}

void nearest_names_offer(struct nearest_names *nearest, const char *candidate)
{
    const size_t typed_length = strnlen(nearest->typed, MAX_COMPARED_LENGTH);
    const size_t length = strnlen(candidate, MAX_COMPARED_LENGTH);
    const size_t tolerance = 1 + typed_length / 4;
    size_t distance = edit_distance(nearest->typed, typed_length, candidate, length);
    if (distance > tolerance) {
        /* A name that only contains the word ranks after every plain slip. */
        if (typed_length < 3 || !strcasestr(candidate, nearest->typed))
            return;
        distance += tolerance;
    }
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->names[i], candidate) == 0)
            return;

    const size_t limit = ARRAY_COUNT(nearest->names);
    size_t at = nearest->count;
    for (; at > 0 && nearest->distances[at - 1] > distance; at--) {
        if (at < limit) {
            nearest->names[at] = nearest->names[at - 1];
            nearest->distances[at] = nearest->distances[at - 1];
        }
    }
    if (at < limit) {
        nearest->names[at] = candidate;
        nearest->distances[at] = distance;
        nearest->count = MIN_OF(nearest->count + 1, limit);
    }
}

void nearest_names_describe(const struct nearest_names *nearest, byte_buffer *out)
{
    for (size_t i = 0; i < nearest->count; i++) {
        const bool last = i + 1 == nearest->count;
        const char *lead = i == 0 ? "; did you mean " : last ? " or " : ", ";
        buffer_printf(out, "%s'%s'%s", lead, nearest->names[i], last ? "?" : "");
    }
}

void text_append_shell_word(byte_buffer *out, const char *word)
{
    if (*word && !strpbrk(word, " \t\n\r!\"#$&'()*;<>?[\\]^`{|}~")) {
        buffer_append_text(out, word);
        return;
    }
    buffer_append_u8(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append(out, word, 1);
    }
    buffer_append_u8(out, '\'');
}
