/* SPDX-License-Identifier: BSD-2-Clause */
/* A foreign probe's fields: which there are, their descriptors, and their values in a record. */
#ifndef COLLECT_USDT_FIELDS_H
#define COLLECT_USDT_FIELDS_H

#include "collect/usdt/roles.h"

struct foreign_field {
	const char *name; /* NULL for one that is called after its argument */
	uint8_t arg;
	uint8_t length_arg;
	bool is_string;
	uint8_t cast_bytes;
	bool cast_signed;
};

struct foreign_fields {
	struct foreign_field items[USDT_MAX_ARGS];
	uint32_t size;
};

/* Chooses a USDT's fields. */
void foreign_choose_fields(struct foreign_spans *spans, const struct usdt_site *probe,
			   const struct foreign_site *site, struct foreign_fields *fields);
/* Gives the site the field "waits_for", if a profile has words for its span. */
void foreign_choose_meaning(struct foreign_spans *spans, struct foreign_site *site,
			    const struct foreign_fields *fields);
/* Adds the one that an arg rule asks for, and warns if it will be null. */
void foreign_add_field(struct foreign_spans *spans, const struct rule *rule,
		       const struct usdt_site *probe, struct foreign_fields *fields);
/* These return 0 or -errno. @size counts the descriptor's last NUL. */
int foreign_site_for(struct foreign_spans *spans, const void *text, size_t size,
		     struct known_site **site);
/* Makes the descriptors of its roles. */
int foreign_describe(struct foreign_spans *spans, const struct usdt_site *probe,
		     struct foreign_site *site, const struct foreign_fields *fields);
/* Works out how @site gets them from @usdt, which is one of the probe's places. */
void foreign_specify(struct foreign_site *site, const struct foreign_fields *fields,
		     const struct usdt_site *usdt, bool no_fields);
/* Writes the values of a record as a payload. Returns its end; @first_end is that of the first. */
uint8_t *foreign_payload(uint8_t *out, const struct foreign_site *site,
			 const struct ring_usdt *record, const uint8_t **first_end);
/* The key of the role's span in a record, or a hash of it. Returns false if it is null or cut. */
bool foreign_key(const struct foreign_site *site, const struct foreign_role *role,
		 const struct ring_usdt *record, uint64_t *key);

#endif /* COLLECT_USDT_FIELDS_H */
