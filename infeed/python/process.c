#include "infeed/python/process.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// Waits are counted in ticks rather than timed, so a daemon that was frozen finds nothing timed out.
enum { TICK_US = 100000, UNWANTED_TICKS = 5, EXIT_PAUSE_US = 1000, EXIT_PAUSES = 1000 };
// The worker's descriptors, from 3 on.
enum { SOCKET, MEMORY, LIFELINE, DESCRIPTOR_COUNT, FIRST_DESCRIPTOR = 3 };
#define KEPT_BYTES (8 * MIB)

__asm__(".pushsection .rodata\n"
        "worker_script: .incbin \"infeed/python/worker.py\"\n"
        ".byte 0\n"
        ".popsection");
extern const char worker_script[] __attribute__((visibility("hidden")));

// The script is the first message, which keeps it out of `ps`.
#define BOOTSTRAP "import os; exec(compile(os.read(3, 65536), 'infeedd worker', 'exec'))"

// A worker runs on the core of the thread that called it. The order of a set must not depend on the process.
static const char *const fixed_variables[] = {
    "OMP_NUM_THREADS=1",     "OPENBLAS_NUM_THREADS=1", "MKL_NUM_THREADS=1",   "BLIS_NUM_THREADS=1",
    "NUMEXPR_NUM_THREADS=1", "NUMBA_NUM_THREADS=1",    "RAYON_NUM_THREADS=1", "OPENCV_FOR_THREADS_NUM=1",
    "PYTHONHASHSEED=0",      "PYTHONUNBUFFERED=1",
};

static bool is_fixed(const char *variable) {
    for (size_t i = 0; i < COUNT_OF(fixed_variables); i++)
        if (strncmp(variable, fixed_variables[i], strcspn(fixed_variables[i], "=") + 1) == 0)
            return true;
    return false;
}

static size_t count_texts(const char *const *texts) {
    size_t count = 0;
    while (texts[count])
        count++;
    return count;
}

// Returns an error number.
static int spawn(pid_t *pid, const char *executable, const char *const *folders, const int *descriptors) {
    size_t folder_count = count_texts(folders), count = COUNT_OF(fixed_variables);
    const char **arguments =
        calloc(folder_count + 4 + count + count_texts((const char **)environ) + 1, sizeof *arguments);
    if (!arguments)
        return ENOMEM;
    const char **variables = arguments + folder_count + 4;
    memcpy(arguments, (const char *[]){executable, "-c", BOOTSTRAP}, 3 * sizeof *arguments);
    memcpy(arguments + 3, folders, folder_count * sizeof *arguments);
    memcpy(variables, fixed_variables, sizeof fixed_variables);
    for (char **variable = environ; *variable; variable++)
        if (!is_fixed(*variable))
            variables[count++] = *variable;

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int status = 0;
    for (int i = 0; i < DESCRIPTOR_COUNT && !status; i++)
        status = posix_spawn_file_actions_adddup2(&actions, descriptors[i], FIRST_DESCRIPTOR + i);
    // What a function prints must not mix with a command's output.
    if (status || posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO) ||
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0))
        status = status ? status : ENOMEM;
    // In a session of its own, it does not get the terminal's Ctrl-C, and can be killed with its children.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    if (!status)
        status = posix_spawnp(pid, executable, &actions, &attributes, (char **)arguments, (char **)variables);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(arguments);
    return status;
}

// Out of the way of the numbers that the worker's descriptors get.
static bool move_up(int *descriptor) {
    int moved = fcntl(*descriptor, F_DUPFD_CLOEXEC, FIRST_DESCRIPTOR + DESCRIPTOR_COUNT);
    if (moved < 0)
        return false;
    close(*descriptor);
    *descriptor = moved;
    return true;
}

