// SPDX-License-Identifier: BSD-2-Clause
/* An async span in words, by its fields. */
#include "report/phrase/phrase.h"

#define MAX_FIELDS_SHOWN 3

static const char *shared_value(const struct tail_requests *requests, const char *name)
{
	const struct tail_field *field = tail_request_field(requests->heaviest, name);

	return field && requests->shared[field - requests->heaviest->fields] ? field->value : NULL;
}

static void add_peer(struct phrase *phrase, const struct tail_requests *requests, const char *word)
{
	const struct tail_field *peer = tail_request_field(requests->heaviest, "peer");
	struct text_name text;

	if (!peer)
		return;
	text = text_safe(peer->value);
	if (shared_value(requests, "peer"))
		phrase_add(phrase, " %s %s", word, text.s);
	else if (requests->one_host)
		phrase_add(phrase, " %s %.*s", word, (int)tail_peer_host_size(text.s), text.s);
}

static struct phrase socket_words(const struct tail_requests *requests, bool call)
{
	const char *op = shared_value(requests, "op");
	const struct tail_field *example = tail_request_field(requests->heaviest, "op");
	const char *pipeline = shared_value(requests, "pipeline");
	struct phrase phrase = { "" };

	if (op)
		phrase_add(&phrase, "%s", text_safe(op).s);
	else if (pipeline)
		phrase_add(&phrase, "a pipeline of %s requests", text_safe(pipeline).s);
	else if (tail_request_field(requests->heaviest, "pipeline"))
		phrase_add(&phrase, "pipelines of requests");
	else
		phrase_add(&phrase, requests->count > 1 ? "%ss" : "a %s",
			   call ? "call" : "request");
	add_peer(&phrase, requests, call ? "to" : "from");
	if (!op && example)
		phrase_add(&phrase, " such as %s", text_safe(example->value).s);
	return phrase;
}

struct phrase phrase_requests(const struct tail_requests *requests)
{
	const struct tail_request *request = requests->heaviest;
	bool call = !strcmp(request->name, TAIL_SOCKET_CALL);
	const char *meaning = shared_value(requests, TAIL_WAITS_FOR);
	struct phrase phrase = { "" };

	if (call || !strcmp(request->name, TAIL_SOCKET_REQUEST))
		return socket_words(requests, call);
	phrase_add(&phrase, "%s", text_safe(request->name).s);
	if (meaning) {
		phrase_add(&phrase, " for %s", text_safe(meaning).s);
		return phrase;
	}
	for (uint32_t i = 0, shown = 0; i < request->nr_fields && shown < MAX_FIELDS_SHOWN; i++) {
		const struct tail_field *field = &request->fields[i];

		if (requests->shared[i])
			phrase_add(&phrase, field->quoted ? " %s %s = \"%s\"" : " %s %s = %s",
				   shown++ ? "and" : "with", text_safe(field->name).s,
				   text_safe(field->value).s);
	}
	return phrase;
}

struct phrase phrase_request(const struct tail_request *request)
{
	struct tail_requests one = { .heaviest = request, .count = 1 };

	memset(one.shared, true, sizeof(one.shared));
	return phrase_requests(&one);
}
