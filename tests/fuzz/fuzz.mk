# `make fuzz` runs every target for FUZZ_SECONDS, and `make fuzz-NAME` runs one. Each goes on from its corpus.

FUZZ_SECONDS ?= 600
# 0 draws a new one.
FUZZ_SEED ?= 0
FUZZ_BUILD := $(BUILD)-fuzz
FUZZ_PROGRAMS := $(notdir $(basename $(wildcard tests/fuzz/targets/*.c)))
FUZZ_RUNS := $(addprefix fuzz-,$(FUZZ_PROGRAMS))

.PHONY: fuzz fuzzers $(FUZZ_RUNS)

fuzz: $(FUZZ_RUNS)

# Clang takes NULL + 0, the end of an empty array, for an overflow. `make test-sanitized` has GCC check the rest.
fuzzers: | $(BUILD)/packages-clang
	$(MAKE) BUILD=$(FUZZ_BUILD) CC=clang SANITIZE=address,undefined,fuzzer-no-link \
		UNSANITIZE=pointer-overflow CFLAGS="-O1 -g -DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION" \
		$(FUZZ_PROGRAMS:%=$(FUZZ_BUILD)/fuzzers/%)

$(BUILD)/fuzzers/%: $(BUILD)/tests/fuzz/targets/%.o $(BUILD)/tests/fuzz/fuzz.o $(LIBRARY_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $(FUZZ_LINK_$*)

FUZZ_LINK_config := -Wl,--wrap=dataset_open,--wrap=read_file
$(BUILD)/fuzzers/rpc: $(PROTOS:.c=.o) $(patsubst %,$(BUILD)/daemon/%.o,\
	$(addprefix rpc/,reflection shm_socket sockets) $(addprefix service/,health history messages service session state) \
	monitor/bottleneck monitor/report)
$(BUILD)/tests/fuzz/targets/rpc.o: | $(PROTOS)

$(FUZZ_BUILD)/corpus/config.dict: tests/fuzz/seeds.py $(VENV)/has-test | $(BUILD)/infeedd
	PYTHONPATH=tests/e2e TF_CPP_MIN_LOG_LEVEL=3 $(PYTHON) $< $(@D)

$(FUZZ_RUNS): fuzz-%: fuzzers $(FUZZ_BUILD)/corpus/config.dict
	@$(FUZZ_BUILD)/fuzzers/$* $(FUZZ_BUILD)/corpus/$* -max_total_time=$(FUZZ_SECONDS) -timeout=20 \
		-seed=$(FUZZ_SEED) -artifact_prefix=$(FUZZ_BUILD)/$*- $(addprefix -dict=,$(wildcard $(FUZZ_BUILD)/corpus/$*.dict)) \
		2>$(FUZZ_BUILD)/$*.log || { tail -n 60 $(FUZZ_BUILD)/$*.log; false; }
	@echo "$*: $$(tail -n 1 $(FUZZ_BUILD)/$*.log)"
