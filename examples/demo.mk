# SPDX-License-Identifier: BSD-2-Clause
# `make demo`: traces the example server with the live table, then explains its slowest requests.

DEMO_SECONDS ?= 8

$(O)/examples/%.o: ALL_CFLAGS += -fno-omit-frame-pointer

EXAMPLES := $(O)/examples/server $(O)/examples/event_loop

$(EXAMPLES): %: %.o $(O)/libtracer-probe.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $^ -pthread -o $@

.PHONY: demo

test-build $(O)/results/host: | $(EXAMPLES)

demo: $(O)/tracer $(O)/examples/server
	$(Q)examples/demo.sh $(O) $(DEMO_SECONDS)

-include $(EXAMPLES:=.d)
