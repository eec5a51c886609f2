# SPDX-License-Identifier: BSD-2-Clause
# `make lint` and `make format`, over every source file in the tree.

sources = $(shell find bpf examples include tests user -type f \( $(1) \) 2>/dev/null | sort)
C_FILES = $(call sources,-name '*.[ch]' -o -name '*.cc' -o -name '*.hpp')
SCRIPTS = $(shell grep -rlIE '^\#(!.*[/ ](ba)?sh$$| shellcheck shell=)' .ci examples tests user \
	2>/dev/null)
# The benchmark's peers have headers that need not be installed.
TIDY_FILES := $(call chosen,$(filter-out tests/bench/peers/%,\
	$(call sources,-name '*.c' -o -name '*.cc')))

TIDY_FLAGS = $(ALL_CPPFLAGS) -Itests \
	$(if $(filter %.cc,$<),-std=c++17 $(CXX_WARNINGS),-std=gnu11 $(WARNINGS)) \
	$(if $(filter tests/%,$<),-Wno-unused-parameter)
$(O)/tidy/%.bpf.c.ok: TIDY_FLAGS = $(BPF_CFLAGS)
$(patsubst %,$(O)/tidy/tests/host/build/%.cc.ok,awaits coroutines): TIDY_FLAGS += -std=c++20

.PHONY: lint lint-format lint-others lint-shell lint-tidy format

lint: lint-layers lint-format lint-others lint-shell lint-tidy

lint-format:
	$(Q)clang-format --dry-run -Werror $(C_FILES)

# Debian's eslint finds its modules only with Debian's node, unless it is told where they are.
lint-others:
	$(Q)flake8 $(call sources,-name '*.py')
	$(Q)NODE_PATH=/usr/share/nodejs eslint -f unix $(call sources,-name '*.js')
	$(Q)! gofmt -d $(call sources,-name '*.go') 2>&1 | grep ''
	$(Q)javac -Xlint:all -Werror -d $(O)/lint $(call sources,-name '*.java')

lint-shell:
	$(Q)shellcheck $(sort $(SCRIPTS) $(COMPLETION))

lint-tidy: $(TIDY_FILES:%=$(O)/tidy/%.ok)

# The library comes first for the sake of the skeletons that its sources include.
$(O)/tidy/%.ok: % .clang-tidy $(call sources,-name '*.h' -o -name '*.hpp') | $(LIB_OBJS)
	$(call say,TIDY)
	$(Q)clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	$(Q)touch $@

format:
	$(Q)clang-format -i $(C_FILES)
