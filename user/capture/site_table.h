/* SPDX-License-Identifier: BSD-2-Clause */
/* The probe sites that a capture knows, and their numbers in the stream. */
#ifndef CAPTURE_SITE_TABLE_H
#define CAPTURE_SITE_TABLE_H

#include "abi/site.h"
#include "base/intern.h"
#include "base/map.h"
#include "format/source.h"

struct known_site {
	const struct interned *descriptor; /* its id is the index that cookies carry */
	uint32_t number;		   /* in the stream; 0 until its first event */
	uint32_t max_payload_bytes;	   /* the rest is fields that are not wanted */
};

/* Zeroed is empty. */
struct site_table {
	bool no_fields;
	struct intern_set descriptors;
	struct known_site **by_index;
	size_t size;
	size_t capacity;
	struct map by_id; /* as the producer knows them */
};

/* Makes sites of the descriptors that were added since the last call. Returns 0 or -ENOMEM. */
int site_table_update(struct site_table *sites);
/* Defines the site in the stream, unless it has been. Returns its number, or -ENOMEM. */
int site_number(struct known_site *site, struct record_sink *sink);
void site_table_release(struct site_table *sites);

#endif /* CAPTURE_SITE_TABLE_H */
