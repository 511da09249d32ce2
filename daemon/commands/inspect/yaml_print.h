// Writing names and paths from users' data as YAML.
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "base/value.h"

// How each of a field's transforms begins in the starter.
#define STEP "          - "

void yaml_print_quoted(FILE *out, const char *text);

// After a key's colon.
void yaml_print_value(FILE *out, const Value *value, int indent);

// Refuses a source that YAML cannot hold.
bool yaml_print_check_paths(const Value *source, Error *error);

// With all but printable ASCII escaped, which makes any name fit for a comment.
Text yaml_print_ascii(const char *name);
