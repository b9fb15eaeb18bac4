# `make` builds. `make demo` and `make test` also install what they need. docs/install.md has the rest.

PREFIX ?= /usr/local
DESTDIR ?=
# The Slurm that the plugin is built against and tested on; empty means the system's. It holds until another is given.
LAST_PREFIX := $(shell cat target/slurm-prefix 2>/dev/null)
SLURM_PREFIX ?= $(LAST_PREFIX)
# A Debian release to build for, such as bullseye or trixie.
SUITE ?=
# The releases whose Slurm is tested besides this machine's.
OTHER_SUITES := bullseye trixie
MULTIARCH := $(shell $(CC) -print-multiarch 2>/dev/null)
PLUGINDIR ?= $(PREFIX)/$(if $(MULTIARCH),lib/$(MULTIARCH),lib64)/slurm
CARGO ?= cargo
# The jobs of test-generated and test-real-jobs, and the steps of test-load.
SEEDS ?= 0..48
STEPS ?= 1000
export SLURM_PREFIX SEEDS STEPS
# Where the plugin looks for the command.
export COMMAND_DIRECTORY := $(PREFIX)/bin

TRIPLE = $(shell rustc -vV | sed -n 's/^host: //p')
COMMAND := target/release/ucx-check
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)
# The lab makes namespaces, so its programs run as root. Nothing is built as root.
RUNNER := ["sudo", "--preserve-env=SEEDS,STEPS,OTHER_BUILD,GUEST_SECONDS"]
AS_ROOT := $(if $(SUDO),--config 'target."cfg(unix)".runner=$(RUNNER)')
LAB = $(CARGO) $(1) --locked -p ucx-check-tests $(AS_ROOT)
SCRIPTS := .ci/run $(wildcard scripts/*.sh tests/*/*.sh packaging/*.sh)

.PHONY: all plugin command static docs install uninstall deb rpm demo lint test test-artefacts test-downloads \
	test-builds test-rdma test-series test-stacks test-frameworks test-generated test-real-jobs test-packages test-load bench fuzz clean
.NOTPARALLEL:

# `all` builds both in one run of cargo, so that the library is compiled once.
all: PACKAGES := spank-ucx-check ucx-check
plugin: PACKAGES := spank-ucx-check
command: PACKAGES := ucx-check
BUILD = build --release $(addprefix -p ,$(PACKAGES))
HAS_PLUGIN = $(filter spank-ucx-check,$(PACKAGES))
HAS_COMMAND = $(filter ucx-check,$(PACKAGES))
OF_SUITE := target/suites/$(SUITE)

all plugin command:
ifeq ($(SUITE),)
ifneq ($(SLURM_PREFIX)$(LAST_PREFIX),)
	$(if $(HAS_PLUGIN),@echo "Building for the Slurm in $(or $(SLURM_PREFIX),/usr); the last build was for $(or $(LAST_PREFIX),/usr). SLURM_PREFIX=DIR chooses.")
endif
	$(CARGO) $(BUILD) --locked
	$(if $(HAS_PLUGIN),@echo "$(SLURM_PREFIX)" >target/slurm-prefix)
else
	scripts/install-packages.sh roots
	scripts/cargo-in-suite.sh $(SUITE) $(BUILD)
	$(if $(HAS_PLUGIN),install -m 755 $(OF_SUITE)/build/release/libspank_ucx_check.so $(OF_SUITE)/spank_ucx_check.so)
	$(if $(HAS_COMMAND),install -m 755 $(OF_SUITE)/build/release/ucx-check $(OF_SUITE)/ucx-check)
endif

# The command in one file that needs no library, for containers and older systems.
static:
	RUSTFLAGS="-C target-feature=+crt-static" $(CARGO) build --locked --release -p ucx-check --target $(TRIPLE)
	install -m 755 target/$(TRIPLE)/release/ucx-check target/ucx-check-static

docs: all
	$(COMMAND) generate target/generated
	cp target/generated/faults.md docs/faults.md

# Under sudo there is usually no cargo, and what `make` built is installed as it is.
install: $(if $(shell command -v $(CARGO)),all)
	@[ "$$(cat target/slurm-prefix 2>/dev/null)" = "$(SLURM_PREFIX)" ] || \
		{ echo "The plugin was built for another Slurm. Run make SLURM_PREFIX=$(SLURM_PREFIX) first." >&2; exit 1; }
	@echo "Installing the plugin for the Slurm in $(or $(SLURM_PREFIX),/usr)."
	packaging/install.sh install "$(DESTDIR)" "$(PREFIX)" "$(PLUGINDIR)"

uninstall:
	packaging/install.sh uninstall "$(DESTDIR)" "$(PREFIX)" "$(PLUGINDIR)"

deb rpm: all
	packaging/package.sh $@

demo:
	scripts/install-packages.sh build lab demo
	$(MAKE) all
	$(SUDO) tests/lab/demo.sh

lint:
	scripts/install-packages.sh build lint
	$(CARGO) fmt --all --check
	$(CARGO) clippy --locked --workspace --all-targets -- -D warnings
	$(CARGO) clippy --locked --workspace --all-targets --all-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc --locked --workspace --no-deps
	shellcheck -x $(SCRIPTS)

# The plugin that fails on request has a directory of its own, so that it can never be taken for a release.
test-artefacts: all
	$(CARGO) build --locked -p spank-ucx-check --features fault-injection --target-dir target/injectable

# What the slower targets fetch, and what they build. CI does these while it has other work.
test-downloads:
	scripts/install-packages.sh roots
	scripts/install-stacks.sh
	for suite in $$(. /etc/os-release; echo $$VERSION_CODENAME) $(OTHER_SUITES); do $(SUDO) scripts/debian-root.sh $$suite || exit; done

test-builds:
	for suite in $(OTHER_SUITES); do $(MAKE) all SUITE=$$suite || exit; done

# A scenario spends most of its time waiting for Slurm, so even two cores can run eight.
test:
	scripts/install-packages.sh build lab test
	$(MAKE) test-artefacts
	$(CARGO) test --locked -p ucx-check-core -p ucx-check
	$(call LAB,test) -- --test-threads=8

test-rdma:
	scripts/install-packages.sh build lab roots guest
	$(MAKE) all
	$(MAKE) all SUITE=bullseye
	$(call LAB,test) --features slow --test rdma --test cgroups -- --test-threads=1

test-series:
	scripts/install-packages.sh build lab test roots
	$(MAKE) all
	for suite in $(OTHER_SUITES); do $(MAKE) all SUITE=$$suite || exit; done
	$(call LAB,test) --features slow --test series -- --test-threads=5

# PyTorch takes a core for seconds to start, so only two run at a time.
test-stacks:
	scripts/install-packages.sh build lab
	scripts/install-stacks.sh
	$(MAKE) test-artefacts
	$(call LAB,test) --features slow --test stacks --test gpus --test frameworks -- --test-threads=2

# DeepSpeed, JAX and Ray take gigabytes, so CI leaves them out.
test-frameworks:
	scripts/install-packages.sh build lab
	scripts/install-stacks.sh frameworks
	$(MAKE) test-artefacts
	$(call LAB,test) --features slow --test large_frameworks -- --test-threads=1

test-generated:
	scripts/install-packages.sh build lab test
	scripts/install-stacks.sh
	$(MAKE) all
	$(call LAB,test) --features slow --test generated -- --nocapture

test-real-jobs:
	scripts/install-packages.sh build lab test programs
	scripts/install-stacks.sh
	$(MAKE) all
	$(call LAB,test) --features slow --test real_jobs -- --nocapture

test-packages:
	scripts/install-packages.sh build lab roots package
	$(MAKE) deb rpm
	$(CARGO) package --locked --allow-dirty -p ucx-check-core
	$(MAKE) static
	scripts/try-cargo-install.sh
	$(call LAB,test) --features slow --test packages

test-load:
	scripts/install-packages.sh build lab test
	$(MAKE) test-artefacts
	$(call LAB,test) --features slow --test load -- --test-threads=1 --nocapture

# BENCH picks some: node, tasks, guest, clients, addresses, memory, after, watch, allreduce, crowding, command, explain, folding.
bench:
	scripts/install-packages.sh build lab bench roots guest
	$(MAKE) all
	$(call LAB,bench) --features slow --bench cost -- $(BENCH)

fuzz:
	scripts/fuzz.sh $(FUZZ)

clean:
	$(SUDO) rm -rf --one-file-system target