// Sealed, or a worker that shrank it would crash the daemon.
static bool share_memory(Process *process, int *descriptor) {
    *descriptor = memfd_create("infeedd-python", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor < 0 || ftruncate(*descriptor, process->memory_size) != 0 ||
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
        return false;
    void *memory = mmap(NULL, process->memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, *descriptor, 0);
    process->memory = memory == MAP_FAILED ? NULL : memory;
    return process->memory && madvise(memory, process->memory_size, MADV_DONTDUMP) == 0;
}

// The kernel kills the worker when the pipe's other end closes, however the daemon ends and whatever the
// worker is doing. PR_SET_PDEATHSIG would kill it when the thread that started it ends.
static bool tie_to_daemon(int lifeline, pid_t pid) {
    return fcntl(lifeline, F_SETOWN, -pid) == 0 && fcntl(lifeline, F_SETSIG, SIGKILL) == 0 &&
           fcntl(lifeline, F_SETFL, O_ASYNC) == 0;
}

bool process_start(Process *process, const char *executable, const char *const *folders,
                   int64_t memory_size) {
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    executable = ""; // a fuzzer must not run the programs that it names
#endif
    int sockets[2] = {-1, -1}, lifeline[2] = {-1, -1}, memory = -1;
    pid_t pid = 0;
    process->memory_size = memory_size;
    bool ok = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0 &&
              pipe2(lifeline, O_CLOEXEC) == 0 && share_memory(process, &memory) &&
              setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = TICK_US},
                         sizeof(struct timeval)) == 0 &&
              send(sockets[0], worker_script, strlen(worker_script), MSG_DONTWAIT) > 0;
    int theirs[DESCRIPTOR_COUNT] = {[SOCKET] = sockets[1], [MEMORY] = memory, [LIFELINE] = lifeline[0]};
    for (int i = 0; i < DESCRIPTOR_COUNT; i++)
        ok = ok && move_up(&theirs[i]);
    ok =
        ok && (errno = spawn(&pid, executable, folders, theirs)) == 0 && tie_to_daemon(theirs[LIFELINE], pid);
    int reason = errno;
    // It would inherit the one CPU of a pinned thread, but any thread may call it.
    cpu_set_t cpus;
    if (ok && sched_getaffinity(getpid(), sizeof cpus, &cpus) == 0)
        sched_setaffinity(pid, sizeof cpus, &cpus);
    for (int i = 0; i < DESCRIPTOR_COUNT; i++)
        if (theirs[i] >= 0)
            close(theirs[i]);
    process->pid = pid;
    process->socket = sockets[0];
    process->lifeline = lifeline[1];
    if (!ok)
        process_stop(process);
    errno = reason;
    return ok;
}

// It stays a zombie, so that its number cannot pass to another process yet.
static bool has_ended(pid_t pid, siginfo_t *end) {
    *end = (siginfo_t){0};
    return waitid(P_PID, pid, end, WEXITED | WNOHANG | WNOWAIT) != 0 || end->si_pid != 0;
}

Answer process_ask(Process *process, Bytes request, void *reply, size_t *size, double timeout,
                   const atomic_bool *is_unwanted) {
    if (send(process->socket, request.data, request.size, MSG_NOSIGNAL | MSG_DONTWAIT) < 0)
        return DIED;
    for (int64_t ticks = 0; (double)ticks * TICK_US < timeout * 1e6;) {
        ssize_t received = recv(process->socket, reply, *size, 0);
        if (received > 0) {
            *size = received;
            return ANSWERED;
        }
        if (received < 0 && errno == EINTR)
            continue;
        // A child of the worker may keep the socket open.
        siginfo_t end;
        if (received == 0 || errno != EAGAIN || has_ended(process->pid, &end))
            return DIED;
        if (++ticks >= UNWANTED_TICKS && is_unwanted && *is_unwanted)
            return UNWANTED;
    }
    return TIMED_OUT;
}

void process_trim(Process *process, int64_t used) {
    if (process->memory && used > KEPT_BYTES)
        madvise(process->memory + KEPT_BYTES, process->memory_size - KEPT_BYTES, MADV_REMOVE);
}

static Text kill_and_reap(pid_t pid) {
    siginfo_t end;
    kill(-pid, SIGKILL);
    // One that hangs inside the kernel is left behind.
    for (int i = 0; !has_ended(pid, &end) && i < EXIT_PAUSES; i++)
        usleep(EXIT_PAUSE_US);
    waitpid(pid, NULL, WNOHANG);
    Text how = {0};
    if (end.si_code == CLD_EXITED)
        text_append(&how, "exited with status %d", end.si_status);
    else if (end.si_pid)
        text_append(&how, "was killed by signal %d (%s)", end.si_status, strsignal(end.si_status));
    else
        text_append(&how, "stopped answering");
    return how;
}

Text process_stop(Process *process) {
    pid_t pid = atomic_exchange(&process->pid, 0);
    Text how = pid ? kill_and_reap(pid) : (Text){0};
    if (process->socket >= 0)
        close(process->socket);
    if (process->lifeline >= 0)
        close(process->lifeline);
    if (process->memory)
        munmap(process->memory, process->memory_size);
    process->socket = process->lifeline = -1;
    process->memory = NULL;
    return how;
}

int64_t process_resident_bytes(const Process *process) {
    Text path = {0};
    text_append(&path, "/proc/%d/statm", process->pid);
    FILE *file = fopen(path.chars, "re");
    int64_t pages = 0;
    if (!file)
        return 0;
    bool ok = fscanf(file, "%*s %" SCNd64, &pages) == 1;
    fclose(file);
    return ok ? pages * getpagesize() : 0;
}

void process_stop_all(Process *processes, int64_t count) {
    for (Process *process = processes; process < processes + count; process++)
        if (process->pid)
            kill(-process->pid, SIGKILL);
    for (Process *process = processes; process < processes + count; process++)
        if (process->pid)
            process_stop(process);
}
