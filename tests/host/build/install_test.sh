#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# What `make install` gives works outside the tree, and `make deps` comes before other goals.
. tests/lib/test.sh

# Takes the build as it is.
make_() {
	MAKEFLAGS='' make -s -o all O="$BUILD" "$@"
}

test_destdir_stages_every_file_and_uninstall_removes_them() {
	local file
	make_ install DESTDIR="$TMP/stage" PREFIX=/usr
	for file in bin/tracer include/tracer/{probe,consumer,counters}.h \
		lib/libtracer{.a,.so,.so.1,-probe.a} lib/pkgconfig/tracer{,-probe}.pc \
		share/man/man1/tracer.1 share/bash-completion/completions/tracer; do
		[ -s "$TMP/stage/usr/$file" ] || fail "$file is missing"
	done
	assert_eq "$(ls "$TMP/stage")" usr
	assert_lacks "$(cat "$TMP"/stage/usr/lib/pkgconfig/*)" "$TMP"
	make_ uninstall DESTDIR="$TMP/stage" PREFIX=/usr
	assert_eq "$(find "$TMP/stage" ! -type d)" ""
}

test_a_prefix_that_would_lead_elsewhere_is_refused() {
	local prefix
	# shellcheck disable=SC2088 # as zsh and dash leave it in PREFIX=~/opt
	for prefix in '~/opt' '/my opt'; do
		assert_contains "$(make_ install DESTDIR="$TMP" PREFIX="$prefix" 2>&1 || true)" \
			"PREFIX is \"$prefix\""
	done
	assert_eq "$(ls -A "$TMP")" ""
}

test_the_installed_tracer_traces_a_program_built_with_pkg_config() {
	local flags
	need_root
	make_ install PREFIX="$TMP/prefix"
	read -ra flags <<<"$(PKG_CONFIG_PATH=$TMP/prefix/lib/pkgconfig \
		pkg-config --cflags --libs tracer-probe)"
	cc tests/targets/spans.c "${flags[@]}" -o "$TMP/spans"
	assert_eq "$(readelf -d "$TMP/spans" | grep -o '\[lib.*\]')" "[libc.so.6]"
	cd "$TMP" || exit
	prefix/bin/tracer --json --summary summary -- ./spans 2 50 </dev/null
	assert_eq "$(jq '.spans[] | select(.name == "inner").count' summary)" 100
}

test_libtracer_links_shared_and_static_and_exports_only_its_api() {
	local flags
	make_ install PREFIX="$TMP/prefix"
	export PKG_CONFIG_PATH=$TMP/prefix/lib/pkgconfig
	cat >"$TMP/main.c" <<-END
		#include <stdio.h>
		#include <tracer/consumer.h>
		int main(void) { return puts(tracer_version()) < 0 || tracer_cursor_attach(0, 0, 0); }
	END
	read -ra flags <<<"$(pkg-config --cflags --libs tracer)"
	cc "$TMP/main.c" "${flags[@]}" -o "$TMP/shared"
	assert_contains "$(readelf -d "$TMP/shared")" "[libtracer.so.1]"
	assert_eq "$("$TMP/shared")" "$(pkg-config --modversion tracer)"
	read -ra flags <<<"$(pkg-config --static --cflags --libs tracer)"
	cc -static "$TMP/main.c" "${flags[@]}" -o "$TMP/static"
	assert_eq "$("$TMP/static")" "$(pkg-config --modversion tracer)"
	assert_eq "$(nm -g --defined-only "$TMP"/prefix/lib/libtracer{,-probe}.a |
		awk 'NF == 3 && $3 !~ /^(tracer_|_\.stapsdt\.base$)/')" ""
}

# The compiler that make is given exists only once the stand-in for apt-get has been run.
test_deps_comes_first_even_in_a_parallel_make() {
	mkdir "$TMP/bin"
	printf '#!/bin/sh\nexit 1\n' >"$TMP/bin/dpkg-query"
	printf '#!/bin/sh\nexec "$@"\n' >"$TMP/bin/sudo"
	printf '#!/bin/sh\nexec gcc "$@"\n' >"$TMP/bin/packaged-cc"
	cat >"$TMP/bin/apt-get" <<-END
		#!/bin/sh
		case "\$*" in *" install "*libbpf-dev*) mv $TMP/bin/packaged-cc $TMP/bin/new-cc ;; esac
	END
	chmod +x "$TMP"/bin/*
	PATH=$TMP/bin:$PATH MAKEFLAGS='' make -j4 CC=new-cc O="$TMP/build" deps \
		"$TMP/build/user/base/version.o"
	[ -s "$TMP/build/user/base/version.o" ] || fail "nothing was built"
}

test_the_demo_installs_nothing_that_only_tests_need() {
	mkdir "$TMP/bin"
	printf '#!/bin/sh\nexit 1\n' >"$TMP/bin/dpkg-query"
	printf '#!/bin/sh\nexec "$@"\n' >"$TMP/bin/sudo"
	printf '#!/bin/sh\necho "$*" >%s\nexit 1\n' "$TMP/asked" >"$TMP/bin/apt-get"
	chmod +x "$TMP"/bin/*
	PATH=$TMP/bin:$PATH MAKEFLAGS='' make O="$TMP/build" deps demo && fail "apt-get was not run"
	assert_contains "$(cat "$TMP/asked")" libbpf-dev
	! grep -E 'postgresql|qemu' "$TMP/asked" || fail "it asked for more"
}

run_tests
