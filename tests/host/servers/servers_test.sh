#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Servers that nobody instrumented, traced with no flags: the requests are the client's, and explain
# names the one that was at fault, and why.
. tests/lib/test.sh
. tests/lib/servers.sh
. tests/host/usdt/attach.sh

HERE=$PWD/tests/host/servers
export PYTHONPATH=$PWD/tests/lib PYTHONDONTWRITEBYTECODE=1

# start_server SERVER ARGUMENT...
start_server() {
	need_root
	need jq
	# Otherwise the machine's other work may well be the largest cause, and rightly be ranked first.
	chrt -f 2 true 2>/dev/null || skip "the real-time scheduling class is not allowed here"
	"serve_$1" "${@:2}"
}

check_against_client() {
	assert_eq "$(span socket:request '[.count, .incomplete]')" "[$(jq length "$TMP/client"),0]"
	spans 'map(select(.name == "socket:request") | {ts_ns, dur_ns})' >"$TMP/seen"
	jq -se 'map(map(.ts_ns) | sort) | transpose | all(.[0] >= .[1])' \
		"$TMP/seen" "$TMP/client" >/dev/null || fail "a request began before it was sent"
}

# observe PROTOCOL USUAL SLOW: leaves the explanation in $said.
observe() {
	local pid
	for pid in "$server" $(workers); do
		chrt -a -r -p 1 "$pid"
	done
	attach "$server"
	chrt -f 2 $PYTHON "$HERE/client.py" "$1" "$port" "$2" "$3" >"$TMP/client"
	detach
	said=$("$TRACER" explain "$TMP/trace")
	echo "$said"
	assert_contains "$(head -n 1 <<<"$said")" socket:request
	check_against_client
	# The worst instances are listed whatever the verdict.
	said=${said%%worst instances*}
}

# The same where some requests are slow. The client's own part in their time is then small.
investigate() {
	observe "$@"
	jq -se 'map(map(.dur_ns) | sort | .[-10:] | add) | .[0] / .[1] | . > 0.85 and . < 1.05' \
		"$TMP/seen" "$TMP/client" >/dev/null || fail "the slowest ten differ from the client's"
}

assert_matches() {
	grep -qE "$2" <<<"$1" || fail "line ${BASH_LINENO[0]}: no '$2' in the explanation"
}

test_keys_in_redis() {
	start_server redis 300000 1
	investigate redis 'GET missing' 'KEYS secret*'
	assert_matches "$said" 'waiting in the socket, behind KEYS from 127.0.0.1:[0-9]+, in .*keysCommand'
	assert_eq "$(spans 'map(.fields.op) | unique')" '["GET","KEYS"]'
	assert_lacks "$("$TRACER" export "$TMP/trace" --format ndjson)" secret
}

test_the_fork_of_bgsave() {
	start_server redis 400 1000000
	# With nowhere to write to, each child ends at once.
	rmdir "$TMP/dumps"
	investigate redis 'GET missing' BGSAVE
	assert_matches "$said" "behind BGSAVE .*in the kernel's fork"
}

test_a_healthy_redis_has_no_culprit() {
	start_server redis 1000 1
	observe redis 'GET missing' 'EXISTS key:1'
	assert_lacks "$said" 'behind EXISTS'
}

test_gzip_in_nginx() {
	start_server nginx
	investigate http /index.html /large.html
	assert_matches "$said" 'behind GET /large.html .*deflate'
}

test_a_slow_regex_in_flask() {
	start_server flask "$HERE"
	investigate http /users/N '/signup?name=aaaaaaaaaaaaaaaaaaa!'
	assert_matches "$said" 'behind GET /signup .*validate_name'
}

test_a_blocked_event_loop_in_node() {
	start_server node --no-turbo-inlining "$HERE/app.js"
	investigate http /users/N /report
	assert_matches "$said" 'behind GET /report .*buildReport'
}

test_a_hot_handler_in_go() {
	start_server go "$HERE/app.go"
	investigate http /users/N /report
	assert_matches "$said" 'on CPU, .*main.buildReport'
	assert_matches "$said" 'op = "GET /report"'
}

test_a_contended_monitor_in_java() {
	start_server java "$HERE/App.java"
	$PYTHON "$HERE/client.py" http "$port" /users/N /rebuild >/dev/null
	investigate http /users/N /rebuild
	assert_matches "$said" 'waiting on a lock.*GET /rebuild.*App.rebuildCache'
}

test_an_unindexed_query_in_mariadb() {
	start_server mariadb
	investigate mysql 'select email from shop.orders where id = N' \
		"select id from shop.orders where email = 'secretN'"
	assert_matches "$said" 'on CPU, .*(rr_sequential|ha_rnd_next|sub_select)'
	assert_matches "$said" 'op = "select id from shop.orders where email = .1?"'
	assert_lacks "$("$TRACER" export "$TMP/trace" --format ndjson)" secret
}

run_tests
