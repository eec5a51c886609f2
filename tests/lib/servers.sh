# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# Servers of one's own, on loopback. Each runs a copy of its binary in $TMP, sets $server and $port,
# and is ended with the test. It comes after test.sh.
. tests/lib/openjdk.sh

PYTHON=/usr/bin/python3

free_port() {
	$PYTHON -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# prepare PROGRAM...: copies each into $TMP, and chooses a $port.
prepare() {
	local program
	need $PYTHON "$@"
	for program; do
		cp -L "$(command -v "$program")" "$TMP"
	done
	port=$(free_port)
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

# serve_redis KEYS BYTES
serve_redis() {
	prepare redis-server redis-cli
	mkdir "$TMP/dumps"
	serve ./redis-server --dir dumps --bind 127.0.0.1 --port "$port" --save '' --enable-debug-command yes
	redis-cli -p "$port" debug populate "$1" key "$2" >/dev/null
}

# serve_nginx [DIRECTIVES [LISTEN_OPTION]]: its site has index.html and large.html.
serve_nginx() {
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
			server { listen 127.0.0.1:$port ${2:-}; root site; ${1:-} }
		}
	END
	serve ./nginx -p "$TMP" -c conf -e stderr
	wait_until pgrep -P "$server" >/dev/null
}

# serve_flask FOLDER [OPTION...]: its app.py, under gunicorn. It must have /users/1.
serve_flask() {
	prepare $PYTHON
	$PYTHON -c 'import flask, gunicorn' || skip "Flask and gunicorn are not installed"
	serve ./python3 -B -m gunicorn -b "127.0.0.1:$port" --pythonpath "$@" app:app
	wait_until $PYTHON -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$port/users/1')"
}

# serve_node [OPTION...] FILE
serve_node() {
	prepare node
	ldd "$TMP/node" | awk '/libnode/ { print $3 }' | xargs -r cp -t "$TMP"
	LD_LIBRARY_PATH=$TMP serve ./node --perf-basic-prof "$@" "$port"
	defer rm -f "/tmp/perf-$server.map"
}

# serve_go FILE
serve_go() {
	prepare
	need go
	CGO_ENABLED=0 GOCACHE=$BUILD/go-cache go build -ldflags=-s -o "$TMP/app" "$1"
	serve ./app "$port"
}

# serve_java [OPTION...] FILE
serve_java() {
	prepare
	need "$JDK/bin/javac"
	jdk_copy "$TMP/jdk"
	serve jdk/bin/java -XX:-UsePerfData -Dsun.net.httpserver.nodelay=true "$@" "$port"
}

# Its database "shop" has 150,000 orders, with no index on their email.
serve_mariadb() {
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
}
