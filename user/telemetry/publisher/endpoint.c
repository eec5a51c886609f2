// SPDX-License-Identifier: BSD-2-Clause
/* Setting libcurl up, and reading the collector's answers as the OTLP specification has them. */
#include "telemetry/publisher/endpoint.h"

#include <curl/curl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/library.h"
#include "base/text.h"
#include "export/otlp/attributes.h"

#define PROTOBUF_TYPE "application/x-protobuf"
#define DEFAULT_TIMEOUT_MS 10000
#define MAX_ANSWER_BYTES (64 * KIB)

/* ExportTraceServiceResponse, and google.rpc.Status. */
enum {
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_REJECTED_SPANS = 1,
	PARTIAL_MESSAGE = 2,
	STATUS_MESSAGE = 2,
};

/* clang-format off */
#define CURL_FUNCTIONS(F) \
	F(curl_easy_init) F(curl_easy_cleanup) F(curl_easy_setopt) F(curl_easy_perform) \
	F(curl_easy_getinfo) F(curl_easy_strerror) F(curl_slist_append) F(curl_slist_free_all) \
	F(curl_url) F(curl_url_cleanup) F(curl_url_get) F(curl_url_set) F(curl_free)
/* clang-format on */

/* These are macros too, which call the functions by name. */
#undef curl_easy_setopt
#undef curl_easy_getinfo

struct endpoint {
	struct {
		CURL_FUNCTIONS(LIBRARY_POINTER)
	} lib;
	CURL *curl;
	CURLU *url;
	struct curl_slist *headers;
	struct buffer answer;
	char error[CURL_ERROR_SIZE];
};

#define set_option(endpoint, option, value) \
	(endpoint)->lib.curl_easy_setopt((endpoint)->curl, option, value)
#define get_info(endpoint, info, value) \
	(endpoint)->lib.curl_easy_getinfo((endpoint)->curl, info, value)

/* The URL is not shown, since it may hold a password. */
static int set_url(struct endpoint *endpoint, const char *text, struct tracer_error *error)
{
	bool is_http = !strncasecmp(text, "http://", 7) || !strncasecmp(text, "https://", 8);
	char *path = NULL;
	int err = 0;

	if (!is_http || endpoint->lib.curl_url_set(endpoint->url, CURLUPART_URL, text, 0)) {
		error_usage(error, "--otlp needs a valid URL that starts with http:// or https://");
		error_remedy(error, "give the collector's OTLP/HTTP port, as in http://HOST:4318");
		return -EINVAL;
	}
	if (endpoint->lib.curl_url_get(endpoint->url, CURLUPART_PATH, &path, 0) ||
	    (!strcmp(path, "/") &&
	     endpoint->lib.curl_url_set(endpoint->url, CURLUPART_PATH, "/v1/traces", 0)))
		err = error_no_memory(error);
	endpoint->lib.curl_free(path);
	return err;
}

static int add_header(struct endpoint *endpoint, const char *name, const char *value,
		      struct tracer_error *error)
{
	struct curl_slist *headers = NULL;
	struct buffer line = { 0 };

	if (strpbrk(name, ":\r\n") || strpbrk(value, "\r\n"))
		return error_usage(error,
				   "OTEL_EXPORTER_OTLP_HEADERS has a header that is not valid");
	if (!buffer_printf(&line, "%s: %s", name, value))
		headers = endpoint->lib.curl_slist_append(endpoint->headers, (char *)line.data);
	buffer_release(&line);
	if (!headers)
		return error_no_memory(error);
	endpoint->headers = headers;
	return 0;
}

static int set_headers(struct endpoint *endpoint, struct tracer_error *error)
{
	struct otel_list given = { 0 };
	int err = otel_list_from_environment(&given, "OTEL_EXPORTER_OTLP_HEADERS", error)
			  ?: add_header(endpoint, "Content-Type", PROTOBUF_TYPE, error);

	for (size_t i = 0; !err && i < given.size; i++)
		err = add_header(endpoint, given.items[i].name, given.items[i].data, error);
	otel_list_release(&given);
	return err;
}

static int get_timeout(long *timeout_ms, struct tracer_error *error)
{
	const char *text = getenv("OTEL_EXPORTER_OTLP_TIMEOUT");
	char *end;

	*timeout_ms = DEFAULT_TIMEOUT_MS;
	if (!text || !*text)
		return 0;
	*timeout_ms = strtol(text, &end, 10);
	if (!*end && *timeout_ms >= 0 && *timeout_ms <= INT32_MAX)
		return 0;
	return error_usage(
		error, "OTEL_EXPORTER_OTLP_TIMEOUT is \"%s\", not a number of milliseconds", text);
}

static size_t on_answer(const char *data, size_t one, size_t size, void *ctx)
{
	struct buffer *answer = ctx;

	(void)one;
	buffer_append(answer, data, min_u64(size, MAX_ANSWER_BYTES - answer->size));
	return size;
}

