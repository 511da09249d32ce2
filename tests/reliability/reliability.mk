# The runs that docs/reliability.md describes, apart from the fuzzers.

.PHONY: chaos soak test-threads

FAULTY_CALLS := malloc calloc realloc aligned_alloc vasprintf open_memstream memfd_create mmap open pread io_uring_submit

$(BUILD)/infeedd-faulty: $(BUILD)/tests/reliability/faults.o $(DAEMON_OBJECTS) $(LIBRARY_OBJECTS)
	$(LINK) $(FAULTY_CALLS:%=-Wl,--wrap=%)

WITH_HELPERS := PYTHONPATH=tests/e2e:tests/reliability TF_CPP_MIN_LOG_LEVEL=3
OWN_MOUNTS = unshare --mount $(if $(filter 0,$(shell id -u)),,--map-root-user)

chaos: $(BUILD)/infeedd $(VENV)/has-test | $(BUILD)/packages-system
	@if $(OWN_MOUNTS) true; then \
		$(WITH_HELPERS) tests/cluster/only-loopback $(OWN_MOUNTS) $(PYTHON) tests/reliability/chaos.py $(CHAOS_ARGS); \
	else tools/skip "the chaos run cannot mount a disk here"; fi

soak: $(BUILD)/infeedd $(VENV)/has-test
	$(WITH_HELPERS) $(PYTHON) tests/reliability/soak.py $(SOAK_ARGS)

THREAD_TESTS ?= determinism memory_caches mixing buckets serving lifecycle
THREAD_OPTIONS := halt_on_error=1 ignore_noninstrumented_modules=1 suppressions=$(abspath tests/reliability/threads.supp)

# The sanitizer needs fixed addresses, and its own memory would fail the test of a cache's size.
test-threads: | $(BUILD)/packages-clang
	TSAN_OPTIONS="$(THREAD_OPTIONS)" setarch -R $(MAKE) BUILD=$(BUILD)-threads SANITIZE=thread CC=clang CFLAGS="-O1 -g" \
		test PYTEST_ARGS="$(THREAD_TESTS:%=tests/e2e/*/test_%.py) -k 'not full_cache' $(PYTEST_ARGS)"
