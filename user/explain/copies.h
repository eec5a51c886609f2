/* SPDX-License-Identifier: BSD-2-Clause */
/* The bands of one span select many of the same instances. The passes look at each only once. */
#ifndef EXPLAIN_COPIES_H
#define EXPLAIN_COPIES_H

#include "explain/analysis.h"

/* Sets instance.original. */
void find_copies(struct analysis *analysis);
/* Gives each copy all that the passes have found out about its original. */
void fill_copies(struct analysis *analysis);

#endif /* EXPLAIN_COPIES_H */
