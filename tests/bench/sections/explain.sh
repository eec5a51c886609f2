# shellcheck shell=bash disable=SC2154,SC2034,SC2016 # lib.sh shares variables, and rows are Markdown
# SPDX-License-Identifier: BSD-2-Clause
# How long explain takes, against report on the same recording.

# against_report NAME WORDS: on NAME's recording.
against_report() {
	local command
	for _ in $(rounds 7); do
		for command in report explain; do
			timed "$TRACER" $command "$TMP/$1.trace"
			sample "$1.$command" "$seconds * 1000"
		done
	done
	compare "\`explain\` on $2" ms "$1.explain" "$1.report" "\`report\`" '≤ 3'
}

# on_workload KIND EVENTS WORDS
on_workload() {
	start "$1" with_tracer
	attach "$1" --buffer-size 256M
	run "$1" "$1" "$(sized "$2")"
	detach "$1" 0
	lost[$1]=$(jq '.lost_events' "$TMP/$1.json")
	stop "$1"
	against_report "$1" "$3"
}

on_workload gaps 5000000 'plain spans'
on_workload counted 1000000 'parent scopes'
on_workload flows 6000000 'a queue with 50,000 flows in flight'
on_workload async 2000000 'async spans'

if ! command -v redis-server >/dev/null; then
	skipped '`explain` on requests from sockets' 'Redis is not installed'
	return
fi
start_redis Redis 6401
attach Redis --buffer-size 256M
redis-benchmark -p 6401 -q -n "$(sized 400000)" get key >/dev/null
detach Redis 0
lost[Redis]=$(jq '.lost_events' "$TMP/Redis.json")
stop Redis
against_report Redis "Redis's requests, from sockets"
