// A tar file may hold some of its images as .jpg and others as .png, which are then one feature.
#pragma once

#include "infeed/dataset/source.h"

enum { MAX_IMAGE_MEMBERS = 64 };

typedef struct {
    const char *name;
    const char *feature; // the names of all that stand in for each other, as in jpg;png
    uint64_t beside;     // a bit for each member that some sample has together with this one
} ImageMember;

typedef struct {
    ImageMember at[MAX_IMAGE_MEMBERS];
    int count;
} ImageMembers;

// Looks only at the index, and only at that of a tar file.
void image_members_note(ImageMembers *members, const Source *source, uint64_t id, Arena *arena);

// Once all samples are noted: joins the names that differ only in the kind of image and never meet in one.
void image_members_join(ImageMembers *members, Arena *arena);

// The name that a field reads this feature by.
const char *image_members_feature(const ImageMembers *members, const char *name);
