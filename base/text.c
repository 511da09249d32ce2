#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

void text_append(Text *text, const char *format, ...) {
    size_t used = strlen(text->chars), room = sizeof text->chars - used;
    va_list arguments;
    va_start(arguments, format);
    if ((size_t)vsnprintf(text->chars + used, room, format, arguments) >= room)
        memcpy(text->chars + sizeof text->chars - sizeof "...", "...", sizeof "...");
    va_end(arguments);
}

void text_list(Text *text, const char *item) {
    text_append(text, "%s%s", text->chars[0] ? ", " : "", item);
}

Text text_count(uint64_t count, const char *noun) {
    const char *plural = strchr("hs", noun[strlen(noun) - 1]) ? "es" : "s";
    Text text = {0};
    text_append(&text, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : plural);
    return text;
}

Text text_size(int64_t bytes) {
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024; unit++)
        amount /= 1024;
    Text text = {0};
    text_append(&text, "%s%.*f %s", bytes >= SIZE_SATURATED ? "over " : "", unit > 0, amount, units[unit]);
    return text;
}

Text text_duration(double seconds) {
    int64_t minutes = (int64_t)(seconds / 60);
    Text text = {0};
    if (minutes >= 60)
        text_append(&text, "%" PRId64 " h %" PRId64 " min", minutes / 60, minutes % 60);
    else if (minutes > 0)
        text_append(&text, "%" PRId64 " min", minutes);
    else
        text_append(&text, "%.0f s", seconds);
    return text;
}

enum { LONGEST_COMPARED = 63, MAX_TYPOS = 2 };

// Edits needed, where swapping two neighbours is one edit and letter case is free.
static int64_t edit_distance(const char *a, const char *b) {
    int rows = (int)strnlen(a, LONGEST_COMPARED), columns = (int)strnlen(b, LONGEST_COMPARED);
    int64_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {0};
    for (int i = 0; i <= rows; i++) {
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
            cost[i][j] = min64(min64(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = min64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

Text text_suggest(const char *wrong, const char *const *names, size_t count) {
    const char *nearest = NULL;
    // More edits than a slip of the hand makes would turn one real word into another.
    int64_t best = min64((int64_t)strlen(wrong) / 3, MAX_TYPOS) + 1;
    Text all = {0}, text = {0};
    for (size_t i = 0; i < count; i++) {
        int64_t distance = edit_distance(wrong, names[i]);
        if (distance < best) {
            best = distance;
            nearest = names[i];
        }
        text_list(&all, names[i]);
    }
    if (nearest)
        text_append(&text, "did you mean \"%s\"?", nearest);
    else if (count > 0)
        text_append(&text, "the choices are %s", all.chars);
    else
        text_append(&text, "none is allowed here");
    return text;
}

// The length of the UTF-8 character that the bytes start with, or 0.
static int read_character(Bytes bytes, uint32_t *code) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = bytes.data[0];
    if (*code < 0x80)
        return 1;
    int length = __builtin_clz(~(*code << 24));
    if (length < 2 || length > 4 || (size_t)length > bytes.size)
        return 0;
    *code &= 0x7FU >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes.data[i] & 0xC0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes.data[i] & 0x3F);
    }
    return *code >= smallest[length] && *code <= 0x10FFFF && (*code < 0xD800 || *code > 0xDFFF) ? length : 0;
}

bool bytes_are_utf8(Bytes bytes) {
    for (size_t at = 0, length; at < bytes.size; at += length) {
        uint32_t code;
        length = read_character((Bytes){bytes.data + at, bytes.size - at}, &code);
        if (length == 0)
            return false;
    }
    return true;
}

// The length of the printable character that the text starts with, or 0.
static int printable_length(const char *text) {
    uint32_t code;
    int length = read_character((Bytes){(const uint8_t *)text, strnlen(text, 4)}, &code);
    return code >= ' ' && (code < 0x7F || code >= 0xA0) ? length : 0;
}

void text_escape(char *out, size_t size, const char *raw) {
    size_t used = 0;
    while (*raw && used + sizeof "\\xNN" <= size) {
        int length = printable_length(raw);
        used += length ? snprintf(out + used, size - used, "%.*s", length, raw)
                       : snprintf(out + used, size - used, "\\x%02x", (uint8_t)*raw);
        raw += length ? length : 1;
    }
    out[used] = '\0';
}

Bytes text_bytes(const char *text) {
    return (Bytes){(const uint8_t *)text, strlen(text)};
}

bool text_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

Bytes bytes_without_order_mark(Bytes bytes) {
    size_t size = strlen(BYTE_ORDER_MARK);
    return bytes_start_with(bytes, BYTE_ORDER_MARK) ? (Bytes){bytes.data + size, bytes.size - size} : bytes;
}

bool text_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool bytes_start_with(Bytes bytes, const char *prefix) {
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

bool text_to_int(Bytes text, int64_t *value) {
    char digits[64] = {0}, *end;
    if (text.size >= sizeof digits)
        return false;
    errno = 0;
    *value = strtoll(memcpy(digits, text.data, text.size), &end, 10);
    return end != digits && errno == 0 && end + strspn(end, " \t\r\n") == digits + text.size;
}

bool text_to_number(Bytes text, double *value) {
    char digits[128], *end;
    if (text.size == 0 || text.size >= sizeof digits)
        return false;
    digits[text.size] = '\0';
    *value = strtod(memcpy(digits, text.data, text.size), &end);
    return end != digits && isfinite(*value) && end + strspn(end, " \t\r\n") == digits + text.size;
}

bool text_is_url(const char *text) {
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789");
    return length > 0 && text_starts_with(text + length, "://");
}

uint64_t text_hash(const char *text, uint64_t hash) {
    return XXH64(text, strlen(text) + 1, hash);
}
