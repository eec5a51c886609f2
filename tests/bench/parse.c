// SPDX-License-Identifier: BSD-2-Clause
/* Prints the CPU time, in ns, that following one request of a protocol and its reply takes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "protocols/conversation.h"

// clang-format off
#define PIECE(text) { (const uint8_t *)(text), sizeof(text) - 1 }
// clang-format on

static const struct example {
	const char *protocol;
	struct piece request, reply;
} examples[] = {
	{ "redis", PIECE("*2\r\n$3\r\nGET\r\n$16\r\nkey:000000000123\r\n"),
	  PIECE("$3\r\nabc\r\n") },
	{ "http",
	  PIECE("GET /users/12 HTTP/1.1\r\nHost: localhost:8080\r\nUser-Agent: curl/7.88.1\r\n"
		"Accept: */*\r\n\r\n"),
	  PIECE("HTTP/1.1 200 OK\r\nServer: nginx/1.22.1\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\n"
		"Content-Type: text/plain\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nhi") },
	{ "postgresql", PIECE("Q\0\0\0\x2cselect id from orders where email = 'a'\0"),
	  PIECE("T\0\0\0\6\0\0D\0\0\0\6\0\0C\0\0\0\x0dSELECT 1\0Z\0\0\0\5I") },
};

static void on_begin(void *ctx, struct exchange *exchange)
{
}

static void on_end(void *ctx, struct exchange *exchange, enum exchange_end how)
{
	*(uint64_t *)ctx += how == EXCHANGE_ENDED && bytes_left(&exchange->status);
}

static int measure(const struct example *example, uint64_t count)
{
	static const struct conversation_ops ops = { .on_begin = on_begin, .on_end = on_end };
	struct conversation_settings settings = { .ops = &ops, .max_bytes = MIB };
	struct conversations *all = conversations_new(&settings);
	struct conversation *conv = all ? conversation_new(all, true) : NULL;
	uint64_t nr_ended = 0, start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	for (uint64_t i = 0; conv && i < count; i++) {
		conversation_feed(conv, FROM_CLIENT, &example->request, 1, &nr_ended);
		conversation_feed(conv, FROM_SERVER, &example->reply, 1, &nr_ended);
	}
	printf("%.1f\n", (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / (double)count);
	conversation_close(conv, &nr_ended);
	conversations_free(all);
	return nr_ended != count;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 3 && i < ARRAY_SIZE(examples); i++) {
		if (!strcmp(argv[1], examples[i].protocol))
			return measure(&examples[i], strtoull(argv[2], NULL, 10));
	}
	fprintf(stderr, "usage: parse redis|http|postgresql COUNT\n");
	return 2;
}
