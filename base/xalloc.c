#include "base/xalloc.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

// The pauses add up to 8 seconds, well within the watchdog's patience.
enum { FIRST_PAUSE_US = 1000, LONGEST_PAUSE_US = 4096 * 1000 };

void *xalloc(size_t size) {
    void *memory;
    for (int pause = FIRST_PAUSE_US; !(memory = calloc(1, size)); pause *= 2) {
        if (pause > LONGEST_PAUSE_US) {
            log_error("out of memory");
            _exit(EXIT_FAILURE);
        }
        if (pause == FIRST_PAUSE_US)
            log_warning("out of memory; waiting for some to come free");
        usleep(pause);
    }
    return memory;
}
