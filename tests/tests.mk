# SPDX-License-Identifier: BSD-2-Clause
# Finds, builds and runs the tests; docs/testing.md says what goes where.

programs = $(addprefix $(O)/,$(basename $(wildcard $(1))))
helpers = $(patsubst %.c,$(O)/%.o,$(filter-out %_test.c,$(wildcard $(1)/*.c)))

UNIT_TESTS := $(call programs,tests/unit/*_test.c)
E2E_TESTS := $(call programs,tests/e2e/*_test.c)
HOST_PROGRAMS := $(call programs,tests/host/*/*_test.c)
HOST_TESTS := $(HOST_PROGRAMS) $(wildcard tests/host/*/*_test.sh)
TEST_PROGRAMS := $(UNIT_TESTS) $(E2E_TESTS) $(HOST_PROGRAMS)

TARGET_LIBS := $(addsuffix .so,$(call programs,tests/targets/lib*.c))
C_TARGETS := $(filter-out $(TARGET_LIBS:.so=),$(call programs,tests/targets/*.c))
CXX_TARGETS := $(call programs,tests/targets/*.cc)
include tests/released/released.mk
TARGETS := $(C_TARGETS) $(CXX_TARGETS) $(TARGET_LIBS) $(RELEASED_TARGETS)
TEST_TOOLS := $(call programs,tests/tools/*.c)

TEST_LIBS = $(shell $(PKG_CONFIG) --libs cmocka jansson)
CXX_WARNINGS = $(filter-out %-prototypes,$(WARNINGS))
NR_CPUS := $(shell nproc)
# Tests spend part of their time waiting.
TEST_JOBS ?= $(shell expr $(NR_CPUS) + 1)
# These start first, so that none is left to run alone at the end.
LONG_TESTS := servers/servers ship/ship build/compilers usdt/postgresql usdt/openjdk usdt/probes ocaml/ocaml
LONG_PATTERNS = $(foreach name,$(LONG_TESTS),%/$(name)_test %/$(name)_test.sh)
long_first = $(foreach long,$(LONG_PATTERNS),$(filter $(long),$(1))) \
	$(filter-out $(LONG_PATTERNS),$(1))
RUN_TESTS = BUILD=$(O) tests/run -j $(TEST_JOBS) $(if $(LABEL),-l $(LABEL))
# Keeps the tests whose path holds one of the words in $(T).
chosen = $(if $(T),$(foreach test,$(1),$(if $(strip \
	$(foreach word,$(T),$(findstring $(word),$(test)))),$(test))),$(1))

$(O)/tests/%.o: ALL_CPPFLAGS += -Itests
$(O)/tests/%.o: WARNINGS += -Wno-unused-parameter
$(O)/tests/targets/%.o: WARNINGS += -fno-omit-frame-pointer -fno-optimize-sibling-calls
$(O)/tests/targets/frameless.o: ALL_CFLAGS += -g -fomit-frame-pointer
$(O)/tests/targets/frameless: LINKER = -Wl,-z,lazy
$(O)/tests/targets/hotspots.o: WARNINGS += -fomit-frame-pointer

$(O)/%.o: %.cc
	$(call say,CXX)
	$(Q)$(CXX) $(ALL_CPPFLAGS) -std=c++17 -fPIC $(CXX_WARNINGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Archives, so that a test takes only what it uses and may stand in for the rest.
$(O)/tests/libproduct.a: $(APP_OBJS) $(filter-out %/main.o,$(CLI_OBJS)) $(LIB_OBJS)
$(O)/tests/libtest.a: $(call helpers,tests/lib)
$(O)/tests/libproduct.a $(O)/tests/libtest.a:
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcsT $@ $^

TEST_ARCHIVES := $(O)/tests/libtest.a $(O)/tests/libproduct.a $(O)/libtracer-probe.a
$(foreach test,$(TEST_PROGRAMS),$(eval $(test): $(call helpers,$(patsubst $(O)/%/,%,$(dir $(test))))))
$(TEST_PROGRAMS) $(TEST_TOOLS): %: %.o $(TEST_ARCHIVES)
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(TEST_ARCHIVES) $(TEST_LIBS) $(LIBS) -o $@

# A sanitizer's data would push its semaphores off the page that RELRO shares.
$(O)/tests/targets/guarded $(O)/tests/targets/guarded.o: private override CFLAGS += -fno-sanitize=all
# A cross compiler looks for lld only where it is told to.
$(O)/tests/targets/guarded: LINKER = -fuse-ld=lld -B$(dir $(realpath $(shell command -v ld.lld)))
$(C_TARGETS): %: %.o $(O)/libtracer-probe.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(LINKER) $^ -pthread -o $@

$(CXX_TARGETS): %: %.o $(O)/libtracer-probe.a
	$(call say,LINK)
	$(Q)$(CXX) $(CFLAGS) $(LDFLAGS) $^ -pthread -o $@

$(TARGET_LIBS): %.so: %.o $(O)/libtracer-probe.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -shared $^ -o $@

include tests/vm/vm.mk
include tests/accuracy/accuracy.mk

.PHONY: test test-build test-unit test-quick test-host test-vm

test-build: all $(TEST_PROGRAMS) $(TEST_TOOLS) $(TARGETS)

test-unit: $(call chosen,$(UNIT_TESTS))
	$(Q)$(RUN_TESTS) $^

$(O)/results/host: $(call chosen,$(HOST_TESTS)) | all $(TEST_TOOLS)
$(O)/results/host $(O)/results/quick: $(call chosen,$(E2E_TESTS) $(UNIT_TESTS)) FORCE | \
		$(O)/tracer $(TARGETS)
	$(Q)mkdir -p $(@D) && $(RUN_TESTS) -o $@ $(call long_first,$(filter-out FORCE,$^))

test-host test-quick: test-%: $(O)/results/%
	$(Q)tests/run -t $^

test-vm: $(GUEST_RESULTS)
	$(Q)tests/run -t $^ </dev/null

# A -j on the command line overrides this one. Other goals, such as clean, may rely on their order.
ifeq ($(MAKELEVEL) $(filter-out deps,$(MAKECMDGOALS)),0 test)
MAKEFLAGS += $(if $(filter -j%,$(shell printenv MAKEFLAGS)),,-j$(NR_CPUS))
endif

# Whatever -j says, TEST_JOBS of these run at once. A guest takes one CPU for minutes, so the guests
# start first, and the host's many short programs fill the CPUs that they leave.
test: test-build vm-build
	$(Q)MAKEFLAGS=$$(printenv MAKEFLAGS | sed 's/--jobserver[^ ]*//') \
		$(MAKE) -j $(TEST_JOBS) -o vm-build SHARE=$(if $(T)$(filter-out $(GUEST),$(GUESTS)),,1) \
		$(GUEST_RESULTS) $(O)/results/host
	$(Q)tests/run -t $(O)/results/host $(GUEST_RESULTS)

-include $(wildcard $(O)/tests/*/*.d $(O)/tests/host/*/*.d)
