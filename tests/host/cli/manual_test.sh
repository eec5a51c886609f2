#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The code in the manual's pages compiles as it stands, and the links between the pages hold.
. tests/lib/test.sh

# snippets PAGE LANGUAGE
snippets() {
	awk -v start='```'"$2" '/^```/ { inside = $0 == start; next } inside' "$1"
}

# spans PROGRAM: runs it, and prints the names of its spans and flows with their counts.
spans() {
	TRACER_OUTPUT=$TMP/a.trace "$1"
	"$TRACER" report --json "$TMP/a.trace" |
		jq -r '[.spans[], .flows[] | "\(.name) \(.count)"] | sort | join(", ")'
}

test_the_c_of_instrumenting_makes_its_spans() {
	need_no_sanitizer
	cat >"$TMP/app.c" <<-END
		#include <stddef.h>
		struct request { const char *path; };
		static void parse(struct request *request) { (void)request; }
		static size_t run_query(struct request *request) { return !!request; }
		$(snippets docs/instrumenting.md c)
		int main(void) { handle(&(struct request){ "/" }); }
	END
	cc -std=c11 -Wall -Wextra -Werror -Iinclude "$TMP/app.c" "$BUILD/libtracer-probe.a" -o "$TMP/app"
	assert_eq "$(spans "$TMP/app")" "parse 1, request 1"
}

test_the_cxx_of_instrumenting_makes_its_spans_and_flows() {
	need g++
	need_no_sanitizer
	cat >"$TMP/app.cc" <<-END
		#include <tracer/probe.h>
		$(snippets docs/instrumenting.md cpp)
		int main() { work(submit()); download([] { static int calls; return ++calls < 3; }); }
	END
	g++ -std=c++17 -Wall -Wextra -Werror -Iinclude "$TMP/app.cc" "$BUILD/libtracer-probe.a" \
		-o "$TMP/app"
	assert_eq "$(spans "$TMP/app")" "download 2, download 3, job 1, queued 1"
}

test_the_c_and_the_cxx_of_async_spans_make_theirs() {
	need g++
	need_no_sanitizer
	cat >"$TMP/app.cc" <<-END
		#include <coroutine>
		#include <tracer/probe.h>
		struct request { const char *path; uint64_t span; };
		static void enqueue(request *) {}
		static bool step(request *) { return true; }
		struct task { struct promise_type {
			task get_return_object() { return {}; }
			std::suspend_never initial_suspend() { return {}; }
			std::suspend_never final_suspend() noexcept { return {}; }
			void return_void() {}
			void unhandled_exception() {}
		}; };
		struct io : std::suspend_never { int await_resume() { return 1; } };
		struct connection { int number; io read() { return {}; } io write() { return {}; } };
		$(snippets docs/async.md c)
		$(snippets docs/async.md cpp)
		int main() {
			request r{ "/", 0 }; connection c{};
			accept_request(&r); wake(&r); resume(&r); serve(c);
		}
	END
	g++ -std=c++20 -Wall -Wextra -Werror -Iinclude "$TMP/app.cc" "$BUILD/libtracer-probe.a" \
		-o "$TMP/app"
	assert_eq "$(spans "$TMP/app")" "request 2"
}

test_the_c_of_the_libraries_adds_up_a_recording() {
	need_no_sanitizer
	cat >"$TMP/sum.c" <<-END
		#include <err.h>
		#include <stdio.h>
		#include <tracer/consumer.h>
		#include <tracer/counters.h>
		$(snippets docs/libraries.md c)
		int main(int argc, char **argv) { printf("%lu\n", time_in_spans(argv[argc - 1])); }
	END
	cc -Wall -Wextra -Werror -Iinclude "$TMP/sum.c" -L"$BUILD" -Wl,-rpath,"$BUILD" -ltracer \
		-o "$TMP/sum"
	echo | TRACER_OUTPUT=$TMP/a.trace "$(target spans)" 2 100 >/dev/null
	assert_eq "$("$TMP/sum" "$TMP/a.trace")" \
		"$("$TRACER" report --json "$TMP/a.trace" | jq '[.spans[].wall_ns.total] | add')"
	assert_contains "$("$TMP/sum" "$TMP/absent" 2>&1 || true)" "cannot open"
}

anchors() {
	sed -n 's/^#\+ //p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

test_links_lead_somewhere() {
	local page link file count=0
	for page in README.md docs/*.md; do
		while read -r link; do
			file=$(dirname "$page")/${link%%#*}
			[[ $link != '#'* ]] || file=$page
			[ -e "$file" ] || fail "$page links to $link, which does not exist"
			[[ $link != *'#'* ]] || anchors "$file" | grep -xF -- "${link#*#}" >/dev/null ||
				fail "$page links to $link, which is no heading"
			((++count))
		done < <(grep -o '\]([^):]*)' "$page" | tr -d '])(')
	done
	((count > 0))
}

run_tests
