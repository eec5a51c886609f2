#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Targets by name, cgroup and unit, and a watch through their restarts.
. tests/host/watch/lib.sh

# Sets $cgroup, a new one below our own. The caller's processes are the only ones in it.
make_cgroup() {
	local root
	need_root
	root=$(awk '$3 == "cgroup2" { print $2; exit }' /proc/mounts)
	[ "$root" ] || skip "cgroup2 is not mounted"
	cgroup=$root$(sed -n 's/^0:://p' /proc/self/cgroup)/$1
	mkdir -p "$cgroup/inner" 2>/dev/null || skip "cannot make a cgroup"
	defer remove_cgroup "$cgroup"
}

remove_cgroup() {
	xargs -r kill -KILL <"$1/inner/cgroup.procs"
	wait_until rmdir "$1/inner" "$1" 2>/dev/null
}

# attached_by OPTION VALUE
attached_by() {
	"$TRACER" "$@" -d 1ms -e none 2>&1 >/dev/null | grep attached
}

test_each_kind_of_name_finds_its_process_and_no_other() {
	local bystander
	make_cgroup "test$$@main.service"
	start_service "$(target service)"
	bystander=$pid
	start_service
	echo "$pid" >"$cgroup/inner/cgroup.procs"
	# The file has been replaced, and the kernel has only 15 bytes of the name.
	install_service service
	assert_contains "$(attached_by --process "$NAME" --process "$TMP/$NAME" --cgroup "$cgroup/" \
		--cgroup "$(sed -n 's/^0:://p' "/proc/$pid/cgroup")" --unit "test$$@main" \
		--unit "test$$@*.service")" "attached to pid $pid "
	assert_contains "$(attached_by --process "$NAME" -p "$bystander")" "attached to 2 processes"
	assert_contains "$("$TRACER" explain --process "${NAME%?}" 2>&1 || true)" \
		"cannot find a process called \"${NAME%?}\""
	assert_contains "$("$TRACER" --process "$NAME" --unit "test$$" 2>&1 || true)" \
		"cannot find a process in the unit \"test$$\""
}

test_a_watch_in_its_targets_cgroup_leaves_itself_alone() {
	make_cgroup "test$$"
	# shellcheck disable=SC2016 # for that shell
	runner=(sh -c 'echo $$ >"$0" && exec "$@"' "$cgroup/inner/cgroup.procs")
	start_watch --cgroup "$cgroup" --listen 0
	start_service
	echo "$pid" >"$cgroup/inner/cgroup.procs"
	await_attach
	stop_watch
	assert_eq "$(grep -c attached "$TMP/log")" 1
}

holds() {
	[ "$(find "/proc/$watch/fd" -lname "$2" 2>/dev/null | wc -l)" = "$1" ]
}

counted() {
	curl -sSf --noproxy '*' "$(grep -o 'http://.*/metrics' "$TMP/log")" |
		awk -v span="span=\"$1\"" -v wanted="$2" '/_seconds_count/ && index($1, span) {
			sum += $NF } END { exit sum != wanted }'
}

test_restarts_and_upgrades_are_followed_and_leave_nothing_behind() {
	local links first
	need curl
	start_watch --process "$NAME" --func wait_for_backend --max-overhead none --listen 0
	links=$(find "/proc/$watch/fd" -lname 'anon_inode:bpf*' | wc -l)
	start_service
	await_attach
	first=("$pid" "$input" "$output")
	# The same build, and then two others, beside the first.
	for round in 1 2 3; do
		start_service
		await_attach
		tell fast 100
		end_service KILL
		install_service service
	done
	wait_until logs "pid $pid has exited"
	pid=${first[0]} input=${first[1]} output=${first[2]}
	tell fast 7
	end_service
	wait_until holds 0 "$TMP/$NAME*"
	wait_until holds "$links" 'anon_inode:bpf*'
	start_service
	await_attach
	tell fast 1000
	wait_until counted request $((round * 100 + 1007))
	wait_until counted wait_for_backend $((round * 100 + 1007))
	stop_watch
	assert_lacks "$(cat "$TMP/log")" partial
}

# The other target keeps the watch from giving everything back at the exit.
test_a_program_that_cp_overwrites_does_not_get_the_old_probes() {
	start_service
	start_watch -p "$pid" --process "$NAME.2" --func wait_for_backend --no-follow \
		--trigger wait_for_backend=50ms
	cc -x c - -o "$TMP/$NAME.2" <<-'EOF'
		#include <stdio.h>
		int wait_for_backend(void) { return getchar(); }
		int main(void) { return puts("ready"), fflush(stdout), wait_for_backend(); }
	EOF
	start_service "$TMP/$NAME.2"
	await_attach
	end_service
	cp "$BUILD/tests/targets/service" "$TMP/$NAME.2"
	start_service "$TMP/$NAME.2"
	await_attach
	tell slow 1 200
	stop_watch
	assert_eq "$REPLY" "served 1 traced 1"
	assert_contains "$(<"$TMP/log")" "was overwritten"
	assert_eq "$(incidents '.incident.slowest | select(.status == "complete").span')" \
		wait_for_backend
}

test_other_processes_are_said_to_pay_only_for_probes() {
	start_service bash -c 'sleep 60 & echo; read -r; kill $!'
	start_watch -p "$pid" --process "$NAME"
	assert_lacks "$(<"$TMP/log")" "not filtered"
	local shell=$input
	start_service
	await_attach
	stop_watch
	echo >&"$shell"
	assert_contains "$(<"$TMP/log")" "the target has children, so probes are not filtered"
}

test_a_program_that_may_move_its_code_is_given_the_time() {
	local started
	start_watch --process "$NAME"
	install_service mover
	started=$(date +%s%3N)
	start_service "$TMP/$NAME" none
	await_attach
	(($(date +%s%3N) - started >= 1000)) || fail "it was attached to as it started"
	stop_watch
}

test_probes_that_the_budget_detached_come_back() {
	local links
	start_service
	start_watch --process "$NAME" --func wait_for_backend --max-overhead 0.1 -e none \
		--trigger wait_for_backend=100ms
	links=$(find "/proc/$watch/fd" -lname 'anon_inode:bpf*' | wc -l)
	until logs "detached wait_for_backend"; do
		tell slow 2000 0
	done
	wait_until logs "back to wait_for_backend, all the time"
	wait_until holds "$links" 'anon_inode:bpf*'
	tell slow 1 900
	stop_watch
	assert_eq "$(incidents '.incident.slowest | select(.dur_ns >= 9e8).span')" wait_for_backend
}

run_tests
