# SPDX-License-Identifier: BSD-2-Clause
# `make install` and `make uninstall`, under $(DESTDIR)$(PREFIX).

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib

# abspath would split a name at its spaces, and take a "~" that the shell left for a folder here.
folder = $(if $(word 2,$($(1)))$(filter ~%,$($(1))),$(error $(1) is "$($(1))", and may \
	neither hold a space nor start with ~),$(abspath $($(1))))
dest_prefix = $(DESTDIR)$(call folder,PREFIX)
dest_lib = $(DESTDIR)$(call folder,LIBDIR)
dest_man = $(dest_prefix)/share/man/man$(patsubst .%,%,$(suffix $(1)))/$(notdir $(1))
dest_completion = $(dest_prefix)/share/bash-completion/completions/tracer
dest_unit = $(dest_prefix)/lib/systemd/system/tracer-watch.service
dest_examples = $(dest_prefix)/share/doc/tracer/examples

HEADERS := $(wildcard include/tracer/*)
MAN_PAGES := $(wildcard docs/man/*.[1-8])
COMPLETION := $(wildcard user/cli/*.bash)
PROMETHEUS := $(wildcard examples/prometheus/*)
SYSTEMD := $(wildcard examples/systemd/*)
FOUND_BY := pkgconfig/tracer.pc pkgconfig/tracer-probe.pc cmake/tracer/tracer-config.cmake \
	cmake/tracer/tracer-config-version.cmake
# Outside /usr the loader would not find libtracer.so by itself.
RPATH = $(if $(filter-out /usr,$(abspath $(PREFIX))), -Wl$(comma)-rpath$(comma)$${libdir})
comma := ,
fill_in = sed -e 's|@PREFIX@|$(abspath $(PREFIX))|' -e 's|@LIBDIR@|$(abspath $(LIBDIR))|' \
	-e 's|@VERSION@|$(VERSION)|' -e 's|@RPATH@|$(RPATH)|' \
	-e 's|@LIB_TO_PREFIX@|$(shell realpath -ms --relative-to='$(LIBDIR)' '$(PREFIX)')|'

.PHONY: install uninstall

install: all
	$(Q)install -D $(O)/tracer '$(dest_prefix)/bin/tracer'
	$(Q)install -Dm644 -t '$(dest_prefix)/include/tracer' $(HEADERS)
	$(Q)install -Dm644 -t '$(dest_lib)' $(O)/libtracer.a $(O)/libtracer-probe.a
	$(Q)install -m644 $(O)/libtracer.so '$(dest_lib)/libtracer.so.1'
	$(Q)ln -sf libtracer.so.1 '$(dest_lib)/libtracer.so'
	$(Q)$(foreach file,$(FOUND_BY),$(fill_in) user/package/$(notdir $(file)).in | \
		install -Dm644 /dev/stdin '$(dest_lib)/$(file)' &&) :
	$(Q)$(foreach page,$(MAN_PAGES),install -Dm644 $(page) '$(call dest_man,$(page))' &&) :
	$(Q)install -Dm644 -t '$(dest_examples)/prometheus' $(PROMETHEUS)
	$(Q)install -Dm644 -t '$(dest_examples)/systemd' $(SYSTEMD)
	$(Q)$(fill_in) user/package/tracer-watch.service.in | install -Dm644 /dev/stdin '$(dest_unit)'
	$(if $(COMPLETION),$(Q)install -Dm644 $(COMPLETION) '$(dest_completion)')

uninstall:
	$(Q)rm -f '$(dest_prefix)/bin/tracer' $(HEADERS:%='$(dest_prefix)/%') '$(dest_completion)' \
		$(patsubst %,'$(dest_lib)/libtracer%',.a .so .so.1 -probe.a) \
		$(FOUND_BY:%='$(dest_lib)/%') $(PROMETHEUS:examples/%='$(dest_examples)/%') \
		$(SYSTEMD:examples/%='$(dest_examples)/%') '$(dest_unit)' \
		$(foreach page,$(MAN_PAGES),'$(call dest_man,$(page))')
