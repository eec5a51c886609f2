/* SPDX-License-Identifier: BSD-2-Clause */
/* The thread that finishes incidents: it explains each, writes that, and trims the folder. */
#ifndef INCIDENT_EXPLAINER_H
#define INCIDENT_EXPLAINER_H

#include "incident/incident.h"

struct explainer;

/* It runs at @nice. Returns NULL and sets errno on failure. */
struct explainer *explainer_new(int nice);
/* Finishes those that wait, and ends the thread. They can still be taken. */
void explainer_finish(struct explainer *explainer);
/* Accepts NULL. */
void explainer_free(struct explainer *explainer);

/* Any thread may call these. */
void explainer_set_cap(struct explainer *explainer, uint64_t max_bytes);
/* Takes over @incident, whose recording has ended. */
void explainer_add(struct explainer *explainer, struct incident *incident);
/* Gives the next finished one back, or NULL. */
struct incident *explainer_take(struct explainer *explainer);

#endif /* INCIDENT_EXPLAINER_H */
