// SPDX-License-Identifier: BSD-2-Clause
/* memcached's text protocol, with its meta commands. */
#include "protocols/reader.h"
#include "protocols/requests.h"

/* A key takes up to 250. Only a list of them is longer, and its end does not matter. */
#define MAX_LINE 512

enum stage {
	AT_LINE,
	IN_DATA,
};

enum kind {
	PLAIN,
	RETRIEVAL,
	META_GET,
	META_CHANGE,
	META_NOOP,
	QUIT,
	WATCH,
	QUIET_GET, /* answered only if it hits */
	UNANSWERED,
};

struct memcached {
	bool is_in_quiet_batch;
	bool data_ends_reply;
};

DEFINE_PARSER_STATE(struct memcached)

static const struct command {
	const char *name;
	enum kind kind;
	uint8_t size_word; /* which word gives the size of the data that follows, if any */
} commands[] = {
	{ "get", RETRIEVAL, 0 },  { "set", PLAIN, 4 },	     { "mg", META_GET, 0 },
	{ "ms", META_CHANGE, 2 }, { "md", META_CHANGE, 0 },  { "ma", META_CHANGE, 0 },
	{ "mn", META_NOOP, 0 },	  { "me", PLAIN, 0 },	     { "gets", RETRIEVAL, 0 },
	{ "gat", RETRIEVAL, 0 },  { "gats", RETRIEVAL, 0 },  { "add", PLAIN, 4 },
	{ "replace", PLAIN, 4 },  { "append", PLAIN, 4 },    { "prepend", PLAIN, 4 },
	{ "cas", PLAIN, 4 },	  { "delete", PLAIN, 0 },    { "incr", PLAIN, 0 },
	{ "decr", PLAIN, 0 },	  { "touch", PLAIN, 0 },     { "stats", PLAIN, 0 },
	{ "version", PLAIN, 0 },  { "flush_all", PLAIN, 0 }, { "verbosity", PLAIN, 0 },
	{ "quit", QUIT, 0 },	  { "watch", WATCH, 0 },
};

/* Those that end a reply, and are its status. */
static const char *const outcomes[] = {
	"STORED",  "HD",      "EN",	      "NOT_STORED",   "EXISTS",	 "NOT_FOUND",
	"DELETED", "TOUCHED", "NS",	      "EX",	      "NF",	 "MN",
	"ME",	   "ERROR",   "CLIENT_ERROR", "SERVER_ERROR", "VERSION", "RESET",
};

static const struct command *find_command(struct bytes name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (is_text(name, commands[i].name))
			return &commands[i];
	}
	return NULL;
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	struct bytes name = bytes_of(start.pos, 0);
	const struct command *command;

	while (name.end < start.end && ((*name.end >= 'a' && *name.end <= 'z') || *name.end == '_'))
		name.end++;
	if (!size_of(name))
		return MATCH_NO;
	if (size_of(name) + 2 > size_of(start))
		return MATCH_MAYBE;
	command = find_command(name);
	if (!command || (*name.end != ' ' && *name.end != '\r'))
		return MATCH_NO;
	if (conv->is_confirmed)
		return MATCH_YES;
	/* beanstalkd has "delete 7" and "touch 7", with the same replies. */
	if ((is_text(name, "delete") || is_text(name, "touch")) && name.end[1] >= '0' &&
	    name.end[1] <= '9')
		return MATCH_NO;
	return command->kind == QUIT || command->kind == WATCH ? MATCH_NO : MATCH_YES;
}

static void end_request(struct conversation *conv)
{
	struct request *request = side_of(conv)->current;

	side_of(conv)->stage = AT_LINE;
	request_sent(conv);
	if (request && request->kind == UNANSWERED)
		request_end(conv, request, EXCHANGE_ENDED);
}

static enum step read_arguments(struct conversation *conv, const struct command *command,
				struct bytes line, bool *is_quiet)
{
	bool is_meta = command->kind != PLAIN;
	struct side *side = side_of(conv);
	struct bytes word;

	for (size_t i = 1; size_of(word = next_word(&line)); i++) {
		if (i == command->size_word && parse_decimal(word, &side->left)) {
			side->left += 2;
			side->stage = IN_DATA;
		}
		/* The first is the key, which may be called anything. */
		if (i > 1 || !strcmp(command->name, "flush_all"))
			*is_quiet |= is_text(word, is_meta ? "q" : "noreply");
	}
	return line.bad || (command->size_word && side->stage != IN_DATA) ? STEP_LOST : STEP_OK;
}

static enum step on_command(struct conversation *conv, struct bytes line)
{
	const struct command *command = find_command(next_word(&line));
	struct memcached *memcached = state_of(conv);
	struct request *request = side_of(conv)->current;
	bool is_quiet = false;

