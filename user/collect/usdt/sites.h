/* SPDX-License-Identifier: BSD-2-Clause */
/* Turning a site into a uprobe. */
#ifndef COLLECT_USDT_SITES_H
#define COLLECT_USDT_SITES_H

#include "capture/object.h"
#include "collect/usdt/roles.h"

/* Returns its group in the overhead budget, or -ENOMEM. */
int foreign_join_group(struct budget *budget, const struct foreign_site *site);
/* It adds the program and the site's index to @uprobe. Returns 0, -ENOMEM or -E2BIG. */
int foreign_add_site(struct foreign_spans *spans, struct object *object,
		     const struct foreign_site *site, struct object_uprobe uprobe);
/* For the object's uprobes from @first on. Returns 0 or -ENOMEM. */
int foreign_add_prefaults(struct foreign_spans *spans, struct object *object, size_t first);
/* Their indexes will be used again. */
void foreign_free_sites(struct foreign_spans *spans, const struct object *object);

#endif /* COLLECT_USDT_SITES_H */
