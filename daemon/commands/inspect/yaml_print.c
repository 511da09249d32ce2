#include "daemon/commands/inspect/yaml_print.h"

Text yaml_print_ascii(const char *name) {
    Text text = {0};
    for (const uint8_t *byte = (const uint8_t *)name; *byte; byte++)
        text_append(&text, *byte < ' ' || *byte > '~' ? "\\x%02x" : "%c", *byte);
    return text;
}

// YAML refuses these characters, or takes them for line breaks, unless they are escaped.
static bool needs_escape(uint32_t code) {
    return code < ' ' || (code >= 0x7f && code <= 0x9f) || code == 0x2028 || code == 0x2029 ||
           code == 0xfeff || code == 0xfffe || code == 0xffff;
}

void yaml_print_quoted(FILE *out, const char *text) {
    if (!bytes_are_utf8(text_bytes(text))) {
        yaml_print_quoted(out, yaml_print_ascii(text).chars);
        return;
    }
    fputc('"', out);
    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        int length = *at < 0x80 ? 1 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;
        uint32_t code = length == 1 ? *at : *at & 0x7f >> length;
        for (int i = 1; i < length; i++)
            code = code << 6 | (at[i] & 0x3f);
        if (needs_escape(code))
            fprintf(out, "\\u%04" PRIx32, code);
        else
            fprintf(out, "%s%.*s", code == '"' || code == '\\' ? "\\" : "", length, (const char *)at);
        at += length;
    }
    fputc('"', out);
}

bool yaml_print_check_paths(const Value *source, Error *error) {
    if (source->kind == VALUE_SCALAR && !bytes_are_utf8(text_bytes(source->text)))
        return REFUSE(
            error,
            "YAML cannot hold a path that is not UTF-8; rename it, or inspect a symbolic link to it: %s",
            yaml_print_ascii(source->text).chars);
    for (size_t i = 0; i < source->count; i++)
        if (!yaml_print_check_paths(source->items[i].value, error))
            return false;
    return true;
}

void yaml_print_value(FILE *out, const Value *value, int indent) {
    if (value->kind == VALUE_SCALAR) {
        fputc(' ', out);
        yaml_print_quoted(out, value->text);
    }
    for (size_t i = 0; i < value->count; i++) {
        const Value *key = value->items[i].key;
        fprintf(out, key ? "\n%*s%s:" : "\n%*s%s-", indent, "", key ? key->text : "");
        yaml_print_value(out, value->items[i].value, indent + 2);
    }
}
