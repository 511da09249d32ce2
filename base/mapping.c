#include "base/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"

bool mapping_create(Mapping *mapping, int64_t size, bool shared, Error *error) {
    int descriptor = shared ? memfd_create("infeedd", MFD_CLOEXEC | MFD_ALLOW_SEALING) : -1;
    void *data = MAP_FAILED;
    if (!shared)
        data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (descriptor >= 0 && ftruncate(descriptor, size) == 0 &&
             fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (data == MAP_FAILED) {
        error_format(error, ERROR_MEMORY, "cannot map %s of memory: %m", text_size(size).chars);
        if (descriptor >= 0)
            close(descriptor);
        return false;
    }
    // A transpose reads from a different small page for every row.
    madvise(data, size, MADV_HUGEPAGE);
    *mapping = (Mapping){data, size, descriptor};
    return true;
}

void mapping_destroy(Mapping *mapping) {
    if (!mapping->data)
        return;
    munmap(mapping->data, mapping->size);
    if (mapping->descriptor >= 0)
        close(mapping->descriptor);
    *mapping = (Mapping){0};
}
