# SPDX-License-Identifier: BSD-2-Clause
# `make lint-layers`. The producer is left out: its hot path and its slow paths call each other.

.PHONY: lint-layers

lint-layers: $(CLI_OBJS) $(APP_OBJS) $(LIB_OBJS)
	$(Q).ci/layers $(O) $(^:$(O)/%.o=%.c)
