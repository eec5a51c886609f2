// SPDX-License-Identifier: BSD-2-Clause
/* The ids of this object's sites. */
#include "probe/site.h"

#include <string.h>

#include "probe/object.h"

/* The linker makes these. They are weak, since an object may call the API and have no sites. */
extern struct tracer__site sites_start[] __asm__("__start_tracer_sites")
	__attribute__((weak, visibility("hidden")));
extern struct tracer__site sites_stop[] __asm__("__stop_tracer_sites")
	__attribute__((weak, visibility("hidden")));

/* GCC forgets the visibility of a declaration that is renamed. */
__asm__(".hidden __start_tracer_sites, __stop_tracer_sites");

const struct tracer__site *sites_of_this_object(size_t *nr_sites)
{
	*nr_sites = ((uintptr_t)sites_stop - (uintptr_t)sites_start) / sizeof(*sites_start);
	return sites_start;
}

uint64_t site_name_id(const struct tracer__site *site)
{
	const char *name = site_text(site) + 1;

	return site_id(name, strlen(name));
}

/*
 * All sites are done at the first event, so that no later one takes a page fault for its own.
 * Threads that race here store the same values.
 */
void sites_prepare(void)
{
	if (load_acquire(this_object.sites_ready))
		return;
	for (struct tracer__site *site = sites_start; site != sites_stop; site++) {
		const char *text = site_text(site);
		uint64_t id;

		if (text[0] == SITE_ALLOC)
			id = site_name_id(site);
		else
			id = site_id(text, site_text_size(text, SITE_MAX_TEXT_BYTES));
		store_relaxed(site->word, id << TBUF_ID_SHIFT);
	}
	store_release(this_object.sites_ready, true);
}
