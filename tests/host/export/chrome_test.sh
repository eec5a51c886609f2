#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Chrome JSON exports, loaded in DevTools' performance panel. SCREENSHOT=FILE keeps a picture.
. tests/host/export/lib.sh

viewer='devtools://devtools/bundled/devtools_app.html?panel=timeline'

# Starts Chromium with its DevTools protocol on two pipes, and opens the viewer.
start_viewer() {
	local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
		--disable-background-networking --disable-component-update --window-size='1600,900'
		--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir="$TMP/profile")
	local page
	need chromium jq
	[ "$(id -u)" != 0 ] || flags+=(--no-sandbox)
	mkfifo "$TMP/requests" "$TMP/replies"
	HOME=$TMP TMPDIR=$TMP chromium "${flags[@]}" --remote-debugging-pipe \
		3<"$TMP/requests" 4>"$TMP/replies" >"$TMP/chromium.log" 2>&1 &
	browser=$!
	exec {requests}>"$TMP/requests" {replies}<"$TMP/replies"
	defer stop_viewer
	session=
	page=$(call Target.createTarget "{\"url\": \"$viewer\"}" | jq '{targetId, flatten: true}')
	session=$(call Target.attachToTarget "$page" | jq -r .sessionId)
	wait_until viewer_loaded
}

# It exits when its input ends.
stop_viewer() {
	exec {requests}>&-
	wait "$browser"
}

# call METHOD PARAMETERS: prints the result.
call() {
	local reply
	printf '{"id": 1, "method": "%s", "params": %s%s}\0' "$1" "$2" \
		"${session:+, \"sessionId\": \"$session\"}" >&"$requests"
	while IFS= read -rd '' -t 120 reply <&"$replies"; do
		[[ $reply == '{"id":1,'* ]] || continue
		jq -e .result <<<"$reply"
		return
	done
	fail "Chromium did not answer $1: $(cat "$TMP/chromium.log")"
}

# evaluate SCRIPT: prints its value as JSON, and fails if it throws.
evaluate() {
	call Runtime.evaluate "$(jq -n --arg script "$1" \
		'{expression: $script, awaitPromise: true, returnByValue: true}')" |
		jq 'if .exceptionDetails then error(.exceptionDetails | tostring) else .result.value end'
}

viewer_loaded() {
	[ "$(evaluate 'location.protocol + document.readyState' 2>&1)" = '"devtools:complete"' ]
}

# view KIND: loads the example, and leaves what the viewer draws in $TMP/drawn.
view() {
	export_example "$1" chrome
	assert_text "$TMP/out"
	evaluate "($(cat tests/host/export/viewer.js))($(jq -Rs . "$TMP/out"))" >"$TMP/drawn"
}

test_the_viewer_shows_the_trace() {
	start_viewer
	view story
	[ -z "${SCREENSHOT:-}" ] ||
		call Page.captureScreenshot '{}' | jq -r .data | base64 -d >"$SCREENSHOT"
	assert_jq "$TMP/drawn" 'sort_by(.start, .depth)[] | select(.length > 1)
		| [.track, .name, .start, .length, .depth]' \
		'["server (1)","accept",10,20,0] ["worker (7)","request",50,150,0] ["worker (7)","parse",50,30,1] ["worker (7)","Blocked: futex",90,50,1] ["worker (7)","Runnable",140,10,1] ["worker (7)","reply (incomplete)",210,20,0]'
	assert_jq "$TMP/drawn" '.[] | select(.name == "request").args
		| [.file, .line, .sql, .["page-faults"], .cycles, .blocked_ns]' \
		'["script.c",1,"SELECT 1",42,null,50000]'
	assert_jq "$TMP/drawn" 'sort_by(.start)[] | select(.name | test("gap|shutdown|login|tick")) | [.name, .start]' \
		'["login",40] ["gap (overflow)",230] ["shutdown (open)",260] ["tick",300]'

	view hostile
	assert_lacks "$(cat "$TMP/out")" '</script'
	assert_jq "$TMP/drawn" '.[] | select(.length > 1) | [.name, .track == .name + " (1)"]' \
		'["a\"b\\c\n\u001b[31m</script>*/��zé",true]'
}

# That viewer draws neither for a trace that is not a browser's.
test_flows_and_counters() {
	need jq
	export_example story chrome
	assert_jq "$TMP/out" '.traceEvents[] | select(.ph == "s" or .ph == "f") | [.ph, .tid, .ts, .id, .bp]' \
		'["s",1,1000020,"0x20000000000001",null] ["f",7,1000045,"0x20000000000001","e"]'
	assert_jq "$TMP/out" '.traceEvents[] | select(.ph == "C") | [.name, .args.value]' \
		'["depth",3] ["depth",-1]'
}

test_a_process_whose_first_thread_is_silent_has_a_name() {
	need jq
	export_example silent chrome
	assert_jq "$TMP/out" '.traceEvents[] | select(.name == "process_name") | [.pid, .args.name]' \
		'[1,"server"]'
}

run_tests
