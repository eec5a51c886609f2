// SPDX-License-Identifier: BSD-2-Clause
/* Redis: RESP2, RESP3 and inline commands. */
#include <strings.h>

#include "protocols/reader.h"
#include "protocols/requests.h"

#define MAX_LINE 64
#define MAX_NAME 32

enum stage {
	AT_LINE,
	IN_NAME,
	IN_VALUE,
};

enum role {
	PLAIN,
	CONTAINER, /* its first argument is a subcommand */
	HANDSHAKE,
	STARTS_STREAM,
};

struct redis {
	uint64_t nr_due[2]; /* values of the message that each side is sending */
	bool name_is_next;
};

DEFINE_PARSER_STATE(struct redis)

struct header {
	struct bytes line;
	uint8_t type;
	bool has_length;
	uint64_t length;
};

struct command {
	const char *name;
	size_t size;
	enum role role;
	const char *stream;
};

#define COMMAND(name, ...)                          \
	{                                           \
		name, sizeof(name) - 1, __VA_ARGS__ \
	}

/* Those that are not plain, from the shortest to the longest. */
static const struct command commands[] = {
	COMMAND("ACL", CONTAINER, NULL),
	COMMAND("AUTH", HANDSHAKE, NULL),
	COMMAND("SYNC", STARTS_STREAM, "Redis replication"),
	COMMAND("DEBUG", CONTAINER, NULL),
	COMMAND("HELLO", HANDSHAKE, NULL),
	COMMAND("PSYNC", STARTS_STREAM, "Redis replication"),
	COMMAND("XINFO", CONTAINER, NULL),
	COMMAND("CLIENT", CONTAINER, NULL),
	COMMAND("CONFIG", CONTAINER, NULL),
	COMMAND("MEMORY", CONTAINER, NULL),
	COMMAND("MODULE", CONTAINER, NULL),
	COMMAND("OBJECT", CONTAINER, NULL),
	COMMAND("PUBSUB", CONTAINER, NULL),
	COMMAND("SCRIPT", CONTAINER, NULL),
	COMMAND("XGROUP", CONTAINER, NULL),
	COMMAND("CLUSTER", CONTAINER, NULL),
	COMMAND("COMMAND", CONTAINER, NULL),
	COMMAND("LATENCY", CONTAINER, NULL),
	COMMAND("MONITOR", STARTS_STREAM, "Redis MONITOR"),
	COMMAND("SLOWLOG", CONTAINER, NULL),
	COMMAND("FUNCTION", CONTAINER, NULL),
	COMMAND("REPLCONF", STARTS_STREAM, "Redis replication"),
	COMMAND("SENTINEL", CONTAINER, NULL),
	COMMAND("SUBSCRIBE", STARTS_STREAM, "Redis pub/sub"),
	COMMAND("PSUBSCRIBE", STARTS_STREAM, "Redis pub/sub"),
	COMMAND("SSUBSCRIBE", STARTS_STREAM, "Redis pub/sub"),
	COMMAND("UNSUBSCRIBE", STARTS_STREAM, "Redis pub/sub"),
	COMMAND("PUNSUBSCRIBE", STARTS_STREAM, "Redis pub/sub"),
	COMMAND("SUNSUBSCRIBE", STARTS_STREAM, "Redis pub/sub"),
	COMMAND("CLIENT REPLY", STARTS_STREAM, "Redis with CLIENT REPLY"),
};

/* Any line could be an inline command, so only these suggest that one is. */
static const char *const common_commands[] = {
	"AUTH", "CONFIG", "DBSIZE", "DEL",  "ECHO",   "EXISTS", "GET",
	"INCR", "INFO",	  "KEYS",   "PING", "SELECT", "SET",
};

static bool is_letter(uint8_t c)
{
	return (uint8_t)((c | 0x20) - 'a') < 26;
}

static bool ends_command(uint8_t c)
{
	return c == ' ' || c == '\r' || c == '\n';
}

static enum match recognise_inline(struct bytes start)
{
	size_t size = 0;

	while (size < size_of(start) && is_letter(start.pos[size]))
		size++;
	for (size_t i = 0; size && i < ARRAY_SIZE(common_commands); i++) {
		if (strncasecmp(common_commands[i], (const char *)start.pos, size))
			continue;
		if (size == size_of(start))
			return MATCH_MAYBE;
		if (common_commands[i][size] || !ends_command(start.pos[size]))
			continue;
		/* That is how HTTP starts. */
		if (start.pos[size] == ' ' && size + 1 == size_of(start))
			return MATCH_MAYBE;
		return start.pos[size] == ' ' && start.pos[size + 1] == '/' ? MATCH_NO : MATCH_YES;
	}
	return MATCH_NO;
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	/* 9 is for a number, and A for a letter. */
	const char *expected = "*9\r\n$9\r\nA";

