// SPDX-License-Identifier: BSD-2-Clause
/*
 * MySQL and MariaDB. What the two ends agreed on is not known on a connection that was joined
 * midway, so it is always told from the packets themselves.
 */
#include <stdio.h>

#include "protocols/reader.h"
#include "protocols/requests.h"
#include "protocols/statements.h"

#define HEADER_BYTES 4
#define FULL_PACKET 0xffffff /* another one continues it */
#define LOGIN_BYTES 32
#define CLASSIC_EOF_BYTES 5
#define STATUS_BYTES 24 /* enough for the start of any packet that ends a result */
#define LAST_STATEMENT UINT32_MAX

#define CLIENT_COMPRESS 0x20
#define CLIENT_PROTOCOL_41 0x200
#define CLIENT_SSL 0x800
#define CLIENT_ZSTD (1U << 26)
#define SERVER_MORE_RESULTS 0x08
#define SERVER_CURSOR_EXISTS 0x40

#define PACKET_OK 0x00
#define PACKET_LOCAL_INFILE 0xfb
#define PACKET_EOF 0xfe
#define PACKET_ERROR 0xff
#define PROGRESS_REPORT 0xffff

enum command {
	COM_QUIT = 0x01,
	COM_INIT_DB = 0x02,
	COM_QUERY = 0x03,
	COM_FIELD_LIST = 0x04,
	COM_REFRESH = 0x07,
	COM_SHUTDOWN = 0x08,
	COM_STATISTICS = 0x09,
	COM_PROCESS_INFO = 0x0a,
	COM_PROCESS_KILL = 0x0c,
	COM_DEBUG = 0x0d,
	COM_PING = 0x0e,
	COM_CHANGE_USER = 0x11, /* stands for the first login too */
	COM_BINLOG_DUMP = 0x12,
	COM_REGISTER_SLAVE = 0x15,
	COM_STMT_PREPARE = 0x16,
	COM_STMT_EXECUTE = 0x17,
	COM_STMT_SEND_LONG_DATA = 0x18,
	COM_STMT_CLOSE = 0x19,
	COM_STMT_RESET = 0x1a,
	COM_SET_OPTION = 0x1b,
	COM_STMT_FETCH = 0x1c,
	COM_BINLOG_DUMP_GTID = 0x1e,
	COM_RESET_CONNECTION = 0x1f,
	COM_STMT_BULK_EXECUTE = 0xfa,
};

/* The commands that have a reply, and no statement to be named after. */
static const char *const command_names[] = {
	[COM_INIT_DB] = "use",
	[COM_FIELD_LIST] = "field list",
	[COM_REFRESH] = "refresh",
	[COM_SHUTDOWN] = "shutdown",
	[COM_STATISTICS] = "statistics",
	[COM_PROCESS_INFO] = "process info",
	[COM_PROCESS_KILL] = "kill",
	[COM_DEBUG] = "debug",
	[COM_PING] = "ping",
	[COM_STMT_RESET] = "reset statement",
	[COM_SET_OPTION] = "set option",
	[COM_STMT_FETCH] = "fetch",
	[COM_RESET_CONNECTION] = "reset connection",
};

enum phase {
	AT_RESULT,
	IN_COLUMNS, /* and in the rows too, if no EOF comes between them */
	IN_ROWS,
	IN_DEFINITIONS, /* of a prepared statement's parameters and columns */
};

struct mysql {
	struct packet {
		uint32_t size;
		uint8_t sequence;
		bool continues;
	} packets[2];
	enum phase phase;
	uint32_t nr_definitions;
	bool ends_reply; /* the server's current packet */
	bool has_classic_eof, may_owe_eof;
	bool is_sending_file;
	bool starts_tls, is_compressed;
};

DEFINE_PARSER_STATE(struct mysql)

static bool is_login(const uint8_t *body)
{
	/* MariaDB has a use for the last four bytes of the filler. */
	static const uint8_t filler[19];

	return (little_endian(body, 4) & CLIENT_PROTOCOL_41) &&
	       !memcmp(body + 9, filler, sizeof(filler));
}

/* MySQL 8 puts the numbers of attributes and of their sets, which is 1, before the text. */
static bool skip_attributes(struct bytes *text)
{
	if (size_of(*text) < 2 || text->pos[1] != 1)
		return true;
	text->pos += 2;
	return !text->pos[-2];
}

static enum match recognise(const struct conversation *conv, struct bytes start)
{
	const uint8_t *header = start.pos;
	struct bytes body = start;
	uint32_t size;

