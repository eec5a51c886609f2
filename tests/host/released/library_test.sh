#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Programs that were written for a release, or built with it, work with today's libraries.
. tests/lib/test.sh

RELEASED=tests/released/0.1.0
LATEST=tests/released/0.2.0
# A program allocates these, or steps through an array of them, and passes no size.
FIXED_SIZE='error|trigger|count|field|probe_field|alloc_bucket|off_cpu|task'

released_symbols() {
	grep -o 'tracer_[a-z_]*' $RELEASED/user/libtracer.map
}

# build EXAMPLE [FILE...]: links it to a stand-in with the release's soname, symbols and versions.
build() {
	need_no_sanitizer
	released_symbols | sed 's/.*/void &(void) {}/' |
		cc -shared -fPIC -x c - -Wl,-soname,libtracer.so.1 \
			-Wl,--version-script=$RELEASED/user/libtracer.map -o "$TMP/libtracer.so"
	cc -I$RELEASED/include "$RELEASED/examples/$1.c" "${@:2}" -L"$TMP" -ltracer -pthread \
		-Wl,-z,now -Wl,-rpath,"$BUILD" -o "$TMP/$1"
}

# interface TREE NAMES HEADER...: a line for each size, offset, type and constant.
interface() {
	local flags=(-D_GNU_SOURCE -I"$1/include" -I"$1/user")
	printf '#include <%s.h>\n' stdio "${@:3}" >"$TMP/headers.h"
	{
		echo '#include "headers.h"'
		echo 'int main(void) {'
		clang "${flags[@]}" -fsyntax-only -Xclang -ast-dump=json "$TMP/headers.h" |
			jq -r --arg names "$2" -f tests/host/released/interface.jq
		cc "${flags[@]}" -E -dM "$TMP/headers.h" | awk '
			$2 ~ /^TRACER_(MAX|MIN|NO|UNKNOWN|EXPORT_MAX)/ {
				print "printf(\"value " $2 " %Lf\\n\", (long double)" $2 ");"
			}'
		echo '}'
	} >"$TMP/interface.c"
	cc "${flags[@]}" "$TMP/interface.c" -o "$TMP/interface"
	"$TMP/interface"
}

test_each_released_symbol_keeps_its_version() {
	local symbols name
	symbols=$(nm -D --defined-only "$BUILD/libtracer.so.1")$'\n'
	awk -F '[ \t;]+' '/^TRACER/ { version = $1 } /tracer_/ { print $2 "@" version }' \
		{$RELEASED,$LATEST}/user/libtracer.map >"$TMP/versioned"
	assert_contains "$(cat "$TMP/versioned")" tracer_cursor_add_target@TRACER_1.1
	while read -r name; do
		assert_contains "${symbols//@@/@}" " T $name"$'\n'
	done <"$TMP/versioned"
}

test_layouts_types_and_constants_stay_and_structs_only_grow() {
	local release
	need clang jq
	interface . ^tracer_ tracer/{consumer,counters,export,probes} >"$TMP/today"
	for release in $RELEASED $LATEST; do
		interface "$release" ^tracer_ tracer/{consumer,counters,export,probes} >"$TMP/released"
		assert_contains "$(cat "$TMP/released")" "offset struct tracer_field i64 "
		# With each member in its place, a struct of another size has grown at its end.
		awk -v fixed="^tracer_($FIXED_SIZE)\$" 'NR == FNR { today[$0]; next }
			!($0 in today) && ($1 != "size" || $2 ~ fixed)' "$TMP/today" "$TMP/released" \
			>"$TMP/changed"
		assert_eq "$(cat "$TMP/changed")" ""
	done
}