	(void)conv;
	if (*start.pos != '*')
		return recognise_inline(start);
	for (const uint8_t *c = start.pos; c < start.end; c++) {
		bool is_digit = *c >= '0' && *c <= '9';

		if (*expected == 'A')
			return is_letter(*c) ? MATCH_YES : MATCH_NO;
		if (*expected == '9' ? is_digit : *c == (uint8_t)*expected)
			expected++;
		else if (!is_digit || *expected != '\r')
			return MATCH_NO;
	}
	return MATCH_MAYBE;
}

/* Appends @name in capitals, unless it is no command's name: it might then be a value. */
static bool append_name(struct conversation *conv, struct request *request, struct bytes name)
{
	size_t size = request->op_bytes;

	if (!size_of(name) || size_of(name) > MAX_NAME)
		return false;
	if (size)
		request->op[size++] = ' ';
	for (const uint8_t *c = name.pos; c < name.end; c++) {
		if (!is_letter(*c) && *c != '.' && *c != '_' && *c != '-')
			return false;
		request->op[size++] = (char)(is_letter(*c) ? *c & ~0x20 : *c);
	}
	request_keep_op(conv, request, size);
	return true;
}

static enum step on_name(struct conversation *conv, struct bytes name)
{
	struct request *request = side_of(conv)->current;
	const struct command *command = commands, *end = commands + ARRAY_SIZE(commands);

	state_of(conv)->name_is_next = false;
	if (!request || !append_name(conv, request, name))
		return STEP_OK;
	for (; command < end && command->size <= request->op_bytes; command++) {
		if (command->size != request->op_bytes || *command->name != *request->op ||
		    memcmp(command->name, request->op, command->size))
			continue;
		state_of(conv)->name_is_next = command->role == CONTAINER;
		if (command->role != CONTAINER && conv->is_confirmed)
			request_hide(conv, request);
		if (command->role == STARTS_STREAM && conv->is_confirmed)
			return unfollowed(conv, command->stream);
	}
	return STEP_OK;
}

static enum step on_inline(struct conversation *conv, struct bytes line)
{
	struct bytes name = next_word(&line);
	enum step step;

	/* The server passes over an empty line. */
	if (!size_of(name)) {
		request_end(conv, side_of(conv)->current, EXCHANGE_WITHDRAWN);
		return STEP_OK;
	}
	if (!is_letter(*name.pos))
		return STEP_LOST;
	step = on_name(conv, name);
	if (!step && state_of(conv)->name_is_next)
		step = on_name(conv, next_word(&line));
	request_sent(conv);
	return step;
}

static enum read read_any_header(struct conversation *conv, struct header *header)
{
	enum read read = read_line(conv, MAX_LINE, &header->line);

	header->type = read == READ_DONE && size_of(header->line) ? *header->line.pos : 0;
	header->has_length = header->type && parse_decimal(bytes_of(header->line.pos + 1,
								    size_of(header->line) - 1),
							   &header->length);
	return read;
}

/* Most lines are a type and a length. Where one of those is whole, it is read in one pass. */
static __always_inline enum read read_header(struct conversation *conv, struct header *header)
{
	const uint8_t *data = conv->piece.data;
	size_t size = data && !side_of(conv)->held_bytes ? min_u64(conv->piece.size, 16) : 0, i = 1;
	uint64_t length = 0;

	for (; i < size && data[i] >= '0' && data[i] <= '9'; i++)
		length = length * 10 + (data[i] - '0');
	if (i > 1 && i + 2 <= size && *data != '\n' && data[i] == '\r' && data[i + 1] == '\n') {
		*header = (struct header){ bytes_of(data, i), *data, true, length };
		reader_take(conv, i + 2);
		return READ_DONE;
	}
	return read_any_header(conv, header);
}

static enum step on_request_header(struct conversation *conv, const struct header *header)
{
	struct redis *redis = state_of(conv);
	struct side *side = side_of(conv);
	uint64_t *nr_due = &redis->nr_due[FROM_CLIENT];

	if (!*nr_due && header->type != '*')
		return on_inline(conv, header->line);
	if (!header->has_length)
		return STEP_LOST;
	if (!*nr_due) {
		redis->name_is_next = true;
		*nr_due = header->length;
		return *nr_due ? STEP_OK : STEP_LOST;
	}
	if (header->type != '$')
		return STEP_LOST;
	requests_confirm(conv);
	redis->name_is_next &= header->length <= MAX_NAME;
	side->stage = redis->name_is_next ? IN_NAME : IN_VALUE;
	side->left = header->length + 2;
	return STEP_OK;
}

