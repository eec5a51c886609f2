#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# tracer -- COMMAND and tracer -p: streams, exit statuses, signals, and what the command inherits.
# shellcheck disable=SC2016 # the launched shells expand them
. tests/lib/test.sh

# The test's own shell, since a launched program's files may be probed.
shell() {
	[ -e "$TMP/sh" ] || cp "$(command -v dash)" "$TMP/sh"
	echo "$TMP/sh"
}

# exits STATUS COMMAND...: its streams are left in $TMP/out and $TMP/err.
exits() {
	local status=0
	"${@:2}" >"$TMP/out" 2>"$TMP/err" || status=$?
	[ "$status" = "$1" ] || fail "line ${BASH_LINENO[0]}: status $status: $(cat "$TMP/err")"
}

# Starts a job with a standard input that stays open, as descriptor 9 here.
start() {
	mkfifo "$TMP/input"
	exec 9<>"$TMP/input"
	"$@" <"$TMP/input" >"$TMP/out" 2>"$TMP/err" 9>&- &
	wait_until grep -qs ready "$TMP/out"
}

ends_with() {
	local status=0
	wait "$1" || status=$?
	[ "$status" = "$2" ] || fail "line ${BASH_LINENO[0]}: status $status: $(cat "$TMP/err")"
}

test_the_command_keeps_its_output_and_its_status() {
	need_root
	echo | exits 0 "$TRACER" -- "$(target spans)" 1 10
	assert_eq "$(xargs <"$TMP/out")" "ready active 1 done"
	grep -q '^inner  *10 ' "$TMP/err"
	exits 7 "$TRACER" -- "$(shell)" -c 'exit 7'
	exits 137 "$TRACER" -- "$(shell)" -c 'kill -KILL $$'
	assert_contains "$(cat "$TMP/err")" "There are no spans. --func GLOB"
	assert_contains "$(cat "$TMP/err")" "tracer list"
	exits 1 "$TRACER" -- "$TMP/absent"
	assert_contains "$(cat "$TMP/err")" "No such file"
}

test_the_command_inherits_nothing_of_the_tracers() {
	local show='nice; ulimit -Sn; ulimit -Hn; ls /proc/self/fd; exec grep "^Sig[BI]" /proc/self/status'
	need_root
	ulimit -n 2000
	ulimit -Sn 1024
	trap '' USR1
	exits 0 "$TRACER" -o "$TMP/a.trace" -- "$(shell)" -c "$show"
	assert_eq "$(cat "$TMP/out")" "$("$(shell)" -c "$show")"
}

test_the_tracer_raises_its_priority_or_says_that_it_cannot() {
	need_root
	nice -n -40 true 2>&1 | grep -q . && skip "even root may not raise a priority here"
	exits 0 "$TRACER" -- "$(shell)" -c 'ps -o nice= $PPID'
	assert_eq "$(xargs <"$TMP/out")" -20
	assert_lacks "$(cat "$TMP/err")" priority
	ulimit -e 0
	exits 0 setpriv --bounding-set -sys_nice "$TRACER" -- "$(shell)" -c :
	assert_contains "$(cat "$TMP/err")" "cannot raise the tracer's priority"
}

test_under_sudo_the_command_is_the_users() {
	local entry
	need_root
	chmod 1777 "$TMP"
	IFS=: read -ra entry < <(getent passwd nobody)
	SUDO_UID=${entry[2]} SUDO_GID=${entry[3]} exits 0 "$TRACER" -o "$TMP/a.trace" -- \
		"$(shell)" -c 'echo $(id -ru) $(id -u) $(id -G) $HOME $USER $LOGNAME ${SUDO_UID-unset}'
	assert_eq "$(cat "$TMP/out")" \
		"${entry[2]} ${entry[2]} $(id -G nobody) ${entry[5]} nobody nobody unset"
	assert_eq "$(stat -c '%u %a' "$TMP/a.trace")" "${entry[2]} 600"
}

test_counters_add_up_however_they_are_listed() {
	need_root
	echo | exits 0 "$TRACER" -e Page-Faults, Task-Clock -e 'minor-faults, Major-Faults' --json \
		--summary "$TMP/summary" -- "$(target spans)" 1 1
	assert_eq "$(jq -r '.counter_set.names | join(" ")' "$TMP/summary")" \
		"page-faults task-clock minor-faults major-faults"
}

