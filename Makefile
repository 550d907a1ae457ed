# `make demo` and `make test` share the dev profile. `make install`, `make dist` and `make bench` use release.

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/rprof-shell
PREFIX ?= $(or $(CARGO_HOME),$(HOME)/.cargo)
# Outside the checkout, so that a fresh clone does not build polars again.
export CARGO_TARGET_DIR ?= $(CACHE)/target
export RPROF_TOOLS := $(CACHE)/dev
export PATH := $(RPROF_TOOLS)/python/bin:$(RPROF_TOOLS)/bin:$(RPROF_TOOLS)/node_modules/.bin:$(PATH)

DEV := $(CARGO_TARGET_DIR)/debug/rprof-shell
RELEASE := $(CARGO_TARGET_DIR)/release/rprof-shell

.PHONY: demo test dev-test install dist bench fuzz lint docs dev release check-aarch64
.NOTPARALLEL:

demo:
	@dev/packages.sh build demo
	@$(MAKE) --no-print-directory dev
	$(DEV) glxgears --warmup 1 --duration 5

test: lint check-aarch64
	cargo test --workspace --locked --no-fail-fast

# ONLY is a part of the tests' names.
dev-test:
	cargo test --workspace --locked -- $(ONLY)

dist: release
	@dev/packages.sh demo dist
	packaging/build.sh $(RELEASE) dist
	for package in dist/*; do packaging/try.sh $$package || exit; done

install: release
	install -D $(RELEASE) $(DESTDIR)$(PREFIX)/bin/rprof-shell
	@command -v rprof-shell > /dev/null || echo "Add $(PREFIX)/bin to your PATH."

# ONLY names some of those in benches/run.py.
bench: release
	@dev/packages.sh demo bench $(if $(filter programs,$(ONLY)),programs)
	@dev/tools.sh python samply inferno
	RPROF_SHELL=$(RELEASE) python3 benches/run.py $(ONLY)

lint:
	@dev/packages.sh build demo test
	@dev/tools.sh python node lua
	@$(MAKE) --no-print-directory dev
	RPROF_SHELL=$(DEV) dev/lint.sh

# FOR is the seconds for each format, and ONLY may name some.
fuzz:
	dev/fuzz.sh $(or $(FOR),120) $(ONLY)

check-aarch64:
	dev/check-aarch64.sh

docs: dev
	$(DEV) --reference > docs/reference.md

dev:
	cargo build --workspace --locked

release:
	@dev/packages.sh build
	cargo build --workspace --locked --release
