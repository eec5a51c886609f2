#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# Each way to get the product, followed from a clone of a local git URL to a trace of a running
# program. The tests share one unoptimised build, and install into their own folders.
. tests/lib/test.sh

SHARED=$(mktemp -d "${TMPDIR:-/tmp}/tracer-test.XXXXXX")
trap 'rm -rf "$SHARED"' EXIT
CLONE=$SHARED/clone

# The tree as it is now, committed or not, and so also where it came from a tarball.
need_clone() {
	local git=(git --git-dir "$SHARED/origin.git" --work-tree .)
	need git
	[ ! -e "$CLONE" ] || return 0
	git init -q --bare "$SHARED/origin.git"
	"${git[@]}" add .
	"${git[@]}" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
		commit -qm test
	git clone -q "file://$SHARED/origin.git" "$CLONE"
}

# make_in FOLDER ARGUMENT...
make_in() {
	env -u MAKEFLAGS -u O -u STATIC make -s -C "$1" -j "$(nproc)" CFLAGS=-O0 "${@:2}"
}

make_() {
	need_clone
	make_in "$CLONE" "$@"
}

# Leaves the source in $TMP/tracer-VERSION.
unpack_tarball() {
	make_ dist
	tar -C "$TMP" -xf "$CLONE"/build/tracer-*.tar.gz
}

# assert_traces TRACER PROGRAM: the program is tests/targets/spans.c.
assert_traces() {
	local program tracer
	need_root
	cd "$TMP" || exit
	mkfifo input
	"$2" 2 50 <input >output &
	program=$!
	exec 3>input
	wait_until grep -q ready output
	"$1" -p $program -e page-faults -o a.trace --json >live.json 2>log 3>&- &
	tracer=$!
	wait_until grep -q attached log
	echo >&3
	exec 3>&-
	wait $program
	wait $tracer
	"$1" report --json a.trace >recorded.json
	assert_eq "$(jq '.spans[] | select(.name == "inner").count' live.json recorded.json)" $'100\n100'
}

test_a_clone_installs_and_traces() {
	local flags
	make_ install PREFIX="$TMP/prefix"
	read -ra flags <<<"$(PKG_CONFIG_PATH=$TMP/prefix/lib/pkgconfig \
		pkg-config --cflags --libs tracer-probe)"
	cc tests/targets/spans.c "${flags[@]}" -o "$TMP/spans"
	assert_eq "$(git -C "$CLONE" status --porcelain)" ""
	assert_traces "$TMP/prefix/bin/tracer" "$TMP/spans"
}

test_the_package_of_the_tarball_traces_a_program_that_cmake_built() {
	local package version
	need dpkg-deb dpkg-shlibdeps cmake
	unpack_tarball
	# Another test shows that its sources are the clone's, so those need not be compiled again.
	make_
	mkdir "$(echo "$TMP"/tracer-*)/build"
	cp -r "$CLONE/build/user" "$TMP"/tracer-*/build
	make_in "$TMP"/tracer-* deb
	package=$(echo "$TMP"/tracer-*/build/tracer_*.deb)
	dpkg-deb --extract "$package" "$TMP/root"
	version=$(dpkg-deb --field "$package" Version)
	assert_eq "$("$TMP/root/usr/bin/tracer" --version)" "tracer $version"
	assert_contains "$(dpkg-deb --field "$package" Depends)" libbpf1
	assert_contains "$(dpkg-deb --field "$package" Depends)" libdw1
	assert_eq "$(dpkg-deb --contents "$package" | awk '$2 != "root/root"')" ""
	[ -s "$TMP/root/usr/share/man/man1/tracer.1.gz" ] || fail "there is no manual"
	grep -q ^ExecStart=/usr/bin/tracer "$TMP/root/usr/lib/systemd/system/tracer-watch.service"
	[ -s "$TMP/root$(dpkg-deb --info "$package" conffiles)" ] || fail "there are no settings"

	cat >"$TMP/CMakeLists.txt" <<-END
		cmake_minimum_required(VERSION 3.13)
		project(user C)
		find_package(tracer 999 QUIET)
		if(tracer_FOUND)
			message(FATAL_ERROR "it passes for a later version")
		endif()
		find_package(tracer $version REQUIRED)
		add_executable(spans "$PWD/tests/targets/spans.c")
		target_link_libraries(spans tracer::probe)
		add_executable(read_file "$PWD/examples/read_file.c")
		target_link_libraries(read_file tracer::tracer)
	END
	cmake -S "$TMP" -B "$TMP/cmake" -DCMAKE_PREFIX_PATH="$TMP/root/usr"
	MAKEFLAGS='' cmake --build "$TMP/cmake"
	assert_traces "$TMP/root/usr/bin/tracer" "$TMP/cmake/spans"
	assert_contains "$("$TMP/cmake/read_file" a.trace)" inner
}

test_the_static_binary_needs_no_other_file() {
	make_ STATIC=1
	mkdir "$TMP/empty"
	cp "$CLONE/build/tracer" "$TMP/empty"
	make_
	assert_contains "$(readelf -d "$CLONE/build/tracer")" libbpf.so
	assert_lacks "$(readelf -ld "$TMP/empty/tracer")" .so
	assert_traces "$TMP/empty/tracer" "$(target spans)"
	cp a.trace empty
	assert_eq "$(chroot empty /tracer report --json /a.trace)" "$(cat recorded.json)"
	empty/tracer watch --process "none$$" -d 1s --dir incidents --listen 0 2>log && fail "it listens"
	assert_contains "$(cat log)" "this static binary lacks libmicrohttpd"
	# The users of a directory service are in no file.
	assert_eq "$(SUDO_UID=54321 SUDO_GID=54321 empty/tracer -e none -- id -u 2>log)" 54321
}

test_the_tarball_holds_the_last_commit() {
	unpack_tarball
	git clone -q "$CLONE" "$TMP/checkout"
	diff -r --exclude .git "$TMP/checkout" "$TMP"/tracer-*
	assert_eq "$(cd "$TMP"/tracer-* && find . -type f -perm -u+x | sort)" \
		"$(git -C "$CLONE" ls-files -s | awk '$1 == 100755 { print "./" $4 }' | sort)"
}

run_tests