	if (size_of(start) <= HEADER_BYTES)
		return MATCH_MAYBE;
	size = little_endian(header, 3);
	body.pos += HEADER_BYTES;
	if (header[3] == 1 && size >= LOGIN_BYTES && size < 64 * KIB && !conv->is_confirmed) {
		if (size_of(body) < LOGIN_BYTES)
			return MATCH_MAYBE;
		return is_login(body.pos) ? MATCH_YES : MATCH_NO;
	}
	if (header[3] || !size)
		return MATCH_NO;
	if (conv->is_confirmed)
		return *body.pos && (*body.pos <= COM_RESET_CONNECTION ||
				     *body.pos == COM_STMT_BULK_EXECUTE)
			       ? MATCH_YES
			       : MATCH_NO;
	switch (*body.pos++) {
	case COM_QUERY:
	case COM_STMT_PREPARE:
		skip_attributes(&body);
		return match_sql(body, size_of(start) >= HEADER_BYTES + size);
	case COM_STMT_EXECUTE:
		/* The statement, flags, and a count that is always 1. */
		if (size_of(body) < 9)
			return size < 10 ? MATCH_NO : MATCH_MAYBE;
		return body.pos[4] < 16 && little_endian(body.pos + 5, 4) == 1 ? MATCH_YES
									       : MATCH_NO;
	case COM_PING:
		return size == 1 ? MATCH_YES : MATCH_NO;
	default:
		return MATCH_NO;
	}
}

static void take_header(struct conversation *conv, const uint8_t *header)
{
	struct packet *packet = &state_of(conv)->packets[conv->sender];

	packet->continues = packet->size == FULL_PACKET;
	packet->size = little_endian(header, 3);
	packet->sequence = header[3];
}

static enum step on_client_start(struct conversation *conv, uint8_t first)
{
	const struct mysql *mysql = state_of(conv);

	(void)first;
	if (mysql->is_sending_file)
		side_of(conv)->current = request_oldest(conv);
	else if (mysql->packets[FROM_CLIENT].size != FULL_PACKET && !request_open(conv))
		return STEP_LOST;
	return STEP_OK;
}

static enum step on_client_header(struct conversation *conv, const uint8_t *header)
{
	const struct mysql *mysql = state_of(conv);
	const struct packet *packet = &mysql->packets[FROM_CLIENT];
	const struct request *oldest = request_oldest(conv);
	bool is_data;

	take_header(conv, header);
	is_data = packet->continues || mysql->is_sending_file;
	/* Only a login, and the rest of one, does not start a sequence. */
	if (!is_data && packet->sequence && conv->is_confirmed) {
		if (!oldest || oldest->kind != COM_CHANGE_USER)
			return STEP_LOST;
		request_end(conv, side_of(conv)->current, EXCHANGE_WITHDRAWN);
	}
	frame_expect(conv, packet->size, is_data ? 0 : STATEMENT_TEXT_BYTES);
	return STEP_OK;
}

static enum step on_login(struct conversation *conv, struct request *request, struct bytes body)
{
	struct mysql *mysql = state_of(conv);
	uint32_t capabilities;

	if (size_of(body) < LOGIN_BYTES)
		return STEP_LOST;
	capabilities = little_endian(body.pos, 4);
	mysql->starts_tls = (capabilities & CLIENT_SSL) && size_of(body) == LOGIN_BYTES;
	mysql->is_compressed = capabilities & (CLIENT_COMPRESS | CLIENT_ZSTD);
	request->kind = COM_CHANGE_USER;
	request_hide(conv, request);
	requests_confirm(conv);
	return STEP_OK;
}

static uint64_t statement_id(struct bytes body)
{
	return size_of(body) < 4 ? UINT64_MAX : little_endian(body.pos, 4);
}

static void on_statement(struct conversation *conv, struct request *request, struct bytes text)
{
	requests_confirm(conv);
	text.bad |= side_of(conv)->left > 0;
	if (request->kind == COM_STMT_PREPARE) {
		/* MariaDB can be told to execute it before its id has come back. */
		statement_name_prepare(conv, request, text, SQL_MYSQL);
		statement_remember(conv, LAST_STATEMENT, request);
	} else if (skip_attributes(&text)) {
		statement_name(conv, request, text, SQL_MYSQL);
	} else {
		request_name(conv, request, "query");
	}
}

