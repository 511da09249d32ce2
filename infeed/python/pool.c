#include "infeed/python/pool.h"

#include <math.h>
#include <string.h>

#include "base/clock.h"

#define MAX_SHARED_BYTES (16 * GIB)

const Arg python_args[] = {
    {"executable", ARG_VALUE, offsetof(Python, executable_given),
     .help = "the interpreter, which needs NumPy (default python3, from the PATH)", .optional = true},
    ARG(Python, path, ARG_VALUE, "folders to import modules from, besides the YAML file's folder",
        .optional = true),
    ARG(Python, workers, ARG_INT, "the most processes to start; auto is one for each worker thread",
        .fallback = "auto", .zero_word = "auto", .min = 1, .max = 4096),
    ARG(Python, timeout, ARG_NUMBER, "seconds that one call may take", .fallback = "60", .min = 0.1,
        .max = 86400),
    {0},
};

// After a reload, the workers of the earlier configuration go on until its streams end.
static List all = {&all, &all};
static pthread_mutex_t all_lock = PTHREAD_MUTEX_INITIALIZER;
_Atomic int64_t python_death_count, python_cpu_ns;

static const char *parse_path(const char *key, const Value *given, Problems *problems) {
    const char *path = "";
    args_parse_one(&(Arg){.name = key, .type = ARG_PATH}, given, &path, problems);
    return path;
}

Python *python_create(const Value *given, const char *folder, int64_t threads, int64_t memory_limit,
                      Problems *problems) {
    Arena *arena = problems->arena;
    Python *python = ARENA_NEW(arena, Python);
    *python = (Python){.executable = "python3",
                       .shared_bytes = min64(memory_limit, MAX_SHARED_BYTES),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .has_free = PTHREAD_COND_INITIALIZER};
    args_parse(python_args, given ? given : &(Value){.kind = VALUE_NULL}, "python", python, problems);
    python->timeout = fmax(python->timeout, 0.1); // after a mistake, which has been reported
    const Value *executable = python->executable_given;
    if (executable) {
        const char *path = parse_path("executable", executable, problems);
        python->executable = strchr(executable->text, '/') ? path : executable->text;
    }
    python->folders = arena_alloc(arena, value_length(python->path) + 2, sizeof *python->folders);
    python->folders[0] = folder ? folder : ".";
    for (size_t i = 0; i < value_length(python->path); i++)
        python->folders[i + 1] = parse_path("path", value_at(python->path, i), problems);
    python->workers = python->workers > 0 ? min64(python->workers, max64(threads, 1)) : max64(threads, 1);
    python->is_scarce = python->workers < threads;
    python->processes = arena_alloc(arena, python->workers + 1, sizeof(Process));
    python->free = arena_alloc(arena, python->workers, sizeof(Process *));
    for (; python->free_count < python->workers; python->free_count++)
        python->free[python->free_count] = &python->processes[python->free_count];
    pthread_mutex_lock(&all_lock);
    list_append(&all, &python->in_all);
    pthread_mutex_unlock(&all_lock);
    return python;
}

void python_destroy(Python *python) {
    pthread_mutex_lock(&all_lock);
    list_remove(&python->in_all);
    pthread_mutex_unlock(&all_lock);
    process_stop_all(python->processes, python->workers + 1);
}

// A second worker is needed soon anyway, so this saves starting an interpreter.
Process *python_checker(const Python *python) {
    return &python->processes[python->workers > 1 ? python->workers - 2 : python->workers];
}

void python_set_checking(Python *python, bool is_checking) {
    python->is_checking = is_checking;
    process_stop_all(&python->processes[python->workers], 1);
}

bool python_has_queue(const Python *python) {
    return python->waiting > 0;
}

PythonUsage python_usage(void) {
    PythonUsage usage = {.cpu_ns = python_cpu_ns, .deaths = python_death_count};
    pthread_mutex_lock(&all_lock);
    LIST_EACH (node, &all) {
        const Python *python = CONTAINER_OF(node, Python, in_all);
        for (const Process *process = python->processes; process < python->processes + python->workers;
             process++) {
            if (process->pid) {
                usage.workers++;
                usage.resident_bytes += process_resident_bytes(process);
            }
        }
    }
    pthread_mutex_unlock(&all_lock);
    return usage;
}

Text python_describe_usage(PythonUsage usage) {
    Text text = {0};
    text_append(&text, "%s in %s, after %s of CPU time", text_count(usage.workers, "Python worker").chars,
                text_size(usage.resident_bytes).chars, text_duration(clock_seconds(usage.cpu_ns)).chars);
    if (usage.deaths > 0)
        text_append(&text, "; %" PRId64 " died or timed out", usage.deaths);
    return text;
}

Process *python_take_worker(Python *python) {
    pthread_mutex_lock(&python->lock);
    while (python->free_count == 0) {
        python->waiting++;
        pthread_cond_wait(&python->has_free, &python->lock);
        python->waiting--;
    }
    Process *process = python->free[--python->free_count];
    pthread_mutex_unlock(&python->lock);
    return process;
}

void python_give_back(Python *python, Process *process) {
    pthread_mutex_lock(&python->lock);
    python->free[python->free_count++] = process;
    pthread_mutex_unlock(&python->lock);
    pthread_cond_signal(&python->has_free);
}
