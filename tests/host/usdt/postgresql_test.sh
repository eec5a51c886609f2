#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# The PostgreSQL profiles, against a real server and what its clients say they ran.
. tests/lib/test.sh
. tests/lib/postgres.sh
. tests/host/usdt/attach.sh

# start_server [OPTION...]
start_server() {
	need_root
	need jq "$PG_BIN/postgres" "$PG_BIN/pgbench" "$PG_BIN/psql"
	postgres_start "$TMP" "$@"
	defer postgres_stop
	sql 'create table t (id int primary key, n int); insert into t values (1, 0)'
}

sql() {
	local statement commands=()
	for statement; do
		commands+=(-c "$statement")
	done
	"$PG_BIN/psql" -XqAt "${commands[@]}"
}

sql_counts() {
	spans 'map(select(.name == "query").fields.sql) | group_by(.)[] | "\(length) \(.[0])"'
}

# A client has its answer before its backend says that it is idle, but not before it has gone.
no_backends() {
	! pgrep -P "$postmaster" -f '\[local\]' >/dev/null
}

test_each_statement_of_pgbench_is_a_span_in_every_protocol() {
	local mode
	start_server
	attach "$postmaster" --max-overhead none
	for mode in simple extended prepared; do
		printf '%s\n' '\set id 1' 'BEGIN;' "UPDATE t SET n = n + 1 WHERE id = :id /* $mode */;" \
			"SELECT '$mode';" 'END;' >"$TMP/script"
		"$PG_BIN/pgbench" -n -M $mode -c 3 -t 40 -f "$TMP/script" >"$TMP/out"
		grep -q 'actually processed: 120/120' "$TMP/out"
	done
	printf '%s\n' '\startpipeline' "SELECT 'piped 1';" "SELECT 'piped 2';" '\endpipeline' >"$TMP/script"
	"$PG_BIN/pgbench" -n -M extended -t 30 -f "$TMP/script" >/dev/null
	wait_until no_backends
	detach
	assert_contains "$(cat "$TMP/messages")" 'profile postgresql: queries with their SQL'
	# shellcheck disable=SC2016 # it is SQL
	assert_eq "$(sql_counts)" "$(printf '%s\n' '360 BEGIN;' '360 END;' \
		"120 SELECT 'extended';" "30 SELECT 'piped 1';" "30 SELECT 'piped 2';" \
		"120 SELECT 'prepared';" "120 SELECT 'simple';" \
		'120 UPDATE t SET n = n + 1 WHERE id = $1 /* extended */;' \
		'120 UPDATE t SET n = n + 1 WHERE id = $1 /* prepared */;' \
		'120 UPDATE t SET n = n + 1 WHERE id = 1 /* simple */;')"
	assert_eq "$(span query '[.count, .partial, (.counters | length > 0)]')" '[1500,false,true]'
}

# That many have waited for long enough to count as stuck.
has_waited() {
	[ "$(sql "select count(*) from pg_locks where now() - waitstart > '200 ms'" 5>&-)" = "$1" ]
}

test_queries_that_are_stuck_on_a_row_lock_are_found_from_before_and_after() {
	local n
	start_server
	start "$PG_BIN/psql" -XqAt -c '\echo ready' -f -
	attach "$postmaster" --max-overhead none
	printf '%s\n' 'begin;' 'update t set n = 1;' '\echo done' >&5
	wait_until has_lines '^done' 1
	for n in 2 3 4; do
		sql "update t set n = $n" 5>&- &
	done
	wait_until has_waited 3
	detach
	assert_eq "$("$TRACER" explain --json "$TMP/trace" |
		jq -r '[.stuck[] | select(.sign == "lock").spans[0].fields.sql] | sort | join("; ")')" \
		'update t set n = 2; update t set n = 3; update t set n = 4'
	assert_eq "$("$TRACER" explain --json "$TMP/trace" |
		jq -c '[.stuck[].blocker | [.thread, .last_span.fields.sql]] | unique')" \
		'[["postgres: idle in transaction","update t set n = 1;"]]'
	"$TRACER" explain --json -p "$postmaster" -d 0.5 >"$TMP/after" 5>&-
	assert_eq "$(jq '[.stuck[] | select(.stack.user | index("heap_update")).count] | add' \
		"$TMP/after")" 3
	assert_eq "$(jq -c '[.stuck[].blocker.thread] | unique' "$TMP/after")" \
		'["postgres: idle in transaction"]'
	assert_eq "$(jq -r '.waiting[] | select(.stack.user | index("CheckpointerMain")).thread' \
		"$TMP/after")" 'postgres: checkpointer'
}

test_a_stall_at_commit_and_a_lock_wait_fall_inside_their_queries() {
	local mode
	start_server
	sql "create function stall() returns trigger language plpgsql as
			'begin perform pg_sleep(0.05); return null; end'" \
		'create constraint trigger stall after update on t initially deferred
			for each row execute function stall()'
	# This backend is there before the attach, and the others come after it.
	start "$PG_BIN/psql" -XqAt -c 'begin; lock t' -c '\echo ready' -f -
	attach "$postmaster" --max-overhead none
	sql 'select n from t' >/dev/null 5>&- &
	wait_until lock_is_awaited
	echo 'commit;' >&5
	wait $!
	finish
	for mode in simple extended prepared; do
		echo "UPDATE t SET n = 1 /* $mode */" >"$TMP/script"
		"$PG_BIN/pgbench" -n -M $mode -t 1 -f "$TMP/script" >/dev/null
	done
	wait_until no_backends
	detach
	assert_eq "$(spans 'map(select(.fields.sql // "" | startswith("UPDATE")) | .dur_ns >= 50e6)')" \
		'[true,true,true]'
	assert_eq "$(spans 'map(select(.fields.sql == "commit;")) | length')" 1
	# shellcheck disable=SC2016 # for jq
	assert_eq "$(spans '(.[] | select(.name == "lock-wait")) as $wait
		| .[] | select(.name == "query" and .tid == $wait.tid)
		| [.fields.sql, $wait.depth, $wait.fields.mode, .dur_ns > $wait.dur_ns]')" \
		'["select n from t",1,1,true]'
}

