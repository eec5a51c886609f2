#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Servers that nobody instrumented, traced with no flags: the requests are the client's, and explain
# names the one that was at fault, and why.
. tests/lib/test.sh
. tests/lib/openjdk.sh
. tests/host/usdt/attach.sh

HERE=$PWD/tests/host/servers
PYTHON=/usr/bin/python3

# prepare PROGRAM...: copies each into $TMP, and chooses a $port.
prepare() {
	local program
	need_root
	need jq $PYTHON "$@"
	# Otherwise the machine's other work may well be the largest cause, and rightly be ranked first.
	chrt -f 2 true 2>/dev/null || skip "the real-time scheduling class is not allowed here"
	for program; do
		cp -L "$(command -v "$program")" "$TMP"
	done
	port=$($PYTHON -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
}

is_listening() {
	kill -0 "$server" || fail "$(cat "$TMP/log")"
	grep -qE "0100007F:$(printf %04X "$port") [0:]+ 0A" /proc/net/tcp /proc/net/tcp6
}

workers() {
	pgrep -P "$server" || true
}

# The parent goes first, or it would start others.
stop_server() {
	# shellcheck disable=SC2046 # a list of pids
	kill -KILL "$server" $(workers)
}

serve() {
	(cd "$TMP" && exec "$@") >"$TMP/log" 2>&1 &
	server=$!
	defer stop_server
	wait_until is_listening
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

# start_redis KEYS BYTES
start_redis() {
	prepare redis-server redis-cli
	mkdir "$TMP/dumps"
	serve ./redis-server --dir dumps --bind 127.0.0.1 --port "$port" --save '' --enable-debug-command yes
	redis-cli -p "$port" debug populate "$1" key "$2" >/dev/null
}

test_keys_in_redis() {
	start_redis 300000 1
	investigate redis 'GET missing' 'KEYS secret*'
	assert_matches "$said" 'waiting in the socket, behind KEYS from 127.0.0.1:[0-9]+, in .*keysCommand'
	assert_eq "$(spans 'map(.fields.op) | unique')" '["GET","KEYS"]'
	assert_lacks "$("$TRACER" export "$TMP/trace" --format ndjson)" secret
}

test_the_fork_of_bgsave() {
	start_redis 400 1000000
	# With nowhere to write to, each child ends at once.
	rmdir "$TMP/dumps"
	investigate redis 'GET missing' BGSAVE
	assert_matches "$said" "behind BGSAVE .*in the kernel's fork"
}

test_a_healthy_redis_has_no_culprit() {
	start_redis 1000 1
	observe redis 'GET missing' 'EXISTS key:1'
	assert_lacks "$said" 'behind EXISTS'
}

test_gzip_in_nginx() {
	prepare /usr/sbin/nginx
	mkdir "$TMP/site"
	echo small >"$TMP/site/index.html"
	seq 150000 >"$TMP/site/large.html"
	cat >"$TMP/conf" <<-END
		daemon off; user root; pid pid; error_log stderr; events {}
		http {
			access_log off; gzip on; gzip_comp_level 9; keepalive_requests 1000000;
			client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
			uwsgi_temp_path t; scgi_temp_path t;
			server { listen 127.0.0.1:$port; root site; }
		}
	END
	serve ./nginx -p "$TMP" -c conf -e stderr
	wait_until pgrep -P "$server" >/dev/null
	investigate http /index.html /large.html
	assert_matches "$said" 'behind GET /large.html .*deflate'
}

test_a_slow_regex_in_flask() {
	prepare $PYTHON
	$PYTHON -c 'import flask, gunicorn' || skip "Flask and gunicorn are not installed"
	serve ./python3 -B -m gunicorn --pythonpath "$HERE" -b "127.0.0.1:$port" app:app
	wait_until $PYTHON -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$port/users/1')"
	investigate http /users/N '/signup?name=aaaaaaaaaaaaaaaaaaa!'
	assert_matches "$said" 'behind GET /signup .*validate_name'
}

test_a_blocked_event_loop_in_node() {
	prepare node
	ldd "$TMP/node" | awk '/libnode/ { print $3 }' | xargs -r cp -t "$TMP"
	LD_LIBRARY_PATH=$TMP serve ./node --perf-basic-prof --no-turbo-inlining "$HERE/app.js" "$port"
	defer rm -f "/tmp/perf-$server.map"
	investigate http /users/N /report
	assert_matches "$said" 'behind GET /report .*buildReport'
}

test_a_hot_handler_in_go() {
	prepare
	need go
	CGO_ENABLED=0 GOCACHE=$BUILD/go-cache go build -ldflags=-s -o "$TMP/app" "$HERE/app.go"
	serve ./app "$port"
	investigate http /users/N /report
	assert_matches "$said" 'on CPU, .*main.buildReport'
	assert_matches "$said" 'op = "GET /report"'
}

test_a_contended_monitor_in_java() {
	prepare
	need "$JDK/bin/javac"
	jdk_copy "$TMP/jdk"
	serve jdk/bin/java -XX:-UsePerfData -Dsun.net.httpserver.nodelay=true "$HERE/App.java" "$port"
	$PYTHON "$HERE/client.py" http "$port" /users/N /rebuild >/dev/null
	investigate http /users/N /rebuild
	assert_matches "$said" 'waiting on a lock.*GET /rebuild.*App.rebuildCache'
}

test_an_unindexed_query_in_mariadb() {
	prepare /usr/sbin/mariadbd
	$PYTHON -c 'import pymysql' || skip "PyMySQL is not installed"
	mkdir "$TMP/data"
	cat >"$TMP/init" <<-END
		create database shop;
		use shop;
		create table orders (id int primary key, email char(20));
		insert into orders select seq, seq from seq_1_to_150000;
	END
	serve ./mariadbd --no-defaults --user=root --datadir="$TMP/data" --socket="$TMP/socket" \
		--bind-address=127.0.0.1 --port="$port" --skip-grant-tables --init-file="$TMP/init" \
		--innodb-log-file-size=16M
	wait_until grep -q 'ready for connections' "$TMP/log"
	investigate mysql 'select email from shop.orders where id = N' \
		"select id from shop.orders where email = 'secretN'"
	assert_matches "$said" 'on CPU, .*(rr_sequential|ha_rnd_next|sub_select)'
	assert_matches "$said" 'op = "select id from shop.orders where email = .1?"'
	assert_lacks "$("$TRACER" export "$TMP/trace" --format ndjson)" secret
}

run_tests
