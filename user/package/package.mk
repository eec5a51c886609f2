# SPDX-License-Identifier: BSD-2-Clause
# `make dist` and `make deb`.

DEB_MAINTAINER ?= the tracer authors <root@localhost>

.PHONY: dist deb

dist: $(O)/tracer-$(VERSION).tar.gz

$(O)/tracer-$(VERSION).tar.gz: FORCE
	$(if $(wildcard .git),,$(error `make dist` packs the last commit, so run it in a git clone))
	$(call say,DIST)
	$(Q)git diff --quiet HEAD || echo 'Changes that are not committed are left out.' >&2
	$(Q)git archive --prefix=tracer-$(VERSION)/ -o $@ HEAD

deb: all
	$(Q)rm -rf $(O)/deb
	$(Q)$(MAKE) -o all install DESTDIR=$(O)/deb/debian/tracer PREFIX=/usr \
		LIBDIR=/usr/lib/$(shell $(CC) -print-multiarch)
	$(Q)user/package/deb $(O)/deb $(VERSION) '$(DEB_MAINTAINER)' $(O)
