// SPDX-License-Identifier: BSD-2-Clause
/* When to post, when to give up, and what to say about it. */
#include "telemetry/publisher/sender.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/text.h"
#include "telemetry/publisher/endpoint.h"
#include "telemetry/queue.h"

#define GATHER_NS (200 * NS_PER_MS)
#define FIRST_DELAY_NS (500 * NS_PER_MS)
#define MAX_DELAY_NS (30 * NS_PER_S)
#define MAX_RETRY_AFTER_NS (3600 * NS_PER_S)
#define GIVE_UP_NS (300 * NS_PER_S)
#define WARN_EVERY_NS (60 * NS_PER_S)

struct sender {
	const struct trace_queue *queue;
	struct receipts *receipts;
	const struct notifier *notifier;
	struct endpoint *endpoint;
	int stop_fd;
	bool stopping;
	struct trace_batch batch;
	unsigned int nr_failures; /* in a row, of whichever batches */
	bool warned_of_retries;
	uint64_t warning_due_ns[POST_TRY_AGAIN + 1]; /* by outcome */
};

/* The jitter keeps a fleet from coming back to its collector all at once. */
uint64_t retry_delay_ns(unsigned int nr_failures, uint64_t retry_after_ns, double chance)
{
	uint64_t backoff_ns = min_u64(FIRST_DELAY_NS << min_u64(nr_failures - 1, 16), MAX_DELAY_NS);

	if (retry_after_ns)
		return min_u64(retry_after_ns, MAX_RETRY_AFTER_NS) +
		       (uint64_t)(chance * FIRST_DELAY_NS);
	return (uint64_t)((double)backoff_ns * (1 + chance) / 2);
}

static double random_chance(void)
{
	uint32_t bits = 0;

	return getrandom(&bits, sizeof(bits), GRND_NONBLOCK) > 0 ? bits / (double)UINT32_MAX : 1;
}

static void pause_for(struct sender *sender, uint64_t ns)
{
	struct pollfd stop = { .fd = sender->stop_fd, .events = POLLIN };

	sender->stopping = poll(&stop, 1, (int)(ns / NS_PER_MS)) > 0;
}

static void tell(struct sender *sender, const struct post_result *result, uint64_t nr_rejected)
{
	uint64_t now_ns = monotonic_ns(), *due_ns = &sender->warning_due_ns[result->outcome];

	if (result->outcome == POST_ACCEPTED && sender->warned_of_retries) {
		notify_info(sender->notifier, "the collector takes traces again");
		sender->warned_of_retries = false;
	}
	if (!result->problem[0] || now_ns < *due_ns)
		return;
	*due_ns = now_ns + WARN_EVERY_NS;
	sender->warned_of_retries |= result->outcome == POST_TRY_AGAIN;
	if (result->outcome == POST_TRY_AGAIN)
		notify_warning(sender->notifier, "cannot send traces for now (%s)",
			       result->problem);
	else if (nr_rejected)
		notify_warning(sender->notifier,
			       "the collector refused traces (%s); spans dropped: %s",
			       result->problem, text_count(nr_rejected).s);
	else
		notify_warning(sender->notifier, "the collector took the traces, with %s",
			       result->problem);
}

static struct post_result post(struct sender *sender)
{
	struct post_result result = endpoint_post(sender->endpoint, &sender->batch.body);
	uint64_t nr_spans = sender->batch.nr_spans;
	uint64_t nr_rejected =
		result.outcome == POST_REJECTED ? nr_spans : min_u64(result.nr_rejected, nr_spans);

	shared_add(&sender->receipts->nr_failed_posts, result.outcome != POST_ACCEPTED);
	shared_add(&sender->receipts->nr_rejected, nr_rejected);
	if (result.outcome != POST_TRY_AGAIN) {
		shared_add(&sender->receipts->nr_sent, nr_spans - nr_rejected);
		shared_set(&sender->receipts->tail, sender->batch.end);
	}
	tell(sender, &result, nr_rejected);
	return result;
}

/* Returns false if its last try failed. */
static bool deliver(struct sender *sender)
{
	uint64_t give_up_ns = monotonic_ns() + GIVE_UP_NS;

	do {
		struct post_result result = post(sender);

		if (result.outcome != POST_TRY_AGAIN) {
			sender->nr_failures = 0;
			return true;
		}
		if (sender->stopping)
			return false;
		pause_for(sender, retry_delay_ns(++sender->nr_failures, result.retry_after_ns,
						 random_chance()));
		if (sender->stopping && result.retry_after_ns)
			return false;
	} while (monotonic_ns() < give_up_ns);
	shared_add(&sender->receipts->nr_expired, sender->batch.nr_spans);
	shared_set(&sender->receipts->tail, sender->batch.end);
	notify_warning(sender->notifier, "gave up on traces after %s; spans dropped: %s",
		       text_duration(GIVE_UP_NS).s, text_count(sender->batch.nr_spans).s);
	return true;
}

void *sender_run(void *ctx)
{
	struct sender *sender = ctx;

	for (bool is_last = false; !is_last;) {
		/* A trickle is gathered, and a backlog goes out at once. */
		pause_for(sender, sender->batch.has_more ? 0 : GATHER_NS);
		is_last = sender->stopping;
		if (queue_peek(sender->queue, sender->receipts, &sender->batch) && !deliver(sender))
			break;
		is_last &= !sender->batch.has_more;
	}
	endpoint_free(sender->endpoint);
	buffer_release(&sender->batch.body);
	free(sender);
	return NULL;
}

struct sender *sender_new(const struct board *board, struct receipts *receipts, int stop_fd,
			  const struct notifier *notifier, struct tracer_error *error)
{
	struct endpoint *endpoint = endpoint_new(board->otlp_url, error);
	struct sender *sender = endpoint ? malloc(sizeof(*sender)) : NULL;

	if (sender) {
		*sender = (struct sender){ &board->queue, receipts, notifier, endpoint,
					   .stop_fd = stop_fd };
	} else if (endpoint) {
		endpoint_free(endpoint);
		error_no_memory(error);
	}
	return sender;
}
