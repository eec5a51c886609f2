# SPDX-License-Identifier: BSD-2-Clause
# The BPF programs: compiled, linked into one object, and turned into a skeleton in skel/.

BPF_ARCH := $(if $(filter aarch64,$(ARCH)),arm64,x86)
# The BPF target has no <asm/types.h> of its own, and the build machine's will do.
BPF_CFLAGS = -target bpf -mcpu=v3 -O2 -g -Wall -Wshadow $(if $(WERROR),-Werror) \
	-D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -ffile-prefix-map=$(CURDIR)=. \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu
BPF_OBJS := $(patsubst %.c,$(O)/%.o,$(wildcard bpf/*.bpf.c))
SKELETON := skel/$(ARCH)/tracer.skel.h

$(O)/bpf/%.bpf.o: bpf/%.bpf.c
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -MMD -MP -c $< -o $@

# Build folders share the skeleton, so it is replaced in one step, and only when it would change.
$(O)/bpf/tracer.o: $(BPF_OBJS)
	$(call say,SKEL) $(dir $(SKELETON))
	$(Q)$(BPFTOOL) gen object $@ $^

$(SKELETON): $(O)/bpf/tracer.o
	$(Q)mkdir -p $(@D)
	$(Q)$(BPFTOOL) gen skeleton $< name tracer_bpf > $<.h
	$(Q)cmp -s $<.h $@ || { cp $<.h $@.$$$$ && mv $@.$$$$ $@; }

$(call objects,capture): | $(SKELETON)

-include $(BPF_OBJS:.o=.d)
