# SPDX-License-Identifier: BSD-2-Clause
# `make soak`: one watch through many restarts of its target. It needs root, and CI does not run it.

SOAK_SECONDS ?= 1800
SOAK_RESTARTS ?= 200

.PHONY: soak

soak: $(O)/tracer $(O)/libtracer-probe.a
	$(Q)BUILD=$(O) CC='$(CC)' tests/soak/run $(SOAK_SECONDS) $(SOAK_RESTARTS)
