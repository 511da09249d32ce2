#pragma once

#include "infeed/dataset.h"

// A record that is not `sound` fails its checksum when it is read.
bool tfrecord_write(Draft *draft, Bytes data, bool sound, Error *error);
