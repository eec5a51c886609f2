/* SPDX-License-Identifier: BSD-2-Clause */
/* From hits of foreign probes to begins and ends that pair up. */
#ifndef COLLECT_USDT_PAIRING_H
#define COLLECT_USDT_PAIRING_H

#include "capture/transcode.h"
#include "collect/usdt/probes.h"

/* What is known across threads. Zeroed is empty. */
struct pairing {
	/* Begins that have had no end: an enum begin_state or a tid, by place. */
	struct map begins;
	uint64_t losses_seen; /* when @begins was last emptied */
	bool has_fibres;      /* some span crosses */
};

/* These return 0 or -ENOMEM. */
int pairing_take_hit(struct pairing *pairing, struct transcoder *coder,
		     struct thread_stream *thread, const struct foreign_site *site,
		     const struct ring_usdt *record);
/* Gives up the open spans that have been turned off, and will get no end. */
int pairing_abandon_off(struct pairing *pairing, struct transcoder *coder);
/* An instance that the sockets give. Until its end, the thread's hits of that span are passed over.
 */
int pairing_begin_stand_in(struct transcoder *coder, struct thread_stream *thread,
			   struct foreign_span *span, uint64_t ns, struct bytes payload);
int pairing_end_stand_in(struct transcoder *coder, struct thread_stream *thread,
			 const struct foreign_span *span, uint64_t ns, bool complete);
/* Leaves it to them to end the instance that a probe began. Returns whether there is one. */
bool pairing_hand_over(struct thread_stream *thread, const struct foreign_span *span);
/* At the end of the trace, warns if the span mostly lacked its begins. */
int pairing_check_ends(struct transcoder *coder, struct foreign_span *span);

/* Frees a thread's data[RING_USDT]. */
void pairing_free_thread(void *data);
void pairing_release(struct pairing *pairing);

#endif /* COLLECT_USDT_PAIRING_H */
