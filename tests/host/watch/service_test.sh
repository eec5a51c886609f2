#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The watch as a service: its unit, its settings, its signals and --exec.
. tests/host/watch/lib.sh

UNIT=user/package/tracer-watch.service.in

test_systemd_accepts_the_unit_and_finds_it_hardened() {
	need systemd-analyze
	mkdir "$TMP/bin"
	ln -s "$TRACER" "$TMP/bin/tracer"
	sed "s|@PREFIX@|$TMP|" "$UNIT" >"$TMP/tracer-watch.service"
	mkdir "$TMP/tracer-watch.service.d"
	cp examples/systemd/sys-admin.conf "$TMP/tracer-watch.service.d"
	systemd-analyze verify --man=no "$TMP/tracer-watch.service" >"$TMP/said" 2>&1
	assert_lacks "$(cat "$TMP/said")" tracer-watch
	systemd-analyze security --offline=true --threshold=35 "$TMP/tracer-watch.service"
}

test_the_example_settings_are_all_known() {
	sed 's/^#\([a-z]\)/\1/' examples/systemd/watch.conf >"$TMP/conf"
	assert_contains "$("$TRACER" watch --config "$TMP/conf" 2>&1 || true)" "needs a folder"
}

unit_capabilities() {
	local files=("$UNIT")
	(($(cat /proc/sys/kernel/perf_event_paranoid) <= 2)) &&
		printf '6.6\n%s\n' "$(uname -r)" | sort -CV || files+=(examples/systemd/sys-admin.conf)
	sed -n 's/^AmbientCapabilities=//p' "${files[@]}" | xargs | tr 'A-Z ' 'a-z,' | sed 's/cap_/+/g'
}

# The target is another user's, and its file has been replaced.
test_the_capabilities_of_the_unit_are_enough_and_the_hook_gets_none() {
	local capabilities
	need setpriv jq
	need_root
	need_no_sanitizer
	capabilities=$(unit_capabilities)
	chmod 777 "$TMP"
	cp "$TRACER" "$TMP/tracer"
	TRACER=$TMP/tracer
	printf '#!/bin/sh\ngrep CapEff /proc/self/status >%s\n' "$TMP/hooked" >"$TMP/hook"
	chmod +x "$TMP/hook"
	runner=(setpriv --reuid 54321 --regid 54321 --clear-groups --no-new-privs
		--bounding-set "-all,$capabilities" --inh-caps "$capabilities"
		--ambient-caps "$capabilities")
	start_service
	install_service service
	start_watch --process "$NAME" --trigger request=500ms --exec "$TMP/hook" --listen 0
	tell fast 100
	tell slow 1 600
	stop_watch
	assert_contains "$(incidents '.causes[].stack.user[]?')" wait_for_backend
	assert_eq "$(cut -f2 "$TMP/hooked")" 0000000000000000
	assert_lacks "$(cat "$TMP/log")" cannot
	assert_lacks "$(cat "$TMP/log")" "could not"
}

reread() {
	# shellcheck disable=SC2059 # the escapes are the point
	printf "$1" >"$TMP/conf"
	kill -HUP "$watch"
	wait_until logs "$2"
}

has_lines() {
	[ "$(grep -cs . "$2")" = "$1" ]
}

test_sighup_rereads_and_a_stuck_hook_holds_nothing_up() {
	local hook="$TMP/a hook; \$(touch shell)"
	need jq
	ulimit -c 0
	mkfifo "$TMP/gate"
	printf '#!/bin/sh\ncat %s\njq -r .incident.reason >>%s\n' "$TMP/gate" "$TMP/hooked" >"$hook"
	chmod +x "$hook"
	echo "process = not-$NAME" >"$TMP/conf"
	start_watch --config "$TMP/conf"
	start_service
	reread "\xef\xbb\xbfprocess = $NAME\r\ntrigger = request=500ms\r\nexec = $hook\r\nsample = 99" \
		reread
	assert_contains "$(cat "$TMP/log")" 'the change to "sample" takes effect only'
	reread "process = $NAME\ntrigger = request=1 parsec" "as they were: $TMP/conf, line 2"
	await_attach
	tell slow 1 600
	wait_until logs "over its trigger of 500 ms"
	kill -USR1 "$watch"
	wait_until logs "kept on SIGUSR1"
	end_service BUS
	wait_until logs "died of signal 7"
	for count in 1 2 3; do
		: >"$TMP/gate"
		wait_until has_lines "$count" "$TMP/hooked"
	done
	assert_eq "$(xargs <"$TMP/hooked")" "slow signal crash"
	stop_watch
}

# On a slow machine it may be finished by the time that this looks.
second_has_begun() {
	[ "$(grep -c incident- "$TMP/log")" = 2 ] ||
		"$TRACER" report --json "$TMP"/incidents/*.part 2>/dev/null | jq -e '.spans[0].count >= 100' |
		grep -q true
}

test_sigkill_loses_neither_a_finished_incident_nor_an_open_one() {
	local finished
	need jq
	start_service
	start_watch --process "$NAME" --trigger request=500ms
	tell fast 100
	tell slow 1 600
	wait_until logs incident-
	finished=$(cd "$TMP/incidents" && md5sum -- *)
	tell hang
	wait_until second_has_begun
	kill -KILL "$watch"
	wait "$watch" 2>/dev/null || true
	start_watch --process "$NAME"
	stop_watch
	(cd "$TMP/incidents" && md5sum --quiet -c <<<"$finished")
	assert_eq "$(find "$TMP/incidents" -type f | sed 's/.*\.//' | sort | xargs)" \
		"json json trace trace txt txt"
}

test_a_request_that_hangs_is_shown_where_it_is_stuck() {
	need jq
	start_service
	start_watch --process "$NAME" --trigger request=500ms
	tell hang
	wait_until logs "request was still open"
	stop_watch
	assert_contains "$(cat "$TMP"/incidents/*.txt)" "wait_for_backend < serve"
}

refusal() {
	"$TRACER" watch "$@" 2>&1 && fail "it was accepted"
	true
}

test_what_cannot_work_is_refused_at_once() {
	: >"$TMP/file"
	assert_contains "$(refusal --dir "$TMP/d")" "nothing to watch"
	assert_contains "$(refusal --process a --dir "$TMP/file")" "Not a directory"
	assert_contains "$(refusal --process a --dir "$TMP/d" --exec "true --loud")" "no shell"
	assert_contains "$(refusal --config "$TMP/absent")" "cannot read $TMP/absent"
	[ ! -e "$TMP/d" ] || fail "the folder was made"
}

run_tests
