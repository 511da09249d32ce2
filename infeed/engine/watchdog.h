// A call into a file system cannot be cancelled, and any of them may hang. So a thread watches the workers,
// and replaces one that waits too long for a read. What the replaced workers of one source hold is bounded.
#pragma once

// The thread's body. Once the pool is stopping, it ends when every worker has ended or hangs.
void *watchdog_run(void *argument);
