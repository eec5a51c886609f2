/* SPDX-License-Identifier: BSD-2-Clause */
/* An event's details as members of a JSON object. */
#ifndef EXPORT_DETAILS_JSON_H
#define EXPORT_DETAILS_JSON_H

#include "base/json.h"
#include "export/details.h"

void json_details(struct json *json, const struct detail *items, size_t count);

#endif /* EXPORT_DETAILS_JSON_H */
