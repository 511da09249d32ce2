# `make` builds build/infeedd. The other targets are listed in docs/development.md.

BUILD ?= build
VENV ?= .venv
CFLAGS ?= -O3 -g
# Processes for pytest. Tests wait about as much as they compute, so two cores carry four.
WORKERS ?= 4
PYTHON := $(VENV)/bin/python

LIBRARIES := libuv grpc libprotobuf-c liburing libjpeg libpng libisal libxxhash yaml-0.1 jansson libmicrohttpd libsystemd \
	libtiff-4 libwebp libwebpdemux stb libarchive zlib libzstd liblz4 libbrotlidec libcurl libcrypto expat yajl
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer) \
	$(UNSANITIZE:%=-fno-sanitize=%)
# pkg-config takes seconds over gRPC's dependencies. Each of these asks once, on first use, after the packages are installed.
LIBRARY_FLAGS = $(eval LIBRARY_FLAGS := $$(shell pkg-config --max-version=22.99 grpc 2>/dev/null && echo -DGRPC_BEFORE_1_45) \
	$$(patsubst -I%,-isystem %,$$(shell pkg-config --cflags-only-I $(LIBRARIES))))$(LIBRARY_FLAGS)
LIBRARY_LINKS = $(eval LIBRARY_LINKS := $$(shell pkg-config --libs $(LIBRARIES)))$(LIBRARY_LINKS)
# Fused multiply-add would make the bytes depend on the CPU.
BASE_FLAGS = -std=gnu11 -D_GNU_SOURCE -I. -isystem $(BUILD) -pthread -ffp-contract=off -fno-math-errno $(LIBRARY_FLAGS)
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS) -pthread -Wl,--as-needed -o $@ $^ $(LIBRARY_LINKS) \
	-lsnappy -lhighwayhash -lnuma -lcsv -lm

ISA_FOLDER := $(if $(findstring x86_64,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)),x86,arm)
ISA_SOURCES := $(wildcard transforms/kernels/$(ISA_FOLDER)/*.c)
SOURCES := $(sort $(shell find base transforms infeed config -name '*.c' -not -path 'transforms/kernels/*/*')) $(ISA_SOURCES)
DAEMON_SOURCES := $(sort $(shell find daemon -name '*.c'))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))
LIBRARY_OBJECTS := $(call objects,$(SOURCES))
PROTOS := $(patsubst %.proto,$(BUILD)/%.pb-c.c,$(shell find proto -name '*.proto'))
DAEMON_OBJECTS := $(call objects,$(DAEMON_SOURCES)) $(PROTOS:.c=.o)
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
C_FILES := $(shell find base transforms infeed config daemon tests -name '*.[ch]')

MAKEFLAGS += -j$(shell nproc) --no-builtin-rules
export INFEEDD_BIN := $(abspath $(BUILD)/infeedd)

.PHONY: all set-up python-packages generate demo example test test-all test-frameworks test-system test-oldest test-cluster test-unit test-e2e test-sanitized test-emulated tidy lint format bench bench-scaling bench-buckets bench-kernels clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/infeedd

$(BUILD)/infeedd: $(DAEMON_OBJECTS) $(LIBRARY_OBJECTS)
	$(LINK)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(LIBRARY_OBJECTS)
	$(LINK) -lcmocka

$(BUILD)/tests/bench/%: $(BUILD)/tests/bench/%.o $(LIBRARY_OBJECTS)
	$(LINK)

