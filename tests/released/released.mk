# SPDX-License-Identifier: BSD-2-Clause
# Workloads as release 0.1.0 built them, from the copy of its sources in this folder.

RELEASED := tests/released/0.1.0
RELEASED_PROBE := $(O)/$(RELEASED)/libtracer-probe.a
RELEASED_PROBE_OBJS := $(patsubst %.c,$(O)/%.o,$(wildcard $(RELEASED)/user/probe/*.c))
RELEASED_TARGETS := $(addprefix $(O)/tests/targets/,macros-0.1.0 macros-0.1.0-relinked \
	plugins-0.1.0 libplugin-0.1.0.so)

$(O)/$(RELEASED)/%.o: ALL_CPPFLAGS = -D_GNU_SOURCE -I$(RELEASED)/include -I$(RELEASED)/user \
	$(CPPFLAGS)
# Nobody can mend what a newer compiler finds there.
$(O)/$(RELEASED)/%.o: WARNINGS = -w
$(O)/tidy/tests/released/%.ok: tests/released/%
	@:

$(O)/$(RELEASED)/today/%.o: tests/targets/%.c tests/targets/plugin.h tests/targets/target.h
	$(call say,CC)
	$(Q)$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -c $< -o $@

$(RELEASED_PROBE:.a=.o): $(RELEASED_PROBE_OBJS)
	$(call say,LINK)
	$(Q)$(CC) -r -nostdlib $^ -o $@
	$(Q)$(OBJCOPY) --wildcard --keep-global-symbol='tracer_*' \
		--keep-global-symbol='_.stapsdt.base' $@

$(O)/tests/targets/macros-0.1.0: $(O)/$(RELEASED)/tests/targets/macros.o $(RELEASED_PROBE)
$(O)/tests/targets/macros-0.1.0-relinked: $(O)/$(RELEASED)/tests/targets/macros.o \
	$(O)/libtracer-probe.a
$(O)/tests/targets/plugins-0.1.0: $(O)/$(RELEASED)/today/plugins.o $(RELEASED_PROBE)
$(O)/tests/targets/libplugin-0.1.0.so: $(O)/$(RELEASED)/today/libplugin.o $(RELEASED_PROBE)
$(RELEASED_TARGETS):
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(LDFLAGS) $(if $(filter %.so,$@),-shared) $^ -pthread -o $@
