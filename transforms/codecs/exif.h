// The one thing that is read from EXIF: how a photo is turned.
#pragma once

#include "base/common.h"

// From 1 to 8. It is 1 if the data is empty, damaged or silent about it.
int exif_orientation(Bytes exif);
