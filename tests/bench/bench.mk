# SPDX-License-Identifier: BSD-2-Clause
# `make bench`, or some of it: make bench S='events counted'. docs/performance.md has the method.

BENCH := $(O)/tests/bench
# Where tracy-profiler-client is installed.
TRACY ?= $(or $(CONDA_PREFIX),$(O)/tracy)
BENCH_PROGRAMS := $(addprefix $(BENCH)/with_,tracer nothing function usdt sites) \
	$(BENCH)/count_samples $(BENCH)/parse $(BENCH)/empty_hooks $(BENCH)/bare_transfers

$(BENCH_PROGRAMS): %: %.o $(O)/tests/libproduct.a $(O)/libtracer-probe.a
$(BENCH)/with_1000_sites $(BENCH)/with_10000_sites: %: %.o $(O)/libtracer-probe.a
$(BENCH_PROGRAMS) $(BENCH)/with_1000_sites $(BENCH)/with_10000_sites:
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ $(if $(filter %_nothing %_function %_usdt %_samples %_hooks %_transfers %/parse,$@),$(LIBS)) -lm -pthread -o $@

$(BENCH)/bare_transfers: | $(BENCH)/bare_transfers.bpf.o
$(BENCH)/bare_transfers.bpf.o: tests/bench/bare_transfers.bpf.c $(wildcard bpf/kernel*.h)
	$(call say,BPF)
	$(Q)$(CLANG) $(BPF_CFLAGS) -c $< -o $@

$(BENCH)/with_%_sites.o: tests/bench/with_sites.c
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -g0 -DSITES=$* -MMD -MP -c $< -o $@

# As programs are built, and not as libraries. Where a loop falls would outweigh an idle probe.
BENCH_CFLAGS := -fPIE -falign-functions=64 -falign-loops=64
$(BENCH)/%.o: ALL_CFLAGS += $(BENCH_CFLAGS)

$(BENCH)/with_lttng: tests/bench/peers/with_lttng.c tests/bench/workload.h
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) -Itests $(CFLAGS) $(BENCH_CFLAGS) $< \
		$(shell $(PKG_CONFIG) --cflags --libs lttng-ust) -lm -pthread -o $@

$(BENCH)/with_tracy: tests/bench/peers/with_tracy.cc tests/bench/workload.h
	$(call say,CXX)
	$(Q)$(CXX) $(ALL_CPPFLAGS) -Itests -isystem $(TRACY)/include/tracy $(CFLAGS) \
		$(BENCH_CFLAGS) $< -L$(TRACY)/lib -Wl,-rpath,$(abspath $(TRACY))/lib -lTracyClient \
		-pthread -o $@

.PHONY: bench

test-build: $(BENCH_PROGRAMS)

ifneq ($(filter bench,$(MAKECMDGOALS)),)
bench: $(if $(shell $(PKG_CONFIG) --exists lttng-ust && echo yes),$(BENCH)/with_lttng) \
	$(if $(wildcard $(TRACY)/lib/libTracyClient.so),$(BENCH)/with_tracy) \
	$(if $(filter sites,$(or $(S),sites)),$(BENCH)/with_1000_sites $(BENCH)/with_10000_sites)
endif

bench: $(O)/tracer $(BENCH_PROGRAMS)
	$(Q)BUILD=$(O) TRACY=$(abspath $(TRACY)) tests/bench/run $(S)
