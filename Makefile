# Each folder's build.mk says how its part is built. Sources are found by wildcard.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
LLVM_VERSION := 19
CLANG := clang-$(LLVM_VERSION)
CCACHE ?= $(shell command -v ccache)
COMPILE := $(CCACHE) $(CLANG) -ffile-prefix-map=$(CURDIR)=.
LINK := $(CLANG) -fuse-ld=lld -Wl,--as-needed -Wl,-z,noexecstack
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror
# Contraction would give different bits on different hosts.
COMMON_CFLAGS := -std=c11 -ffp-contract=off $(WARNINGS) -I. -Iinclude -MMD -MP
HOSTED_CFLAGS := $(COMMON_CFLAGS) -D_GNU_SOURCE

# One micromamba runs at a time: each rewrites the index in their shared cache, and goes on reading
# it after releasing its own lock.
MICROMAMBA := $(shell command -v micromamba)
CONDA_CREATE = flock $(MICROMAMBA) micromamba create --quiet --yes --override-channels --channel conda-forge

sources_in = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))

-include dispatch/build.mk dispatch/rows/build.mk dispatch/bind/build.mk \
	dispatch/python/build.mk variants/build.mk pack/build.mk wheels/build.mk \
	tests/build.mk tests/lint.mk tests/newest/build.mk tests/wheels/build.mk bench/build.mk docs/examples/build.mk
-include tests/recipes/build.mk
-include $(shell find $(BUILD) \( -name venv\* -o -name roots \) -prune -o -name '*.d' -type f -print 2>/dev/null)

.PHONY: all clean deps deps-build install install-runtime install-loader
all: $(BUILD)/fatmodel $(BUILD)/fatmodel-pack $(BUILD)/libfatmodel.a $(BUILD)/libfatmodel.so

clean:
	rm -rf $(BUILD)

# ---- Debian 12 packages ----

BUILD_PACKAGES := gcc libc6-dev libsodium-dev clang-19 lld-19 llvm-19 llvm-19-dev libarchive-dev libxxhash-dev \
	libzydis-dev libjson-c-dev libprotobuf-c-dev protobuf-c-compiler libonnx-dev libcpuinfo-dev \
	libicu-dev libjsmn-dev liblld-19-dev libstdc++-12-dev zlib1g-dev libzstd-dev python3-dev python3-venv
TEST_PACKAGES := g++ libcunit1-dev libclang-rt-19-dev clang-format-19 clang-tidy-19 pkg-config cmake \
	python3 libgomp1 libstb-dev locales git musl-tools qemu-user qemu-system-arm \
	minisign bochs bochs-term vgabios \
	gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-arm-linux-gnueabihf libc6-dev-armhf-cross

deps: PACKAGES = $(BUILD_PACKAGES) $(TEST_PACKAGES)
deps-build: PACKAGES = $(BUILD_PACKAGES)
deps deps-build:
	@if ! command -v dpkg-query > /dev/null; then \
		echo "This is not Debian. Install the equivalents of: $(PACKAGES)"; exit 0; fi; \
	missing=$$(for package in $(PACKAGES); do \
		dpkg-query -W -f '$${db:Status-Status}\n' $$package 2> /dev/null | grep -qx installed || \
		printf '%s ' $$package; done); \
	[ -z "$$missing" ] && exit 0; \
	echo "Installing missing Debian packages: $$missing"; \
	as_root="$$([ "$$(id -u)" = 0 ] || echo sudo) env DEBIAN_FRONTEND=noninteractive"; \
	$$as_root apt-get update -qq && $$as_root apt-get install -y -qq --no-install-recommends $$missing

# ---- Installing: only the packer needs LLVM, and install-loader only a C compiler and xxhash.h ----

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
VERSION := $(shell awk -F'"' '/define FM_VERSION/ { print $$2 }' include/fatmodel.h)

# $(call install_library,NAME,DESCRIPTION,LAST LINES OF THE PKG-CONFIG FILE)
define install_library
install -m 644 $(BUILD)/lib$(1).a "$(DESTDIR)$(LIBDIR)"
install -m 755 $(BUILD)/lib$(1).so "$(DESTDIR)$(LIBDIR)/lib$(1).so.0"
ln -sf lib$(1).so.0 "$(DESTDIR)$(LIBDIR)/lib$(1).so"
printf '%s\n' 'prefix=$(PREFIX)' 'libdir=$(LIBDIR)' 'includedir=$(INCLUDEDIR)' '' 'Name: $(1)' \
	'Description: $(2)' 'Version: $(VERSION)' 'Cflags: -I$${includedir}' \
	'Libs: -L$${libdir} -l$(1)' $(3) > "$(DESTDIR)$(LIBDIR)/pkgconfig/$(1).pc"
endef

install-loader: loader
	install -d "$(DESTDIR)$(INCLUDEDIR)" "$(DESTDIR)$(LIBDIR)/pkgconfig" "$(DESTDIR)$(LIBDIR)/cmake/fatmodel"
	install -m 644 include/fatmodel.h "$(DESTDIR)$(INCLUDEDIR)"
	$(call install_library,fatmodel,Runs the best variant of a compiled model)
	for file in fatmodel-config.cmake fatmodel-config-version.cmake; do \
		sed -e 's|@VERSION@|$(VERSION)|' \
			-e "s|@INCLUDEDIR_FROM_LIBDIR@|$$(realpath -ms --relative-to="$(LIBDIR)" "$(INCLUDEDIR)")|" \
			dispatch/cmake/$$file.in > "$(DESTDIR)$(LIBDIR)/cmake/fatmodel/$$file" || exit; done

install-runtime: runtime install-loader
	install -d "$(DESTDIR)$(BINDIR)"
	install -m 755 $(BUILD)/fatmodel "$(DESTDIR)$(BINDIR)"
	install -m 644 include/fatmodel_bind.h include/fatmodel_rows.h "$(DESTDIR)$(INCLUDEDIR)"
	$(call install_library,fatmodel-rows,Turns names and labels into rows,'Requires: fatmodel')
	$(call install_library,fatmodel-bind,Feeds a compiled model by name, \
		'Requires: fatmodel' 'Libs.private: -ljson-c')

install: install-runtime $(BUILD)/fatmodel-pack
	install -m 755 $(BUILD)/fatmodel-pack "$(DESTDIR)$(BINDIR)"
