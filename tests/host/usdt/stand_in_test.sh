#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Over the overhead budget, PostgreSQL's queries come from its sockets, and their count stays exact.
. tests/lib/test.sh
. tests/lib/postgres.sh
. tests/host/usdt/attach.sh

says() {
	grep -q "$1" "$TMP/messages"
}

# Long pipelines hit the probes hundreds of times for each use of the socket. So whatever the
# machine's speed, the probes are far over the budget, and the sockets far under.
start_load() {
	{
		printf '%s\n' '\startpipeline'
		for _ in {1..1000}; do echo 'SELECT;'; done
		printf '%s\n' '\endpipeline'
	} >"$TMP/load"
	"$PG_BIN/pgbench" -n -M extended -R 20 -T 900 -f "$TMP/load" >/dev/null 2>&1 5>&- &
	load=$!
}

# count_in WORD: runs a statement with that word 20 times in each protocol.
count_in() {
	local mode
	for mode in simple extended prepared; do
		echo "SELECT '$1 $mode';" >"$TMP/script"
		"$PG_BIN/pgbench" -n -M $mode -c 2 -t 10 -f "$TMP/script" >/dev/null
	done
}

no_backends() {
	! pgrep -P "$postmaster" -f '\[local\]' >/dev/null
}

test_queries_go_to_the_sockets_and_back_and_each_is_counted_with_its_sql() {
	local when mode
	need_root
	need jq "$PG_BIN/postgres" "$PG_BIN/pgbench"
	postgres_start "$TMP"
	defer postgres_stop
	attach "$postmaster" --max-overhead 2 --sample none
	count_in before
	start_load
	count_in early
	wait_until says 'query now comes from the sockets'
	count_in during
	kill "$load"
	count_in late
	wait_until says 'query comes from its probes again'
	count_in after
	wait_until no_backends
	detach
	assert_eq "$(spans 'map(select(.name == "query").fields.sql | tostring)
		| map(select(startswith("SELECT;") | not)) | group_by(.)[] | "\(length) \(.[0])"')" "$(
		for when in after before during early late; do
			for mode in extended prepared simple; do echo "20 SELECT '$when $mode';"; done
		done
	)"
	assert_eq "$(span query .partial)" false
	assert_eq "$(span socket:request .count)" ''
	assert_eq "$(jq '.budget[] | select(.name == "query") | .from_sockets_ns > 0' "$TMP/summary")" true
	assert_contains "$("$TRACER" report "$TMP/trace")" 'query came from the sockets'
	assert_contains "$("$TRACER" explain "$TMP/trace")" 'query came from the sockets'
}

run_tests
