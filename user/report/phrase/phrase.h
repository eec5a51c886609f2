/* SPDX-License-Identifier: BSD-2-Clause */
/* The sentences of an explanation, which the text, the JSON and the HTML all share. */
#ifndef REPORT_PHRASE_PHRASE_H
#define REPORT_PHRASE_PHRASE_H

#include <string.h>

#include "base/match.h"
#include "base/text.h"
#include "explain/stuck/stuck.h"

/* One line that is safe on a terminal, returned by value. Empty if there is nothing to say. */
struct phrase {
	char s[2048];
};

#define MAX_DETAILS (TAIL_MAX_CLUES + 2 * TAIL_MAX_CALL_PATHS + 14)
/* Eight for the recording, and four for each explanation. */
#define MAX_CAVEATS (TAIL_MAX_NAMES + 1 + 8 + 4 * TAIL_MAX_EXPLANATIONS)

/* A piece that does not fit is left out whole, so that no character is cut in two. */
void phrase_add(struct phrase *phrase, const char *fmt, ...) PRINTF_LIKE(2, 3);

struct phrase phrase_subject(const struct tail_explanation *explanation);
/* What follows the subject and a colon. */
struct phrase phrase_headline(const struct tail_explanation *explanation);
/* When the slow instances came, if they bunch. */
struct phrase phrase_period(const struct tail *tail, const struct tail_explanation *explanation);
/* What the parts of a typical instance are listed under. */
struct phrase phrase_typical(const struct tail_explanation *explanation);
/* Why no cause is given. */
struct phrase phrase_verdict(const struct tail_explanation *explanation);
/* What a cause's time was spent on. */
const char *phrase_state(const struct tail_cause *cause);
/* What follows those words: where, behind whom, in what code, with which
 * counters. */
struct phrase phrase_cause(const struct tail_cause *cause);
/* "KEYS from 127.0.0.1:50412", "job with kind = 3" */
struct phrase phrase_request(const struct tail_request *request);
/* The same, with only what they have in common. */
struct phrase phrase_requests(const struct tail_requests *requests);
/* "waiting for the disk" */
const char *phrase_block_words(enum time_category category, enum tail_purpose purpose);
struct phrase phrase_culprit_block(const struct tail_block *block);
struct phrase phrase_side(const struct tail_cause *cause);
struct phrase phrase_spin_holder(const struct tail_cause *cause);
/* Fills in up to two lines, for the waiter and its blocker, and returns their number. */
size_t phrase_wait(const struct tail *tail, const struct tail_wait *wait, struct phrase *lines);
/* "A > B at b.c:12 (41 of 52 samples)" */
struct phrase phrase_call_path(const struct tail_code *code, const struct tail_call_path *path);
/* Without a Go import path and C++ parameters, which crowd out the name. */
struct phrase phrase_function(const char *name, size_t size, size_t max_columns);
/* "of those, 20 in C and 12 in D" */
struct phrase phrase_callees(const struct tail_call_path *path);
/* Why no function is named, and what to do about it. */
struct phrase phrase_code_note(const struct tail_cause *cause);
struct phrase phrase_clue(const struct tail_clue *clue);
struct phrase phrase_stage(const struct tail_stage *stage);
struct phrase phrase_thread(const char *name, pid_t tid);
/* The offset into the trace, as --from takes it. */
struct phrase phrase_offset(const struct tail *tail, uint64_t ts_ns);
/* The local time of day, "14:03:07.250"; or the offset, if the recording lacks the time. */
struct phrase phrase_clock(const struct tail *tail, uint64_t ts_ns);
/* Both: "14:03:07.250 (1.500000s into the trace)" */
struct phrase phrase_moment(const struct tail *tail, uint64_t ts_ns);
/* Its day and zone, "2026-03-01 CET". Empty if the recording lacks the time. */
struct phrase phrase_date(const struct tail *tail, uint64_t ts_ns);
/* As RFC 3339 has it. Likewise. */
struct phrase phrase_timestamp(const struct tail *tail, uint64_t ts_ns);
/* "stack: read < fetch < handle" */
struct phrase phrase_user_stack(const struct tail_stack *stack);
struct phrase phrase_kernel_stack(const struct tail_stack *stack);

/* What the stuck ones are listed under, and the threads that merely wait. */
struct phrase phrase_stuck_title(const struct tail *tail);
struct phrase phrase_others_title(const struct tail *tail);
/* Whether those are worth a reader's time. */
bool others_matter(const struct tail *tail);
/* Fills in a first line and its details, and returns their number. @above may be NULL. */
size_t phrase_waiter(const struct tail *tail, const struct waiter *waiter,
		     const struct waiter *above, struct phrase lines[MAX_DETAILS]);

/* These three fill in lines and return their number. */
size_t phrase_details(const struct tail *tail, const struct tail_explanation *explanation,
		      const struct tail_cause *cause, struct phrase lines[MAX_DETAILS]);
/* The clues that belong to no one cause. */
size_t phrase_other_clues(const struct tail_explanation *explanation,
			  struct phrase lines[MAX_DETAILS]);
size_t phrase_caveats(const struct tail *tail, struct phrase lines[MAX_CAVEATS]);

#endif /* REPORT_PHRASE_PHRASE_H */