# A producer that misreads another's buffer may still get every event through, on its slow path.
test_the_structs_that_producers_share_keep_their_layout() {
	local shared='^(bin|bin_head|thread_buffer|tbuf_head|process|process_head|object|object_head'
	shared+='|recorder|track|tbuf_reader|anchor|tick_rate|region|known_site|site_table|record_file'
	shared+='|batch_header|chunk_header|file_position|tap|tap_buffer)$'
	need clang jq
	interface $RELEASED "$shared" probe/record | grep -E '^(size|offset|bytes) ' | sed -E '
		s/\bbin\b/thread_buffer/; s/bin_head/tbuf_head/; s/bins\b/tbufs/; s/lap_ticks/wrap_ticks/
		s/(struct|size) track\b/\1 tbuf_reader/; s/ track(s?) / reader\1 /
		s/doubted/last_measured/' >"$TMP/released"
	interface . "$shared" probe/recorder/{recorder,file} >"$TMP/today"
	assert_contains "$(cat "$TMP/released")" "offset struct thread_buffer busy 44"
	# An object is its own copy's to allocate, so it may grow.
	awk 'NR == FNR { today[$0]; next } !($0 in today) && !/^size object /' "$TMP/today" \
		"$TMP/released" >"$TMP/changed"
	assert_eq "$(cat "$TMP/changed")" ""
}

test_released_sources_compile_with_todays_headers() {
	local flags=(-D_GNU_SOURCE -Iinclude -Wall -Wextra -Wno-unused-parameter -Werror -fsyntax-only)
	need c++
	cc "${flags[@]}" $RELEASED/examples/*.c $RELEASED/tests/targets/macros.c \
		$LATEST/tests/targets/async.c
	c++ -std=c++17 "${flags[@]}" $RELEASED/tests/targets/cxx.cc
	c++ -std=c++20 "${flags[@]}" -I$LATEST/tests $LATEST/tests/host/build/awaits.cc
	cc -Iinclude -E -dM include/tracer/probe.h >"$TMP/today"
	sed -En 's/^#define (TRACER_[A-Z]\w*).*/\1/p' {$RELEASED,$LATEST}/include/tracer/probe.h |
		while read -r name; do
			grep -qw "^#define $name" "$TMP/today" || fail "$name is gone"
		done
}

test_a_released_program_reads_a_recording() {
	build read_file
	"$TMP/read_file" tests/fixtures/format-1.trace >"$TMP/spans"
	assert_contains "$(cat "$TMP/spans")" "request path=/index.html: 1660320 ns"
	assert_eq "$("$TMP/read_file" tests/fixtures/format-1-lock.trace | grep -c '^request id=')" 400
	assert_contains "$("$TMP/read_file" Makefile 2>&1 || true)" "not a tracer recording"
}

test_a_released_program_exports_what_its_released_producer_emits() {
	need jq
	build watch_self "$BUILD/$RELEASED/libtracer-probe.a"
	assert_eq "$("$TMP/watch_self" |
		jq -c '[.traceEvents[] | select(.name == "nap" and .dur >= 1000).args.round]')" \
		"[0,1,2,3,4,5,6,7,8,9]"
}

test_a_released_program_counts_its_own_work() {
	need_root
	build counters
	[[ $("$TMP/counters" page-faults) =~ ^page-faults:\ [1-9][0-9]*$ ]] || fail "nothing counted"
}

test_a_released_program_watches_another() {
	need_root
	build watch_process
	watch_target "$TMP/watch_process" macros-0.1.0
	assert_eq "$(grep -c '^request: .* waiting for a CPU' "$TMP/seen")" 1
}

# With that release's producer, and relinked with today's.
test_released_async_spans_are_traced() {
	local flags=(-O1 -w -D_GNU_SOURCE "-I$LATEST/include" "-I$LATEST/user" -pthread) program
	need_root
	need jq
	need_no_sanitizer
	cc "${flags[@]}" $LATEST/tests/targets/async.c $LATEST/user/probe/{,recorder/}*.c -o "$TMP/own"
	cc "${flags[@]}" $LATEST/tests/targets/async.c "$BUILD/libtracer-probe.a" -o "$TMP/relinked"
	for program in own relinked; do
		echo | "$TRACER" -e none --ndjson -- "$TMP/$program" overlap >"$TMP/events" 2>/dev/null
		assert_eq "$(jq -sc 'map(select(.name == "request" and .status == "complete") |
			[.fields.number, .fields.rows, .fields.status, .runs, .ready_ns > 0])' \
			"$TMP/events")" '[[2,20,202,2,true],[1,10,201,2,true],[0,0,200,2,true]]'
	done
}

run_tests
