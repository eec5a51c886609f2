# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# A PostgreSQL server of one's own. It runs a copy of the binary, so that probes reach no other
# server, and listens only on a Unix socket in its folder. It takes root, to run as nobody.

PG_BIN=$(printf '%s\n' /usr/lib/postgresql/*/bin/postgres | sort -V | tail -n 1)
PG_BIN=${PG_BIN%/*}
as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups env -i -C /)

# postgres_start FOLDER [OPTION...]: sets $postmaster, and the variables that clients go by.
postgres_start() {
	local home=$1/postgres
	chmod a+x "$1"
	install -d -o 65534 "$home"
	cp "$PG_BIN/postgres" "$home"
	"${as_nobody[@]}" "$PG_BIN/initdb" --no-sync -A trust -U postgres "$home/data" >"$home/log"
	"${as_nobody[@]}" "$home/postgres" -D "$home/data" -k "$home" -p 5432 -c listen_addresses= \
		-c fsync=off -c autovacuum=off "${@:2}" >>"$home/log" 2>&1 &
	postmaster=$!
	# These would take a client to another server.
	unset PGHOSTADDR PGSERVICE
	export PGHOST=$home PGPORT=5432 PGUSER=postgres PGDATABASE=postgres
	until "$PG_BIN/pg_isready" -q; do
		kill -0 "$postmaster" || return 1
		sleep 0.02
	done
}

postgres_stop() {
	kill -QUIT "$postmaster"
	wait "$postmaster" || true
}
