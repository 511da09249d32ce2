// The values in a JSON mapping, by the paths that `parse_json` takes.
#pragma once

#include "base/json_walk.h"
#include "base/text.h"

enum { JSON_MEMBERS = 128 };

typedef struct {
    Text path;
    bool is_list;  // it lies in a list, so the rest is of its first value
    WalkKind kind; // of a scalar, and never a null
    Bytes text;
} JsonMember;

typedef struct {
    JsonMember *at;
    int count;
    bool has_more; // than JSON_MEMBERS, or deeper ones than were looked at
} JsonMembers;

// They lie in the scratch. There are none unless the bytes are a JSON mapping.
JsonMembers json_members_find(Bytes json, Scratch *scratch);