static enum step on_command(struct conversation *conv, struct request *request, struct bytes body)
{
	request->kind = *body.pos++;
	switch (request->kind) {
	case COM_QUERY:
	case COM_STMT_PREPARE:
		on_statement(conv, request, body);
		break;
	case COM_STMT_EXECUTE:
	case COM_STMT_BULK_EXECUTE:
		statement_name_execute(conv, request, statement_id(body));
		break;
	case COM_STMT_CLOSE:
		statement_forget(conv, statement_id(body));
		/* fallthrough */
	case COM_STMT_SEND_LONG_DATA:
	case COM_QUIT:
		request_end(conv, request, EXCHANGE_WITHDRAWN);
		break;
	case COM_CHANGE_USER:
		request_hide(conv, request);
		break;
	case COM_REGISTER_SLAVE:
	case COM_BINLOG_DUMP:
	case COM_BINLOG_DUMP_GTID:
		request_hide(conv, request);
		return unfollowed(conv, "MySQL replication");
	default:
		if (request->kind >= ARRAY_SIZE(command_names) || !command_names[request->kind])
			return STEP_LOST;
		request_name(conv, request, command_names[request->kind]);
	}
	return STEP_OK;
}

static enum step on_client_body(struct conversation *conv, struct bytes body)
{
	const struct mysql *mysql = state_of(conv);
	struct request *request = side_of(conv)->current;

	if (!request || mysql->packets[FROM_CLIENT].continues || mysql->is_sending_file)
		return STEP_OK;
	if (mysql->packets[FROM_CLIENT].sequence)
		return on_login(conv, request, body);
	return size_of(body) ? on_command(conv, request, body) : STEP_LOST;
}

static enum step on_client_end(struct conversation *conv)
{
	struct mysql *mysql = state_of(conv);
	uint32_t size = mysql->packets[FROM_CLIENT].size;

	if (size == FULL_PACKET)
		return STEP_OK;
	/* An empty packet ends a file. */
	mysql->is_sending_file &= size || mysql->packets[FROM_CLIENT].continues;
	request_sent(conv);
	return mysql->starts_tls ? STEP_HAND_OVER : STEP_OK;
}

static enum step on_server_header(struct conversation *conv, const uint8_t *header)
{
	struct mysql *mysql = state_of(conv);
	const struct packet *packet = &mysql->packets[FROM_SERVER];
	uint8_t expected = packet->sequence + 1;
	const struct request *request;

	take_header(conv, header);
	/* The EOF after a prepared statement's definitions, before it was known that one comes. */
	if (mysql->phase == AT_RESULT && packet->size == CLASSIC_EOF_BYTES &&
	    packet->sequence == expected && mysql->may_owe_eof) {
		mysql->has_classic_eof = true;
		request = NULL;
	} else {
		request = request_answer(conv);
	}
	mysql->may_owe_eof = false;
	if (mysql->phase != AT_RESULT ? packet->sequence != expected
				      : !conv->is_confirmed && packet->sequence != 1)
		return STEP_LOST;
	requests_confirm(conv);
	frame_expect(conv, packet->size, request && !packet->continues ? STATUS_BYTES : 0);
	return STEP_OK;
}

static size_t integer_bytes(uint8_t first)
{
	return first < 0xfc ? 1 : first == 0xfc ? 3 : first == 0xfd ? 4 : 9;
}

/* Of an OK or an EOF. */
static uint16_t status_flags(const struct mysql *mysql, struct bytes body)
{
	size_t at = 1;

	if (mysql->packets[FROM_SERVER].size == CLASSIC_EOF_BYTES) {
		at += 2;
	} else {
		for (int i = 0; i < 2 && at < size_of(body); i++)
			at += integer_bytes(body.pos[at]);
	}
	return at + 2 <= size_of(body) ? (uint16_t)little_endian(body.pos + at, 2) : 0;
}

static void end_result(struct mysql *mysql, struct bytes body)
{
	mysql->phase = AT_RESULT;
	mysql->ends_reply = !(status_flags(mysql, body) & SERVER_MORE_RESULTS);
}

static void on_error(struct mysql *mysql, struct request *request, struct bytes body)
{
	uint32_t code = size_of(body) >= 3 ? little_endian(body.pos + 1, 2) : 0;
	char text[16];

	if (code == PROGRESS_REPORT)
		return;
	snprintf(text, sizeof(text), "%u", code);
	request_set_status(request, text, strlen(text));
	mysql->ends_reply = true;
}

