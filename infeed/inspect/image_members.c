#include "infeed/inspect/image_members.h"

#include <string.h>
#include <strings.h>

#include "infeed/formats/formats.h"
#include "infeed/formats/image_folder.h"
#include "infeed/inspect/naming.h"

// Finding a member by its number takes as long as finding all before it.
enum { MAX_LOOKED_AT = 128 };

// In any letter case, as the tar's reader does. -1 if there is none.
static int find(const ImageMembers *members, const char *name) {
    for (int i = 0; i < members->count; i++)
        if (strcasecmp(members->at[i].name, name) == 0)
            return i;
    return -1;
}

void image_members_note(ImageMembers *members, const Source *source, uint64_t id, Arena *arena) {
    if (strcmp(source->format, format_webdataset.name) != 0)
        return;
    Record record;
    Text name;
    uint64_t present = 0;
    source_locate(source, id, &record);
    for (int i = 0; i < MAX_LOOKED_AT && source_feature_name(source, &record, i, &name); i++) {
        Text file = {0};
        text_append(&file, ".%s", name.chars);
        int number = find(members, name.chars);
        if (number < 0 && members->count < MAX_IMAGE_MEMBERS && image_folder_takes(file.chars))
            members->at[number = members->count++].name = arena_strdup(arena, name.chars);
        present |= number < 0 ? 0 : UINT64_C(1) << number;
    }
    for (int i = 0; i < members->count; i++)
        members->at[i].beside |= present >> i & 1 ? present : 0;
}

static bool have_one_stem(const char *a, const char *b) {
    ptrdiff_t length = naming_last_part(a) - a;
    return length == naming_last_part(b) - b && strncasecmp(a, b, length) == 0;
}

void image_members_join(ImageMembers *members, Arena *arena) {
    for (int first = 0; first < members->count; first++) {
        if (members->at[first].feature)
            continue;
        Paths names = {0};
        uint64_t group = 0;
        for (int i = first; i < members->count; i++) {
            const ImageMember *member = &members->at[i];
            if (member->feature || member->beside & group ||
                !have_one_stem(member->name, members->at[first].name))
                continue;
            group |= UINT64_C(1) << i;
            *ARENA_PUSH(arena, names.at, names.count) = member->name;
        }
        paths_sort(&names);
        const char *feature = NULL;
        for (size_t i = 0; i < names.count; i++)
            feature = i ? arena_printf(arena, "%s;%s", feature, names.at[i]) : names.at[i];
        for (int i = first; i < members->count; i++)
            members->at[i].feature = group >> i & 1 ? feature : members->at[i].feature;
    }
}

const char *image_members_feature(const ImageMembers *members, const char *name) {
    int number = find(members, name);
    return number < 0 ? name : members->at[number].feature;
}