$(BUILD)/%_avx2.o: ISA_FLAGS := -mavx2
$(BUILD)/%_avx512.o: ISA_FLAGS := -mavx512f -mavx512bw -mavx512vl
$(DAEMON_OBJECTS): | $(PROTOS)
$(BUILD)/infeed/python/process.o: infeed/python/worker.py
$(BUILD)/transforms/ops/sample/tokenize.o: transforms/ops/sample/tokenizer.py
$(BUILD)/daemon/rpc/reflection.o: $(BUILD)/proto/descriptors.inc
$(call objects,$(wildcard tests/unit/*.c)): | $(BUILD)/packages-test

$(BUILD)/%.o: %.c | $(BUILD)/packages-build
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) $(ISA_FLAGS) -MD -MP -c -o $@ $<

# For LD_PRELOAD.
$(BUILD)/%.so: %.c | $(BUILD)/packages-build
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -shared -fPIC -o $@ $< -ldl

$(BUILD)/%.pb-c.o: $(BUILD)/%.pb-c.c
	$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZERS) -c -o $@ $<

$(BUILD)/%.pb-c.c: %.proto | $(BUILD)/packages-build
	protoc --c_out=$(BUILD) $<

$(BUILD)/proto/descriptors.inc: $(shell find proto -name '*.proto') | $(BUILD)/packages-build
	@mkdir -p $(@D)
	protoc -Iproto --include_source_info --descriptor_set_out=$@.bin $(sort $^)
	od -An -v -tu1 $@.bin | sed 's/[0-9][0-9]*/&,/g' >$@

-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)

include packaging/packaging.mk $(wildcard tests/*/*.mk)

# Set-up. Each group of system packages and of Python packages is installed when a target first needs it.

$(BUILD)/packages-%: tools/packages.txt
	@tools/install-packages $*
	@mkdir -p $(@D) && touch $@

$(BUILD)/unpacked-%: tools/packages.txt
	@tools/unpack-packages $* $(BUILD)/unpacked
	@mkdir -p $(@D) && touch $@

$(BUILD)/conda-%: tools/conda-packages.txt
	@tools/install-conda-packages $* $(BUILD)/conda/$* $@

$(BUILD)/go/bin/fake-gcs-server:
	GOBIN=$(abspath $(@D)) go install github.com/fsouza/fake-gcs-server@v1.56.1 || \
		tools/skip "the Cloud Storage emulator was not built; it needs a recent Go"

$(VENV)/has-client: client/pyproject.toml client/setup.cfg | $(BUILD)/packages-python
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet --editable client pillow
	@touch $@

$(VENV)/has-%: tests/requirements-%.txt $(VENV)/has-client
	flock $(VENV) $(PYTHON) -m pip install --quiet --requirement $<
	@touch $@

# Only its input code is used, so its dependencies are left out. A folder of its own keeps pip from missing them.
$(VENV)/has-model-garden: tests/requirements-model-garden.txt $(VENV)/has-client
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --upgrade --target $(VENV)/model-garden --requirement $<
	@touch $@

# One at a time, since a job that waits for pip's lock keeps a core from compiling.
python-packages: $(VENV)/has-client
	@set -e; for group in test lint jax torch model-garden cluster; do $(MAKE) $(VENV)/has-$$group; done

set-up: python-packages all $(BUILD)/infeedd-faulty $(UNIT_TESTS) $(BUILD)/tests/kernels/check \
	$(addprefix $(BUILD)/packages-,test lint clang system wheel)

generate: $(BUILD)/infeedd | $(BUILD)/packages-python
	python3 tools/generate_builders.py $<
	python3 tools/generate_reference.py $<

demo: $(BUILD)/infeedd $(VENV)/has-client
	@$(PYTHON) tools/demo.py $${DATA:+"$$DATA"}

test: test-unit test-e2e

test-unit: $(UNIT_TESTS) $(BUILD)/tests/kernels/check
	$(if $(UNIT_TESTS),,$(error tests/unit has no tests))
	@set -e; for test in $^; do $$test; done

test-e2e: $(BUILD)/infeedd $(BUILD)/infeedd-faulty $(VENV)/has-test | test-unit
	$(PYTHON) -m pytest --numprocesses $(WORKERS) --dist loadgroup --max-worker-restart 0 $(PYTEST_ARGS)

# A process for each file, since frameworks can abort when they are imported together.
test-frameworks: $(BUILD)/infeedd $(addprefix $(VENV)/has-,test jax torch model-garden)
	@set -e; for file in tests/frameworks/test_*.py; do $(PYTHON) -m pytest $$file $(PYTEST_ARGS); done

test-system: deb $(VENV)/has-test $(BUILD)/unpacked-prometheus | $(BUILD)/packages-system $(BUILD)/packages-wheel
	PATH="$(abspath $(BUILD))/unpacked/usr/bin:$$PATH" $(PYTHON) -m pytest tests/system $(PYTEST_ARGS)

# The fault sweeps need a build of their own, and that release's stb_image refuses most BMPs.
# The manual's output is looked up in the program, which here is a script.
test-oldest: $(VENV)/has-test | $(BUILD)/packages-oldest
	tests/system/build-on-oldest $(BUILD)-oldest
	INFEEDD_BIN=$(BUILD)-oldest/infeedd $(PYTHON) -m pytest --ignore tests/e2e/test_faults.py \
		--ignore tests/e2e/images/test_images.py --ignore tests/e2e/compatibility/test_release.py \
		--ignore tests/e2e/manual/test_manual_output.py $(PYTEST_ARGS)

CLUSTER_GROUPS := kubernetes s3
CLUSTER_TOOLS := $(VENV)/has-test $(VENV)/has-cluster $(CLUSTER_GROUPS:%=$(BUILD)/conda-%) $(BUILD)/go/bin/fake-gcs-server
IN_CLUSTER = PATH="$$(printf '%s/bin:' $(abspath $(CLUSTER_GROUPS:%=$(BUILD)/conda/%) $(BUILD)/go))$$PATH" \
	tests/cluster/only-loopback

test-cluster: $(BUILD)/infeedd $(CLUSTER_TOOLS) | $(BUILD)/packages-system
	$(IN_CLUSTER) $(PYTHON) -m pytest tests/cluster $(PYTEST_ARGS)

bench-buckets: $(BUILD)/infeedd $(CLUSTER_TOOLS) | $(BUILD)/packages-system
	PYTHONPATH=tests/cluster:tests/e2e $(IN_CLUSTER) $(PYTHON) tests/bench/buckets.py $${DATA:+--data "$$DATA"}
	$(PYTHON) tests/bench/mixing.py

test-all: test
	@set -e; for suite in $(filter-out $(EXCEPT),test-emulated test-upgrade chaos test-system test-cluster test-frameworks); do \
		$(MAKE) $$suite CHAOS_ARGS="--seconds 20"; done

example: $(BUILD)/infeedd $(VENV)/has-jax
	$(PYTHON) examples/train_jax.py $(BUILD)/example-checkpoints

test-sanitized:
	$(MAKE) BUILD=$(BUILD)-sanitized SANITIZE=address,undefined CFLAGS="-O1 -g" test

bench: $(BUILD)/infeedd $(BUILD)/tests/bench/layout $(addprefix $(VENV)/has-,test jax torch model-garden bench) \
		| $(BUILD)/packages-system
	tests/cluster/only-loopback $(PYTHON) tests/bench/run.py $${DATA:+--data "$$DATA"} $${COCO:+--coco "$$COCO"} \
		--chart $(BUILD)/speed.svg
	$(PYTHON) tests/bench/layout.py $(BUILD)/tests/bench/layout

$(BUILD)/tests/bench/lock: override LDFLAGS += -Wl,--wrap=pthread_mutex_lock,--wrap=pthread_mutex_unlock,--wrap=pthread_cond_wait

bench-scaling: $(BUILD)/tests/bench/sleeping_decoder.so $(BUILD)/tests/bench/lock $(BUILD)/infeedd $(VENV)/has-test
	$(BUILD)/tests/bench/lock
	$(PYTHON) tests/bench/many_cores.py $< $${DATA:+--data "$$DATA"}
	$(PYTHON) tests/bench/hit_rates.py

# The kernel harness. Emulated builds check results on any x86 machine; their timings mean nothing.

KERNEL_SOURCES := $(wildcard tests/kernels/*.c) $(addprefix transforms/kernels/,kernels.c plain.c color.c jpeg.c huffman.c)
EMULATED_FLAGS = -std=gnu11 -D_GNU_SOURCE -I. -O2 -ffp-contract=off $(WARNINGS)

$(BUILD)/tests/kernels/check: $(call objects,$(KERNEL_SOURCES) $(ISA_SOURCES))
	$(LINK)

$(BUILD)/check-neon: $(KERNEL_SOURCES) $(wildcard transforms/kernels/arm/*.c) transforms/kernels/kernels.h | $(BUILD)/packages-emulation
	aarch64-linux-gnu-gcc $(EMULATED_FLAGS) -static -o $@ $(filter %.c,$^)

$(BUILD)/check-avx512: $(KERNEL_SOURCES) $(wildcard transforms/kernels/x86/*.c) transforms/kernels/kernels.h | $(BUILD)/packages-emulation
	$(CC) $(EMULATED_FLAGS) -Wno-psabi -mavx2 -DEMULATE_AVX512 -o $@ $(filter %.c,$^)

test-emulated: $(BUILD)/check-neon $(BUILD)/check-avx512
	qemu-aarch64 $(BUILD)/check-neon
	$(BUILD)/check-avx512

bench-kernels: $(BUILD)/tests/kernels/check
	$< --bench

TIDY_CHECKS := $(patsubst %.c,$(BUILD)/%.tidy,$(SOURCES) $(DAEMON_SOURCES) $(wildcard tests/*/*.c tests/*/*/*.c))

$(BUILD)/%_avx2.tidy: ISA_FLAGS := -mavx2
$(BUILD)/%_avx512.tidy: ISA_FLAGS := -mavx512f -mavx512bw -mavx512vl
# How far the analyser follows each function. Its own default, 225000, takes five times as long.
ANALYZER_STEPS ?= 40000
$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy | $(BUILD)/packages-lint
	@clang-tidy --quiet $< -- $(BASE_FLAGS) $(ISA_FLAGS) -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_STEPS) 2>/dev/null
	@touch $@

tidy: $(TIDY_CHECKS)

lint: tidy $(VENV)/has-lint | $(BUILD)/packages-lint
	@clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy --config-file client/pyproject.toml client/infeedd infeed/python/worker.py transforms/ops/sample/tokenizer.py

format: $(VENV)/has-lint | $(BUILD)/packages-lint
	@clang-format -i $(C_FILES)
	$(PYTHON) -m ruff format .

clean:
	rm -rf $(BUILD) $(BUILD)-*
