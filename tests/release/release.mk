# Released commits, which "Compatibility" in docs/development.md describes.

.PHONY: released-sources released-programs test-upgrade record-release

RELEASES := $(patsubst tests/release/%/pipelines.yaml,%,$(wildcard tests/release/*/pipelines.yaml))
# Not inside $(BUILD), where a release's dependency files would be taken for ours.
RELEASED := $(BUILD)-releases
export INFEEDD_RELEASES := $(abspath $(RELEASED))

$(RELEASED)/%/Makefile:
	@git cat-file -e '$*^{commit}' 2>/dev/null || { \
		echo "The tests need the released commit $*, which this copy lacks." \
			"Use a git clone with its whole history: git fetch --unshallow" >&2; exit 1; }
	rm -rf $(@D) && mkdir -p $(@D)
	git archive --output $(@D).tar $* && tar -xf $(@D).tar -C $(@D) && rm $(@D).tar

# Built as it was released, whatever this make was given. The bytes do not depend on the optimization level.
$(RELEASED)/%/build/infeedd: | $(RELEASED)/%/Makefile $(BUILD)/packages-build
	$(MAKE) -C $(RELEASED)/$* BUILD=build CFLAGS=-O1 SANITIZE= WERROR= all

released-sources: $(RELEASES:%=$(RELEASED)/%/Makefile)
released-programs: $(RELEASES:%=$(RELEASED)/%/build/infeedd)

test-e2e: released-sources

test-upgrade: $(BUILD)/infeedd released-programs $(VENV)/has-test
	$(PYTHON) -m pytest tests/release $(PYTEST_ARGS)

record-release: $(if $(COMMIT),$(RELEASED)/$(COMMIT)/build/infeedd) $(VENV)/has-test
	$(if $(COMMIT),,$(error Name the released commit, as in COMMIT=8a15a35))
	INFEEDD_BIN=$(abspath $<) PYTHONPATH=$(INFEEDD_RELEASES)/$(COMMIT)/client:tests/e2e \
		$(PYTHON) tests/release/record.py $(COMMIT)