static int set_up(struct endpoint *endpoint, const char *url, struct tracer_error *error)
{
	long timeout_ms;
	int err;

	endpoint->curl = endpoint->lib.curl_easy_init();
	endpoint->url = endpoint->lib.curl_url();
	if (!endpoint->curl || !endpoint->url)
		return error_no_memory(error);
	err = get_timeout(&timeout_ms, error) ?: set_url(endpoint, url, error)
						   ?: set_headers(endpoint, error);
	if (err)
		return err;
	if (set_option(endpoint, CURLOPT_CURLU, endpoint->url) ||
	    set_option(endpoint, CURLOPT_HTTPHEADER, endpoint->headers) ||
	    set_option(endpoint, CURLOPT_USERAGENT, "tracer/" TRACER_VERSION) ||
	    set_option(endpoint, CURLOPT_TIMEOUT_MS, timeout_ms) ||
	    set_option(endpoint, CURLOPT_NOSIGNAL, 1L) ||
	    set_option(endpoint, CURLOPT_ERRORBUFFER, endpoint->error) ||
	    set_option(endpoint, CURLOPT_WRITEFUNCTION, on_answer) ||
	    set_option(endpoint, CURLOPT_WRITEDATA, &endpoint->answer))
		return error_set(error, EINVAL, "libcurl refuses the settings for --otlp");
	return 0;
}

struct endpoint *endpoint_new(const char *url, struct tracer_error *error)
{
	static const char *const names[] = { CURL_FUNCTIONS(LIBRARY_NAME) NULL };
	const struct library library = { "libcurl.so.4", "--otlp", "libcurl4, or libcurl", names };
	struct endpoint *endpoint = calloc(1, sizeof(*endpoint));

	if (!endpoint) {
		error_no_memory(error);
		return NULL;
	}
	if (library_load(&library, &endpoint->lib, error)) {
		free(endpoint);
		return NULL;
	}
	if (!set_up(endpoint, url, error))
		return endpoint;
	endpoint_free(endpoint);
	return NULL;
}

void endpoint_free(struct endpoint *endpoint)
{
	endpoint->lib.curl_easy_cleanup(endpoint->curl);
	endpoint->lib.curl_url_cleanup(endpoint->url);
	endpoint->lib.curl_slist_free_all(endpoint->headers);
	buffer_release(&endpoint->answer);
	free(endpoint);
}

/* The bytes of a message's field, which are a varint or its contents. Empty if it has none. */
static struct bytes proto_field(struct bytes in, uint32_t field, enum proto_wire wire)
{
	while (bytes_left(&in) && !in.bad) {
		uint64_t tag = varint_get(&in);
		struct bytes value = in;

		if ((tag & 7) == PROTO_COUNTED)
			value = blob_get(&in);
		else if ((tag & 7) == PROTO_VARINT)
			varint_get(&in);
		else
			bytes_take(&in, (tag & 7) == PROTO_FIXED64 ? 8 : 4);
		if (tag == (field << 3 | wire))
			return value;
	}
	return bytes_of("", 0);
}

static void describe(struct post_result *result, const char *what, struct bytes message)
{
	snprintf(result->problem, sizeof(result->problem), "%s%s%.*s", what,
		 bytes_left(&message) ? ": " : "", (int)min_u64(bytes_left(&message), 300),
		 (const char *)message.pos);
}

static void read_success(struct post_result *result, struct bytes answer)
{
	struct bytes partial = proto_field(answer, RESPONSE_PARTIAL_SUCCESS, PROTO_COUNTED);
	struct bytes count = proto_field(partial, PARTIAL_REJECTED_SPANS, PROTO_VARINT);
	struct bytes message = proto_field(partial, PARTIAL_MESSAGE, PROTO_COUNTED);

	result->nr_rejected = varint_get(&count);
	if (result->nr_rejected || bytes_left(&message))
		describe(result, result->nr_rejected ? "partial success" : "a warning", message);
}

static void read_answer(struct endpoint *endpoint, struct post_result *result)
{
	struct bytes answer = bytes_of(endpoint->answer.data, endpoint->answer.size);
	curl_off_t retry_after = 0;
	const char *type = NULL;
	long status = 0;
	char what[32];

	get_info(endpoint, CURLINFO_RESPONSE_CODE, &status);
	get_info(endpoint, CURLINFO_RETRY_AFTER, &retry_after);
	get_info(endpoint, CURLINFO_CONTENT_TYPE, &type);
	/* A proxy answers in its own way. */
	if (!type || !strcasestr(type, PROTOBUF_TYPE))
		answer.end = answer.pos;
	if (status / 100 == 2) {
		read_success(result, answer);
		return;
	}
	result->outcome =
		status == 429 || (status >= 502 && status <= 504) ? POST_TRY_AGAIN : POST_REJECTED;
	result->retry_after_ns = retry_after > 0 ? min_u64(retry_after, UINT32_MAX) * NS_PER_S : 0;
	snprintf(what, sizeof(what), "HTTP status %ld", status);
	describe(result, what, proto_field(answer, STATUS_MESSAGE, PROTO_COUNTED));
}

struct post_result endpoint_post(struct endpoint *endpoint, const struct buffer *body)
{
	struct post_result result = { .outcome = POST_ACCEPTED };
	CURLcode code;

	endpoint->answer.size = 0;
	set_option(endpoint, CURLOPT_POSTFIELDSIZE, (long)body->size);
	set_option(endpoint, CURLOPT_POSTFIELDS, body->data);
	code = endpoint->lib.curl_easy_perform(endpoint->curl);
	if (!code) {
		read_answer(endpoint, &result);
		return result;
	}
	result.outcome = POST_TRY_AGAIN;
	snprintf(result.problem, sizeof(result.problem), "%s",
		 endpoint->error[0] ? endpoint->error : endpoint->lib.curl_easy_strerror(code));
	return result;
}