# cause TIME FILTER: applies a jq filter to the first cause of the queries that took longer.
cause() {
	"$TRACER" explain --json "$TMP/trace" query --slower-than "$1" | jq -c ".causes[0] | $2"
}

ordinary_queries() {
	echo 'select n from t' >"$TMP/script"
	"$PG_BIN/pgbench" -n -t 50 -f "$TMP/script" >/dev/null 5>&-
}

test_a_row_lock_and_a_sleep_are_told_apart_and_both_statements_shown() {
	start_server
	attach "$postmaster" --max-overhead none
	ordinary_queries
	start "$PG_BIN/psql" -XqAt -c begin -c 'update t set n = 1' -c '\echo ready' -f -
	sql 'update t set n = 2' 5>&- &
	wait_until has_waited 1
	echo 'commit;' >&5
	wait $!
	finish
	detach
	assert_eq "$(cause 150ms '[.waiting_for, (.longest_wait | .span.fields.sql,
		.inner_span.fields.waits_for, .blocker_span, .blocker_last_span.fields.sql)]')" \
		'["lock","update t set n = 2","ShareLock on a transaction",null,"update t set n = 1"]'

	attach "$postmaster" --max-overhead none
	ordinary_queries
	sql 'select pg_sleep(0.3)' checkpoint >/dev/null
	detach
	assert_eq "$(cause 250ms '[.waiting_for, .culprits]')" '["timer",[]]'
	assert_eq "$(spans 'map(select(.name == "checkpoint").fields.buffers_written > 0)')" '[true]'
	assert_eq "$("$TRACER" explain --json "$TMP/trace" checkpoint | jq -r '.worst[0].thread')" \
		'postgres: checkpointer'
}

test_without_its_probes_a_row_lock_is_still_one_and_has_both_statements() {
	start_server
	attach "$postmaster" --max-overhead none --profile none
	ordinary_queries
	start "$PG_BIN/psql" -XqAt -c begin -c 'update t set n = 1' -c '\echo ready' -f -
	sql 'update t set n = n + 2' 5>&- &
	wait_until has_waited 1
	echo 'commit;' >&5
	wait $!
	finish
	detach
	# shellcheck disable=SC2016 # of SQL
	assert_eq "$("$TRACER" explain --json --slower-than 150ms "$TMP/trace" socket:request | jq -c '
		.causes[0] | [.waiting_for, (.longest_wait | .span, .blocker_last_span).fields.op]')" \
		'["lock","update t set n = n + $1","update t set n = $1"]'
	assert_eq "$("$TRACER" report --json "$TMP/trace" | jq -c .loss)" '[]'
}

test_a_commit_that_waits_for_the_disk_names_the_file() {
	local options
	[ "$(stat -fc %T "$TMP")" != tmpfs ] || skip "$TMP is not on a disk"
	start_server -c fsync=on
	echo 'update t set n = n + 1' >"$TMP/script"
	for options in --no-fields ''; do
		attach "$postmaster" --max-overhead none $options
		"$PG_BIN/pgbench" -n -t 60 -f "$TMP/script" >/dev/null
		detach
		"$TRACER" explain --json "$TMP/trace" query |
			jq -c '.typical.parts[] | select(.waiting_for == "disk").file
				| [.path, .device != null]' >>"$TMP/files"
	done
	assert_eq "$(cat "$TMP/files")" '[null,true]
["data/pg_wal/000000010000000000000001",true]'
}

lock_is_awaited() {
	[ "$(sql 'select count(*) from pg_locks where not granted' 5>&-)" = 1 ]
}

test_failed_queries_and_phases_pair_up() {
	start_server
	attach "$postmaster" --max-overhead none --profile postgresql-phases,postgresql-buffers
	sql 'select 1 / n from t' 'selekt' 'select n from t' >/dev/null 2>&1
	wait_until no_backends
	detach
	assert_eq "$(span query '[.count, .incomplete]')" '[3,0]'
	assert_eq "$(span parse '[.count, .incomplete]')" '[2,1]'
	assert_eq "$(span plan '[.count, .incomplete]')" '[2,0]'
	assert_eq "$(span execute '[.count, .incomplete]')" '[1,1]'
	assert_eq "$(spans 'map(select(.name == "buffer-read").fields.hit) | max')" 1

	# A query that fails has no query__done.
	attach "$postmaster" --max-overhead none --usdt postgresql:query --arg 'query:sql=str(arg0)'
	sql 'select 1 / n from t' 'selekt' 'select 1' 'selekt' 'select 2' >/dev/null 2>&1
	wait_until no_backends
	detach
	assert_eq "$(span query '[.count, .incomplete]')" '[2,3]'
	assert_eq "$(spans 'map([.fields.sql, .depth])')" '[["select 1",0],["select 2",0]]'

	attach "$postmaster" --max-overhead none --no-fields
	sql "select 'secret'" 'select 2' >/dev/null
	wait_until no_backends
	detach
	assert_eq "$(spans 'map(select(.name == "query").fields.sql)')" '[null,null]'
}

run_tests
