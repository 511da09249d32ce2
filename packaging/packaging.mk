# `make install`, `make deb` and `make wheel`.

PREFIX ?= /usr/local
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
DIST ?= dist
WHEEL_PYTHON ?= python3
VERSION := $(shell sed -n 's/.*INFEEDD_VERSION "\(.*\)"/\1/p' base/common.h)
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/infeedd/infeedd.yaml
DEB_ROOT = $(abspath $(BUILD))/deb/debian/infeedd

install_filled = sed 's|@PREFIX@|$(PREFIX)|g; s|@BINDIR@|$(PREFIX)/bin|g; s|@SYSCONFDIR@|$(SYSCONFDIR)|g; \
	s|@VERSION@|$(VERSION)|g' $(1) >"$(2)" && chmod 644 "$(2)"

# The manual's links into the repository, as they are once it is installed.
INSTALLED_LINKS := -e 's,[(]\.\./(config/)?examples,(examples,g' -e 's,[(]\.\./(config/)?,(../../infeedd/,g'

.PHONY: install deb wheel test-wheel

install: $(BUILD)/infeedd
	install -D $< "$(DESTDIR)$(PREFIX)/bin/infeedd"
	umask 022 && mkdir -p "$(DESTDIR)$(UNITDIR)" "$(DESTDIR)$(PREFIX)/share/man/man1"
	$(call install_filled,packaging/infeedd.service.in,$(DESTDIR)$(UNITDIR)/infeedd.service)
	$(call install_filled,packaging/infeedd.1.in,$(DESTDIR)$(PREFIX)/share/man/man1/infeedd.1)
	install -D -m 644 packaging/sysusers.conf "$(DESTDIR)$(PREFIX)/lib/sysusers.d/infeedd.conf"
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/infeedd/proto/infeedd/v1" proto/infeedd/v1/infeed.proto
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/infeedd/monitoring" config/monitoring/*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/infeedd" docs/*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/infeedd/examples" config/examples/*.yaml examples/*.py
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/infeedd/kubernetes" config/kubernetes/*
	sed -i -E $(INSTALLED_LINKS) "$(DESTDIR)$(PREFIX)"/share/doc/infeedd/*.md
	test -e "$(INSTALLED_CONFIG)" || install -D -m 644 packaging/infeedd.yaml "$(INSTALLED_CONFIG)"

# Debian 12's tools and Ubuntu 22.04's look for units under /lib.
deb: $(BUILD)/infeedd | $(BUILD)/packages-deb
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR="$(DEB_ROOT)" PREFIX=/usr SYSCONFDIR=/etc UNITDIR=/lib/systemd/system
	packaging/build-deb "$(DEB_ROOT)" $(VERSION) $(BUILD)

wheel: $(BUILD)/infeedd | $(BUILD)/packages-wheel
	"$(WHEEL_PYTHON)" packaging/wheel/build.py $< "$(DIST)"

test-wheel: $(BUILD)/infeedd $(VENV)/has-test $(VENV)/has-cluster $(BUILD)/conda-python \
		| $(addprefix $(BUILD)/packages-,oldest system wheel)
	rm -rf $(BUILD)/wheel
	$(MAKE) wheel DIST=$(BUILD)/wheel
	tests/system/make-bare-system $(BUILD)-bare $(BUILD)/conda/python $(BUILD)/wheel/*.whl
	BARE_SYSTEM=$(abspath $(BUILD)-bare) $(PYTHON) -m pytest tests/system/wheel_on_bare_system.py $(PYTEST_ARGS)
	$(PYTHON) -m pip install --quiet --no-deps --target $(BUILD)/wheel/site $(BUILD)/wheel/*.whl
	PYTHONPATH=$(abspath $(BUILD))/wheel/site INFEEDD_BIN=$(BUILD)/wheel/site/bin/infeedd \
		tests/cluster/only-loopback $(PYTHON) -m pytest -o pythonpath=tests/e2e tests/cluster/test_ray.py $(PYTEST_ARGS)
