#pragma once

#include "infeed/dataset/dataset.h"

// A record that is not `sound` fails its checksum when it is read.
bool tfrecord_write(AtomicFile *atomic_file, Bytes data, bool sound, Error *error);
