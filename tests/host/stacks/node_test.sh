#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The stacks of tests/targets/server.js, in a copy of whichever node is on the PATH.
. tests/lib/test.sh
. tests/lib/stacks.sh

FLAGS=(--perf-basic-prof --interpreted-frames-native-stack)
REMEDY="start node with ${FLAGS[*]}"

# Sets $node, and $server to its arguments. V8 writes a log where it runs, and its map has nothing
# of the functions that it inlines.
set_up() {
	need_root
	need node
	need_no_sanitizer
	cp "$(command -v node)" tests/targets/server.js "$TMP"
	ldd "$TMP/node" | awk '/libnode/ { print $3 }' | xargs -r cp -t "$TMP"
	node=(env "LD_LIBRARY_PATH=$TMP${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" "$TMP/node" --no-turbo-inlining)
	server=("$TMP/server.js" "$(target libspans_node.so)")
	cd "$TMP"
	defer remove_map
}

remove_map() {
	rm -f "/tmp/perf-$(head -1 "$TMP/said").map"
}

check_names() {
	assert_mostly 300 '^sample\tspan' '\twhole\t.*<handle@server.js:\d+>.*<_start@:0>\t$'
	# Its builtins must not pass for having been called by its caller.
	assert_mostly 100 '^sample.*<Builtin.*(Map|String).*<handle@' '<planted@server.js:17>'
	assert_mostly 10 '^block.*<nap@' '\twhole\t.*<nap@server.js:\d+><naps@server.js:\d+>'
}

test_functions_are_named_and_followed_to_the_entry() {
	set_up
	record "${node[@]}" "${FLAGS[@]}" "${server[@]}" tail naps
	remove_map
	check_names
	assert_explained planted
	assert_contains "$(finding "${node[@]}" "${FLAGS[@]}" "${server[@]}" wait)" "ok: its perf map"
}

test_the_map_is_found_in_a_container_of_another_user() {
	set_up
	chmod -R a+rwX "$TMP"
	# shellcheck disable=SC2016 # for the inner shell
	record unshare --pid --mount --fork sh -c \
		'mount -t tmpfs none /tmp && mkdir -p "$PWD" && mount -c --bind . "$PWD" &&
		cd "$PWD" && exec setpriv --reuid 65534 "$@"' sh \
		"${node[@]}" "${FLAGS[@]}" "${server[@]}" naps
	assert_eq "$(head -1 "$TMP/said")" 1
	: >"$TMP/said"
	assert_mostly 10 '^block.*pthread_cond_timedwait.*<_start@' '<nap@server.js:\d+><naps@'
}

test_without_the_flags_frames_are_unknown_and_say_why() {
	set_up
	record "${node[@]}" "${server[@]}" tail
	assert_mostly 300 '^sample\tspan' "\twhole\t.*<\?@:0>.*\tJavaScript functions have no names; $REMEDY$"
	assert_contains "$("$TRACER" explain "$TMP/a.trace" | tr -s ' \n' ' ')" "$REMEDY"
	assert_eq "$(finding "${node[@]}" "${server[@]}" wait)" \
		"limited: JavaScript functions have no names; $REMEDY"
	assert_eq "$(finding "${node[@]}" --perf-basic-prof "${server[@]}" wait)" \
		"limited: JavaScript functions have no names until they are compiled; $REMEDY"
}

run_tests