static enum step read_argument(struct conversation *conv)
{
	struct side *side = side_of(conv);
	enum step step = STEP_OK;

	if (side->stage == IN_NAME) {
		struct bytes name;
		enum read read = read_bytes(conv, side->left, &name);

		if (read != READ_DONE)
			return step_of(read);
		name.end -= 2;
		step = *name.end == '\r' ? on_name(conv, name) : STEP_LOST;
	} else if (!reader_skip(conv)) {
		return STEP_OK;
	}
	side->stage = AT_LINE;
	if (!--state_of(conv)->nr_due[FROM_CLIENT])
		request_sent(conv);
	return step;
}

static enum step client_step(struct conversation *conv)
{
	const uint64_t *nr_due = &state_of(conv)->nr_due[FROM_CLIENT];
	struct side *side = side_of(conv);
	enum step step = STEP_OK;

	if (!*nr_due && !side->held_bytes && !request_open(conv))
		return STEP_LOST;
	do {
		struct header header;
		enum read read;

		if (side->stage != AT_LINE) {
			step = read_argument(conv);
			continue;
		}
		read = read_header(conv, &header);
		step = read == READ_DONE ? on_request_header(conv, &header) : step_of(read);
	} while (!step && *nr_due && conv->piece.size);
	return step;
}

/* By convention an error starts with its code, in capitals. What follows may quote a key. */
static void set_error(struct request *request, struct bytes line)
{
	struct bytes code;
	bool is_code;

	line.pos++;
	code = next_word(&line);
	is_code = size_of(code) && size_of(code) <= sizeof(request->status);
	for (const uint8_t *c = code.pos; c < code.end; c++)
		is_code &= *c >= 'A' && *c <= 'Z';
	if (is_code)
		request_set_status(request, code.pos, size_of(code));
	else
		request_name_status(request, "ERR");
}

static void set_status(struct conversation *conv, const struct header *header, bool is_nil)
{
	struct request *request = side_of(conv)->current;

	if (!request || size_of(request->exchange.status))
		return;
	requests_confirm(conv);
	if (header->type == '-')
		set_error(request, header->line);
	else if (header->type == '!')
		request_name_status(request, "ERR");
	else if (is_nil)
		request_name_status(request, "nil");
	else
		request_name_status(request, "OK");
}

/* An aggregate adds its elements to the values that are due, so nesting needs no stack. */
static enum step on_reply_header(struct conversation *conv, const struct header *header)
{
	uint64_t *nr_due = &state_of(conv)->nr_due[FROM_SERVER];
	bool is_nil =
		!header->has_length && (is_text(header->line, "$-1") ||
					is_text(header->line, "*-1") || is_text(header->line, "_"));
	struct side *side = side_of(conv);
	uint8_t type = header->type;

	switch (is_nil ? '+' : type) {
	case '+':
	case '-':
	case ':':
	case ',':
	case '#':
	case '(':
		--*nr_due;
		break;
	case '$':
	case '=':
	case '!':
		if (!header->has_length)
			return STEP_LOST;
		side->left = header->length + 2;
		side->stage = IN_VALUE;
		break;
	case '*':
	case '~':
	case '>':
	case '%':
	case '|':
		if (!header->has_length || header->length > UINT32_MAX)
			return STEP_LOST;
		*nr_due += type == '%' || type == '|' ? 2 * header->length : header->length;
		/* Attributes come before a value, and are none themselves. */
		*nr_due -= type != '|';
		break;
	default:
		return STEP_LOST;
	}
	set_status(conv, header, is_nil);
	return STEP_OK;
}

static enum step server_step(struct conversation *conv)
{
	uint64_t *nr_due = &state_of(conv)->nr_due[FROM_SERVER];
	struct side *side = side_of(conv);
	enum step step = STEP_OK;

	if (!*nr_due) {
		*nr_due = 1;
		/* A push answers nothing. */
		if (!conv->piece.data || *conv->piece.data != '>')
			request_answer(conv);
	}
	do {
		struct header header;
		enum read read;

		if (side->stage == AT_LINE) {
			read = read_header(conv, &header);
			step = read == READ_DONE ? on_reply_header(conv, &header) : step_of(read);
		} else if (reader_skip(conv)) {
			side->stage = AT_LINE;
			--*nr_due;
		}
	} while (!step && *nr_due && conv->piece.size);
	if (!step && !*nr_due)
		request_end(conv, side->current, EXCHANGE_ENDED);
	return step;
}

const struct protocol redis_protocol = {
	.name = "redis",
	.recognise = recognise,
	.step = { client_step, server_step },
};
