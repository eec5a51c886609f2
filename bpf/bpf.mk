# SPDX-License-Identifier: BSD-2-Clause
# The BPF programs: compiled into one object, and turned into a skeleton in skel/.

BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
# The BPF target has no <asm/types.h> of its own, and the build machine's will do.
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wshadow $(if $(WERROR),-Werror) \
	-D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -ffile-prefix-map=$(CURDIR)=. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_SOURCES := $(sort $(wildcard bpf/*.bpf.c))
SKELETON := skel/$(ARCH)/tracer.skel.h

# As one unit, so that the hot paths are inlined across files. Linking it drops the DWARF.
$(O)/bpf/tracer.o: $(BPF_SOURCES) $(wildcard bpf/*.h include/abi/*.h include/abi/ring/*.h)
	$(call say,BPF)
	$(Q)printf '#include "%s"\n' $(BPF_SOURCES) | $(CLANG) $(BPF_CFLAGS) -I. -xc -c - -o $@.unit
	$(Q)$(BPFTOOL) gen object $@ $@.unit

# Build folders share the skeleton, so it is replaced in one step, and only when it would change.
$(SKELETON): $(O)/bpf/tracer.o
	$(Q)mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name tracer_bpf > $<.h
	$(Q)cmp -s $<.h $@ || { cp $<.h $@.$$$$ && mv $@.$$$$ $@; }

$(call objects,capture capture/* collect collect/*): | $(SKELETON)
