/* SPDX-License-Identifier: BSD-2-Clause */
/* The descriptors and ids of this object's sites. */
#ifndef PROBE_SITE_H
#define PROBE_SITE_H

#include "probe/producer.h"

static inline const char *site_text(const struct tracer__site *site)
{
	return (const char *)&site->text_offset + site->text_offset;
}

/* The id that the ALLOC and ALLOC_FLUSH sites of one name have in common. */
uint64_t site_name_id(const struct tracer__site *site);
/* Works out the ids of this object's sites, unless that was done. */
void sites_prepare(void);
const struct tracer__site *sites_of_this_object(size_t *nr_sites);

#endif /* PROBE_SITE_H */
