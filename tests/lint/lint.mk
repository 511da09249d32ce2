# The rules of docs/architecture.md for includes.

.PHONY: lint-includes

lint: lint-includes

lint-includes: $(VENV)/has-test
	$(PYTHON) -m pytest --quiet tests/lint
	$(PYTHON) tools/check_includes.py