	if (!command || !request)
		return STEP_LOST;
	if (command->kind == QUIT || command->kind == WATCH) {
		request_end(conv, request, EXCHANGE_WITHDRAWN);
		return command->kind == QUIT ? STEP_OK : unfollowed(conv, "a memcached watcher");
	}
	request_name(conv, request, command->name);
	if (command->kind != RETRIEVAL && read_arguments(conv, command, line, &is_quiet))
		return STEP_LOST;
	if (side_of(conv)->stage == IN_DATA && is_quiet)
		requests_confirm(conv);
	request->kind = !is_quiet		    ? command->kind
			: command->kind == META_GET ? QUIET_GET
						    : UNANSWERED;

	/* Unless a no-op fences them off, the replies to quiet ones look like the next one's. */
	if (memcached->is_in_quiet_batch && !is_quiet && command->kind != META_NOOP)
		return STEP_LOST;
	if (command->kind != PLAIN)
		memcached->is_in_quiet_batch = is_quiet;
	if (side_of(conv)->stage == AT_LINE)
		end_request(conv);
	return STEP_OK;
}

static enum step client_step(struct conversation *conv)
{
	struct side *side = side_of(conv);
	struct bytes line;
	enum read read;

	if (side->stage == IN_DATA) {
		if (reader_skip(conv))
			end_request(conv);
		return STEP_OK;
	}
	if (!side->held_bytes && !request_open(conv))
		return STEP_LOST;
	read = read_line(conv, MAX_LINE, &line);
	return read == READ_DONE ? on_command(conv, line) : step_of(read);
}

/* Finds whose reply starts with @word. A quiet change that fails has ended already. */
static struct request *find_request(struct conversation *conv, struct bytes word)
{
	struct request *request = request_oldest(conv);
	bool is_hit = is_text(word, "VA") || is_text(word, "HD");

	side_of(conv)->current = NULL;
	while (request && request->kind == QUIET_GET && is_text(word, "MN")) {
		requests_confirm(conv);
		request_name_status(request, "EN");
		request_end(conv, request, EXCHANGE_ENDED);
		request = request_oldest(conv);
	}
	if (request &&
	    (request->kind == QUIET_GET ? !is_hit
					: request->kind == META_NOOP && !is_text(word, "MN")))
		return NULL;
	return request_answer(conv);
}

static enum step expect_data(struct conversation *conv, struct bytes size, bool ends_reply)
{
	struct side *side = side_of(conv);

	if (!parse_decimal(size, &side->left))
		return STEP_LOST;
	request_name_status(side->current, ends_reply ? "VA" : "HIT");
	side->left += 2;
	side->stage = IN_DATA;
	state_of(conv)->data_ends_reply = ends_reply;
	return STEP_OK;
}

static const char *outcome_of(const struct request *request, struct bytes word, struct bytes rest)
{
	uint64_t number;

	if (is_text(word, "END") && request && request->kind == RETRIEVAL)
		return size_of(request->exchange.status) ? "HIT" : "MISS";
	for (size_t i = 0; i < ARRAY_SIZE(outcomes); i++) {
		if (is_text(word, outcomes[i]))
			return outcomes[i];
	}
	if (is_text(word, "END") || is_text(word, "OK") || parse_decimal(word, &number))
		return size_of(next_word(&rest)) ? NULL : "OK";
	return NULL;
}

static enum step on_reply_line(struct conversation *conv, struct bytes line)
{
	struct bytes word = next_word(&line);
	struct request *request = find_request(conv, word);
	enum step step = STEP_OK;
	const char *outcome = NULL;

	if (is_text(word, "VALUE")) {
		next_word(&line);
		next_word(&line);
		step = expect_data(conv, next_word(&line), false);
	} else if (is_text(word, "VA")) {
		step = expect_data(conv, next_word(&line), true);
	} else if (!is_text(word, "STAT") && !is_text(word, "ITEM")) {
		outcome = outcome_of(request, word, line);
		step = outcome ? STEP_OK : STEP_LOST;
	}
	/* Many a protocol says these. */
	if (!step && !(outcome && (!strcmp(outcome, "OK") || !strcmp(outcome, "ERROR"))))
		requests_confirm(conv);
	if (outcome && conv->is_confirmed)
		request_name_status(request, outcome);
	if (outcome)
		request_end(conv, request, EXCHANGE_ENDED);
	return step;
}

static enum step server_step(struct conversation *conv)
{
	struct side *side = side_of(conv);
	struct bytes line;
	enum read read;

	if (side->stage == AT_LINE) {
		read = read_line(conv, MAX_LINE, &line);
		return read == READ_DONE ? on_reply_line(conv, line) : step_of(read);
	}
	if (!reader_skip(conv))
		return STEP_OK;
	side->stage = AT_LINE;
	if (state_of(conv)->data_ends_reply)
		request_end(conv, side->current, EXCHANGE_ENDED);
	return STEP_OK;
}

const struct protocol memcached_protocol = {
	.name = "memcached",
	.recognise = recognise,
	.step = { client_step, server_step },
};
