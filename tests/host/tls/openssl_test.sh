#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Requests in TLS 1.2 and 1.3, on new connections and older ones, with --tls and without.
. tests/lib/test.sh
. tests/host/usdt/attach.sh

HERE=$PWD/tests/host/tls
NAMED='[[8,"http","GET /large","200"],[8,"http","GET /small","200"],[8,"http","GET /users/{id}","404"]]'

# copy PROGRAM: with its libssl or libnode, in a folder of its own, whose libraries it must be told of.
copy() {
	local folder=$TMP/copy-of-${1##*/}
	mkdir "$folder"
	cp -L "$1" "$folder"
	ldd "$1" | awk '/libssl|libnode/ { print $3 }' | xargs -r cp -L -t "$folder"
}

prepare() {
	need_root
	need jq openssl /usr/bin/python3 "$1"
	copy "$(command -v "$1")"
	copy /usr/bin/python3
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost \
		-keyout "$TMP/key.pem" -out "$TMP/cert.pem" 2>/dev/null
	echo hello >"$TMP/small"
	head -c 200000 /dev/zero >"$TMP/large"
	port=$(/usr/bin/python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
}

listens() {
	: 2>/dev/null <>"/dev/tcp/127.0.0.1/$port"
}

# serve NAME ARGUMENT...: also starts the client.
serve() {
	env -C "$TMP" LD_LIBRARY_PATH="$TMP/copy-of-$1" "$TMP/copy-of-$1/$1" "${@:2}" &
	server=$!
	wait_until listens
	LD_LIBRARY_PATH=$TMP/copy-of-python3 start "$TMP/copy-of-python3/python3" -I "$HERE/clients.py" "$port"
}

serve_nginx() {
	prepare /usr/sbin/nginx
	cat >"$TMP/nginx.conf" <<-EOF
		daemon off; master_process off; pid nginx.pid; error_log stderr crit;
		events {}
		http {
			access_log off; root .; keepalive_timeout 1h;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
			uwsgi_temp_path .; scgi_temp_path .;
			ssl_protocols TLSv1.2 TLSv1.3; ssl_certificate cert.pem; ssl_certificate_key key.pem;
			server { listen 127.0.0.1:$port ssl; }
		}
	EOF
	serve nginx -p "$TMP" -c nginx.conf -e stderr
}

has_no_connections() {
	! awk -v port="$(printf ':%04X$' "$port")" '$2 ~ port && $4 ~ /01|08/' /proc/net/tcp | grep -q .
}

# trace PID OPTION...
trace() {
	attach "$@" --max-overhead none
	step
	wait_until has_no_connections
	detach
	finish
	kill "$server"
	assert_lacks "$(cat "$TMP/messages")" warning
}

counts() {
	spans "map(select(.name == \"$1\").fields | [.protocol, .op, .status]) | group_by(.) |
		map([length] + .[0])"
}

test_handshakes_are_no_requests() {
	serve_nginx
	trace "$server"
	assert_eq "$(counts socket:request)" '[[24,"tls",null,null]]'
}

test_requests_to_nginx_are_named() {
	serve_nginx
	trace "$server" --tls
	assert_eq "$(counts socket:request)" "$NAMED"
	assert_lacks "$(spans .)" secret
}

test_calls_of_python_are_named() {
	serve_nginx
	trace "$workload" --tls
	assert_eq "$(counts socket:call)" "$NAMED"
}

test_requests_to_node_are_named() {
	prepare node
	serve node "$HERE/server.js" "$port"
	trace "$server" --tls
	assert_eq "$(counts socket:request)" "$NAMED"
}

test_a_program_without_openssl_is_pointed_out() {
	need_root
	cp /bin/true "$TMP"
	assert_contains "$("$TRACER" --tls -- "$TMP/true" 2>&1)" '--tls found no SSL_read()'
	assert_contains "$("$TRACER" --tls --sockets none -- "$TMP/true" 2>&1)" 'which --sockets none leaves out'
}

run_tests