static enum step on_prepared(struct conversation *conv, struct request *request, struct bytes body)
{
	struct mysql *mysql = state_of(conv);
	uint32_t nr_columns, nr_parameters;

	if (size_of(body) < 9 || *body.pos != PACKET_OK)
		return STEP_LOST;
	statement_remember(conv, little_endian(body.pos + 1, 4), request);
	nr_columns = little_endian(body.pos + 5, 2);
	nr_parameters = little_endian(body.pos + 7, 2);
	mysql->nr_definitions = nr_columns + nr_parameters;
	mysql->phase = IN_DEFINITIONS;
	mysql->ends_reply = !mysql->nr_definitions;
	return STEP_OK;
}

static void on_definition(struct mysql *mysql, bool is_eof)
{
	mysql->has_classic_eof |= is_eof;
	mysql->nr_definitions -= !is_eof && mysql->nr_definitions;
	mysql->ends_reply = !mysql->nr_definitions && (is_eof || !mysql->has_classic_eof);
	mysql->may_owe_eof = mysql->ends_reply && !is_eof;
}

/* An EOF of the newer kind is longer, and comes only at the end. */
static void on_eof(struct mysql *mysql, struct bytes body)
{
	bool is_classic = mysql->packets[FROM_SERVER].size == CLASSIC_EOF_BYTES;

	mysql->has_classic_eof = is_classic;
	if (is_classic && mysql->phase == IN_COLUMNS &&
	    !(status_flags(mysql, body) & SERVER_CURSOR_EXISTS))
		mysql->phase = IN_ROWS;
	else
		end_result(mysql, body);
}

static enum step on_result(struct conversation *conv, struct request *request, struct bytes body)
{
	struct mysql *mysql = state_of(conv);
	uint8_t first = *body.pos;

	if (request->kind == COM_STMT_PREPARE)
		return on_prepared(conv, request, body);
	if (request->kind == COM_CHANGE_USER)
		mysql->ends_reply = first == PACKET_OK;
	else if (request->kind == COM_STATISTICS)
		mysql->ends_reply = true;
	else if (first != PACKET_EOF &&
		 (request->kind == COM_STMT_FETCH || request->kind == COM_FIELD_LIST))
		mysql->phase = IN_ROWS;
	else if (first == PACKET_OK || first == PACKET_EOF)
		end_result(mysql, body);
	else if (first == PACKET_LOCAL_INFILE)
		mysql->is_sending_file = true;
	else
		mysql->phase = IN_COLUMNS;
	return STEP_OK;
}

static enum step on_server_body(struct conversation *conv, struct bytes body)
{
	struct mysql *mysql = state_of(conv);
	const struct packet *packet = &mysql->packets[FROM_SERVER];
	struct request *request = side_of(conv)->current;
	bool is_eof;

	if (!request || packet->continues)
		return STEP_OK;
	if (!size_of(body))
		return STEP_LOST;
	/* A row starts so only if its first value fills a packet. */
	is_eof = *body.pos == PACKET_EOF && packet->size < FULL_PACKET;
	if (body.bad && (is_eof || *body.pos == PACKET_ERROR || mysql->phase == AT_RESULT))
		return STEP_LOST;
	if (*body.pos == PACKET_ERROR)
		on_error(mysql, request, body);
	else if (mysql->phase == AT_RESULT)
		return on_result(conv, request, body);
	else if (mysql->phase == IN_DEFINITIONS)
		on_definition(mysql, is_eof);
	else if (is_eof)
		on_eof(mysql, body);
	return STEP_OK;
}

static enum step on_server_end(struct conversation *conv)
{
	struct mysql *mysql = state_of(conv);
	struct request *request = side_of(conv)->current;

	if (!mysql->ends_reply)
		return STEP_OK;
	mysql->ends_reply = mysql->is_sending_file = false;
	mysql->phase = AT_RESULT;
	if (request && !size_of(request->exchange.status))
		request_name_status(request, "OK");
	request_end(conv, request, EXCHANGE_ENDED);
	return mysql->is_compressed ? STEP_HAND_OVER : STEP_OK;
}

static enum step step(struct conversation *conv)
{
	static const struct framing framings[] = {
		{ HEADER_BYTES, on_client_start, on_client_header, on_client_body, on_client_end },
		{ HEADER_BYTES, NULL, on_server_header, on_server_body, on_server_end },
	};

	return read_frame(conv, &framings[conv->sender]);
}

const struct protocol mysql_protocol = {
	.name = "mysql",
	.recognise = recognise,
	.step = { step, step },
};