test_the_duration_ends_the_command() {
	need_root
	exits 0 "$TRACER" -d 100 ms -- "$(shell)" -c 'echo $$; while :; do sleep 0.1; done'
	assert_contains "$(cat "$TMP/err")" "0 lost"
	[ ! -s "$TMP/out" ] || [ ! -e "/proc/$(cat "$TMP/out")" ]
}

test_sigterm_is_passed_on_to_the_command() {
	need_root
	start "$TRACER" -- "$(shell)" -c 'trap "exit 5" TERM; echo ready; read -r line'
	kill -TERM $!
	ends_with $! 5
	assert_contains "$(cat "$TMP/err")" "0 lost"
}

test_a_command_that_ignores_the_signal_is_waited_for() {
	need_root
	start "$TRACER" -- "$(shell)" -c 'trap "" INT; echo ready; read -r line; exit 4'
	kill -INT $!
	wait_until grep -qs "0 lost" "$TMP/err"
	echo >&9
	ends_with $! 4
}

# attach ARGUMENT...: to the last job. It sets $target and $tracer.
attach() {
	target=$!
	"$TRACER" -p "$target" "$@" 2>"$TMP/messages" 9>&- &
	tracer=$!
	wait_until grep -qs attached "$TMP/messages"
	echo >&9
	wait_until grep -qs "done" "$TMP/out"
}

test_in_a_pipe_the_summary_is_plain_text() {
	need_root
	start "$(target spans)" 2 50
	attach >"$TMP/summary"
	kill -TERM "$tracer"
	ends_with "$tracer" 0
	grep -q '^inner  *100 ' "$TMP/summary"
	assert_lacks "$(cat "$TMP/summary")" $'\e'
	kill -0 "$target"
}

test_a_failed_write_does_not_harm_the_target() {
	need_root
	start "$(target spans)" 2 50
	attach -o /dev/full --json >"$TMP/summary"
	kill -INT "$tracer"
	ends_with "$tracer" 1
	assert_contains "$(cat "$TMP/messages")" "No space left"
	assert_eq "$(jq '.spans[] | select(.name == "inner").count' "$TMP/summary")" 100
	exec 9>&-
	ends_with "$target" 0
}

test_the_report_equals_the_live_summary() {
	need_root
	echo | exits 0 "$TRACER" --json --summary "$TMP/live.json" -o "$TMP/a.trace" -- \
		"$(target spans)" 4 20000
	assert_eq "$(jq '.spans[] | select(.name == "inner").count' "$TMP/live.json")" 80000
	"$TRACER" report --json "$TMP/a.trace" | diff "$TMP/live.json" -
	cp "$BUILD/examples/server" "$TMP/server"
	exits 0 "$TRACER" -d 0.5 --summary "$TMP/live.txt" -o "$TMP/b.trace" -- "$TMP/server"
	"$TRACER" report "$TMP/b.trace" | diff "$TMP/live.txt" -
}

test_a_tracer_in_a_time_namespace_keeps_its_own_clock() {
	need_root
	unshare --time true || skip "this kernel has no time namespaces"
	echo | exits 0 unshare --time --monotonic 100000 --fork \
		"$TRACER" --json --summary "$TMP/live.json" -- "$(target spans)" 1 1000
	assert_eq "$(jq '.spans[] | select(.name == "batch") | [.count, .wall_ns.max > 0]' -c \
		"$TMP/live.json")" '[1,true]'
}

test_a_field_that_was_not_captured_is_not_called_missing() {
	need_root
	echo | "$TRACER" --no-fields -o "$TMP/trace" -- "$(target macros)" &>/dev/null
	assert_contains "$("$TRACER" report "$TMP/trace" --group-by path 2>&1)" '"path" has no value'
}

test_a_program_with_no_probes_takes_a_threshold_for_its_stacks() {
	need_root
	"$TRACER" --stacks-above 1h --summary "$TMP/summary" -- "$(shell)" -c 'sleep 0.01' 2>/dev/null
	assert_contains "$(cat "$TMP/summary")" "There are no spans."
}

run_tests
