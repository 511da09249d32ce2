#include "infeed/dataset/dataset.h"

#include <stdlib.h>

// Leaves out where the files are and when they were written, so that it survives a copy.
static uint64_t fingerprint(const Dataset *dataset) {
    size_t prefix = files_common_prefix(&dataset->files);
    uint64_t hash = mix64(dataset->sample_count);
    for (size_t i = 0; i < dataset->files.count; i++)
        hash =
            mix64(text_hash(dataset->files.at[i].path + prefix, hash) + (uint64_t)dataset->files.at[i].size);
    return hash;
}

bool dataset_open(Dataset *dataset, Error *error) {
    if (!dataset->format->open(dataset, error))
        return false;
    if (dataset->sample_count == 0)
        return REFUSE(error, "the source holds no samples%s%s",
                      dataset->files.count ? "; its first file is " : "",
                      dataset->files.count ? dataset->files.at[0].path : "");
    if (!dataset->fingerprint)
        dataset->fingerprint = fingerprint(dataset);
    return true;
}

void dataset_close(Dataset *dataset) {
    remote_close(dataset->remote);
    if (dataset->format->close)
        dataset->format->close(dataset);
    files_close(&dataset->files);
    dataset_close_index(dataset);
}

void dataset_close_index(Dataset *dataset) {
    for (size_t i = 0; dataset->indexes && i < dataset->files.count; i++)
        free(dataset->indexes[i].words);
    dataset->indexes = NULL;
    files_close(&dataset->copies);
    cache_close(&dataset->cache);
}
