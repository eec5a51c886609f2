# SPDX-License-Identifier: BSD-2-Clause
# The QEMU guests: their kernels, the build for their architecture, and what runs in them.

GUESTS := newest arm64 6.1 6.12
GUEST ?= $(GUESTS)
VM_CACHE ?= $(O)/vm/cache

# For each guest: the architecture, Debian's meta-package, and options for the kernel.
guest_6.1 := x86_64 linux-image-cloud-amd64 tsc=unstable
guest_6.12 := x86_64 linux-image-6.12-cloud-amd64 preempt=full tsc=reliable
guest_newest := x86_64 linux-image-cloud-amd64 tsc=reliable
guest_arm64 := aarch64 linux-image-cloud-arm64
# The others come from the host's own suite.
suite_newest := unstable

# Under TCG the whole suite takes a guest ten minutes. So in `make test` the host runs it all, and
# each guest the programs that bear on what is special about it.
every_share := samples self_recording sockets stacks usdt
share_newest := async breakdown drain follow frameless func preemption span_counters stuck
share_6.1 := arming attach drain follow func load own_counters
share_6.12 := preemption rights
share_arm64 := blame drain events func own_counters span_counters

debian_x86_64 := amd64
debian_aarch64 := arm64
CROSS_PACKAGES := libbpf-dev libbpf1 libcmocka-dev libcmocka0 libelf-dev libelf1 libjansson-dev \
	libjansson4 libpfm4 libpfm4-dev libzstd-dev libzstd1 zlib1g zlib1g-dev \
	libbz2-1.0 libdw-dev libdw1 libiberty-dev liblzma-dev liblzma5 libutf8proc-dev libutf8proc2 \
	libhttp-parser-dev libhttp-parser2.9 libcurl4-openssl-dev libmicrohttpd-dev

ifneq ($(filter-out $(GUESTS),$(GUEST)),)
$(error GUEST must be among: $(GUESTS))
endif

guest_arch = $(firstword $(guest_$(1)))
is_cross = $(filter-out $(ARCH),$(1))
sysroot = $(abspath $(VM_CACHE))/root-$(1)
build_for = $(if $(call is_cross,$(1)),$(O)/$(1),$(O))

GUEST_TESTS := $(strip $(call chosen,$(E2E_TESTS)))
guest_tests = $(if $(SHARE),$(filter \
	$(patsubst %,\%/%_test,$(every_share) $(share_$(1))),$(GUEST_TESTS)),$(GUEST_TESTS))
GUEST_BUILT := $(O)/tracer $(TARGETS) $(GUEST_TESTS)
GUEST_DATA = $(wildcard tests/fixtures) tests/targets/macros.c $(FILES)

# The stem is ARCH, or ARCH-SUITE.
$(VM_CACHE)/lists-%:
	$(call say,APT)
	$(Q)tests/vm/fetch lists $@.d $(debian_$(firstword $(subst -, ,$*))) \
		$(word 2,$(subst -, ,$*)) && touch $@

$(abspath $(VM_CACHE))/root-%: | $(VM_CACHE)/lists-%
	$(call say,FETCH)
	$(Q)tests/vm/fetch root $|.d $(debian_$*) $@ busybox-static \
		$(if $(call is_cross,$*),$(CROSS_PACKAGES))

.SECONDEXPANSION:
$(VM_CACHE)/kernel-%: | $(VM_CACHE)/lists-$$(call guest_arch,$$*)$$(addprefix -,$$(suite_$$*))
	$(call say,FETCH)
	$(Q)tests/vm/fetch kernel $|.d $(debian_$(call guest_arch,$*)) $@ $(word 2,$(guest_$*))

.PHONY: vm vm-build guest-files guest-files-x86_64 guest-files-aarch64

guest-files: $(GUEST_BUILT)
	@:

guest-files-$(ARCH): guest-files $(call sysroot,$(ARCH))

$(filter-out %-$(ARCH),guest-files-x86_64 guest-files-aarch64): guest-files-%: $(call sysroot,%)
	$(Q)$(MAKE) guest-files O=$(O)/$* CC=$*-linux-gnu-gcc CXX=$*-linux-gnu-g++ \
		AR=$*-linux-gnu-ar OBJCOPY=$*-linux-gnu-objcopy \
		CPPFLAGS='-isystem $</usr/include -idirafter $</usr/include/$*-linux-gnu' \
		LDFLAGS='-L$</usr/lib/$*-linux-gnu -Wl,-rpath-link,$</lib/$*-linux-gnu' \
		PKG_CONFIG='env PKG_CONFIG_SYSROOT_DIR=$< \
			PKG_CONFIG_LIBDIR=$</usr/lib/$*-linux-gnu/pkgconfig $(PKG_CONFIG)'

vm-build: $(foreach guest,$(GUEST),$(VM_CACHE)/kernel-$(guest) \
	guest-files-$(call guest_arch,$(guest)))

# $(call boot,GUEST,COMMAND) is a shell command, and COMMAND one shell word.
boot = $(call boot_arch,$(1),$(2),$(call guest_arch,$(1)))
boot_arch = mkdir -p $(O)/vm/$(1) && \
	tests/vm/pack $(3)-linux-gnu $(call sysroot,$(3)) $(call build_for,$(3)) $(2) \
		$(GUEST_BUILT:$(O)/%=$(call build_for,$(3))/%) $(GUEST_DATA) \
		>$(O)/vm/$(1)/initramfs && \
	tests/vm/boot $(3) $(VM_CACHE)/kernel-$(1) $(O)/vm/$(1) TEST_GUEST=$(1) \
		$(wordlist 3,99,$(guest_$(1)))

# Runs $(CMD), which reaches the guest's shell as it was typed.
unexport CMD
vm: export GUEST_COMMAND := $(value CMD)
vm: vm-build
	$(if $(value CMD),,$(error Say what to run: make vm GUEST=6.1 CMD='tracer check'))
	$(Q)status=0; $(foreach guest,$(GUEST),\
		{ $(call boot,$(guest),"$$GUEST_COMMAND"); } || status=$$?;) exit $$status

# A guest that does not finish cleanly is one more failure among its results.
$(O)/results/guest-%: vm-build FORCE
	$(Q)mkdir -p $(@D) && rm -rf $@ $(O)/vm/$*
	$(Q){ $(call boot,$*,"$(if $(CASE),CASE='$(CASE)') V=$(V) tests/run -l $* -o /out/results \
		$(patsubst $(O)/%,build/%,$(call guest_tests,$*))") && cp $(O)/vm/$*/out/results $@; } || \
		{ grep -ahE '^(PASS|FAIL|SKIP) ' $(O)/vm/$*/console.log; \
		  echo "FAIL $* guest: $$(cat $(O)/vm/$*/failure || echo it did not start)"; } >$@

GUEST_RESULTS := $(if $(GUEST_TESTS),$(GUEST:%=$(O)/results/guest-%))
