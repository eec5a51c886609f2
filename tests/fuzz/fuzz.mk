# SPDX-License-Identifier: BSD-2-Clause
# `make fuzz`. The targets are built with clang, coverage and the sanitizers, in $(O)/fuzz.

FUZZERS := $(call programs,tests/fuzz/*_fuzz.c)
FUZZ_CFLAGS := -O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined \
	-fno-sanitize-recover=all -fno-omit-frame-pointer

# Tracing comparisons would take half the time, and only a parser's lead the search anywhere.
$(call objects,base stats stats/* diff explain explain/* report report/* export): ALL_CFLAGS += $(UNTRACED)

$(FUZZERS): %: %.o $(O)/tests/fuzz/fuzz.o $(O)/tests/fuzz/readers.o $(O)/tests/libproduct.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) -fsanitize=fuzzer $^ $(LIBS) -o $@

.PHONY: fuzz fuzz-build fuzzers

fuzzers: $(FUZZERS)
	@:

fuzz-build: $(call programs,tests/unit/protocol_*_test.c) \
		$(addprefix $(O)/tests/,tools/fuzz_seed tools/example_trace tools/example_profile \
		targets/macros targets/cxx \
		targets/frameless bench/with_usdt)
	$(Q)$(MAKE) fuzzers O=$(O)/fuzz CC=$(CLANG) CFLAGS='$(FUZZ_CFLAGS)' \
		UNTRACED=-fno-sanitize-coverage=trace-cmp

$(O)/results/fuzz: fuzz-build
	$(Q)mkdir -p $(@D) && TEST_TIMEOUT=$$((300 + $(words $(FUZZERS)) * $(or $(FUZZ_SECONDS),0))) \
		$(RUN_TESTS) -o $@ tests/fuzz/fuzz_test.sh

fuzz: $(O)/results/fuzz
	$(Q)tests/run -t $^
