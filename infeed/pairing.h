// Keeps a mask aligned with its image. They draw the same random numbers, so it is enough that they start
// with the same size and take the same geometric steps.
#pragma once

#include "infeed/field.h"

// Before the fields are bound: finds the masks that `foreground` names.
void pairing_find_guides(Field *fields, int count, Problems *problems);

// After they are: gives each mask its image, and compares their steps.
void pairing_check(Field *fields, int count, Problems *problems);
