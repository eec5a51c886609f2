# SPDX-License-Identifier: BSD-2-Clause
# Builds the producer, the BPF programs, libtracer and the command, all into $(O).

VERSION := 0.2.0
O ?= build
CLANG ?= clang
# Ubuntu's is a wrapper, which fails without the tools of the running kernel. Any kernel's will do.
BPFTOOL ?= $(or $(shell for tool in bpftool /usr/sbin/bpftool \
	$$(ls -rv /usr/lib/linux-tools/*/bpftool 2>/dev/null); do \
	$$tool version >/dev/null 2>&1 && echo $$tool && break; done),/usr/sbin/bpftool)
OBJCOPY ?= objcopy
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
MAKEFLAGS += --no-print-directory

ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wmissing-prototypes -Wstrict-prototypes \
	$(if $(WERROR),-Werror)
ALL_CPPFLAGS = -D_GNU_SOURCE -DTRACER_VERSION='"$(VERSION)"' -Iinclude -Iuser -Iskel/$(ARCH) \
	$(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -fPIC -fvisibility=hidden $(WARNINGS) $(CFLAGS)
libs = $(shell $(PKG_CONFIG) --libs $(1) libbpf libdw libelf liblzma libutf8proc libzstd) \
	-lhttp_parser -liberty -lm -pthread
# Only the command reads JSON.
LIBS = $(call libs,jansson)
LINKING := $(if $(filter-out 0,$(STATIC)),static,shared)
LIBS_shared = $(LIBS)
LIBS_static = -static $(call libs,--static jansson)

objects = $(patsubst %.c,$(O)/%.o,$(wildcard $(1:%=user/%/*.c)))
PROBE_OBJS := $(call objects,probe probe/recorder)
LIB_OBJS := $(call objects,base protocols counters format target symbols symbols/* functions rules capture \
	capture/* collect collect/* ocaml events stacktree cursor spans record session export export/*)
APP_OBJS := $(call objects,stats stats/* diff explain explain/* report report/* incident telemetry telemetry/*)
CLI_OBJS := $(call objects,cli cli/*)
OBJS_shared := $(CLI_OBJS) $(APP_OBJS) $(LIB_OBJS)
OBJS_static := $(O)/tracer-static.o

Q := $(if $(V),,@)
has_flag = $(findstring $(1),$(filter-out --%,$(firstword -$(MAKEFLAGS))))
say = $(if $(V)$(call has_flag,s),@,@printf '  %-6s %s\n' $(1) $@;) mkdir -p $(@D)

.PHONY: all clean deps FORCE
.DELETE_ON_ERROR:
.SECONDARY:

all: $(O)/tracer $(O)/libtracer-probe.a $(O)/libtracer.a $(O)/libtracer.so

$(O)/%.o: %.c
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c $< -o $@

$(O)/tracer: $(O)/linking $(OBJS_$(LINKING))
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(OBJS_$(LINKING)) $(LIBS_$(LINKING)) -o $@

# Only main() stays global, since a static library's inner names may be ours too, as libbpf's are.
$(OBJS_static): $(CLI_OBJS) $(APP_OBJS) $(LIB_OBJS)
	$(call say,LINK)
	$(Q)$(CC) -r -nostdlib $^ -o $@
	$(Q)$(OBJCOPY) --keep-global-symbol=main $@

REQUIRE = CC='$(CC)' CPPFLAGS='$(subst ','\'',$(CPPFLAGS))' LDFLAGS='$(subst ','\'',$(LDFLAGS))' \
	CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' PKG_CONFIG="$(PKG_CONFIG)" user/package/requirements

# The producer needs none of them.
$(OBJS_shared) $(O)/bpf/tracer.o: | $(O)/requirements $(if $(filter static,$(LINKING)),$(O)/linking)
$(O)/requirements:
	$(Q)$(REQUIRE) tools && mkdir -p $(@D) && touch $@

# It changes when STATIC does.
$(O)/linking: FORCE | $(O)/requirements
	$(if $(filter static,$(LINKING)),$(Q)$(REQUIRE) static $(LIBS_static))
	$(Q)grep -qs $(LINKING) $@ || echo $(LINKING) >$@

# An archive holds one object with only the API global, so that no name clashes with its user's.
$(O)/libtracer.o: $(LIB_OBJS)
	$(call say,LINK)
	$(Q)$(CC) -r -nostdlib $^ -o $@
	$(Q)$(OBJCOPY) --localize-hidden $@

$(O)/libtracer-probe.o: $(PROBE_OBJS)
	$(call say,LINK)
	$(Q)$(CC) -r -nostdlib $^ -o $@
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='tracer_*' \
		--keep-global-symbol='_.stapsdt.base' $@

$(O)/%.a: $(O)/%.o
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $<

$(O)/libtracer.so: $(LIB_OBJS) user/libtracer.map
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,libtracer.so.1 \
		-Wl,--version-script=user/libtracer.map $(LIB_OBJS) $(call libs) -o $@
	$(Q)ln -sf libtracer.so $@.1

include user/report/html/html.mk
include bpf/bpf.mk
# The assembler embeds these, unknown to the compiler.
$(O)/user/rules/profile.o: $(wildcard user/rules/profiles/*)

include user/package/install.mk
include user/package/package.mk
include tests/tests.mk
include tests/bench/bench.mk
include tests/fuzz/fuzz.mk
include tests/soak/soak.mk
include examples/demo.mk
include .ci/lint.mk
include .ci/layers.mk

# Make brings included files up to date before anything else, and then reads the Makefile again. So
# in `make -j deps test` the packages come first, and the other goals find the tools.
ifeq ($(filter deps,$(MAKECMDGOALS))$(MAKE_RESTARTS)$(call has_flag,n),deps)
OTHER_GOALS := $(filter-out deps,$(MAKECMDGOALS))
DEPS_WANTED := $(if $(OTHER_GOALS),$(if $(filter-out all demo install deb,$(OTHER_GOALS)),,build))
include $(O)/deps.mk
$(O)/deps.mk: FORCE
	$(Q).ci/deps $(DEPS_WANTED) && mkdir -p $(@D) && touch $@
endif
deps:
	@:

clean:
	rm -rf $(O) skel/*/

-include $(patsubst %.o,%.d,$(PROBE_OBJS) $(OBJS_shared))
