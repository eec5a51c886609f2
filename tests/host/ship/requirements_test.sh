#!/bin/bash
# SPDX-License-Identifier: BSD-2-Clause
# On a system whose tools will not do, the build says which, and compiles nothing.
. tests/lib/test.sh

# stand_in NAME SCRIPT
stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"$TMP/$1"
	chmod +x "$TMP/$1"
}

# refusal ARGUMENT...: what make says.
refusal() {
	if env -u MAKEFLAGS -u STATIC make -s O="$TMP/build" "$@" "$TMP/build/tracer" 2>&1; then
		fail "it was built"
	fi
	[ -z "$(find "$TMP" -path "$TMP/build/*" -name '*.o')" ] || fail "something was compiled"
}

test_each_tool_that_is_too_old_is_named() {
	local said
	printf 'Name: libbpf\nDescription: old\nVersion: 0.5.0\n' >"$TMP/libbpf.pc"
	stand_in clang 'echo 11'
	stand_in bpftool 'echo "Usage: bpftool gen skeleton FILE"'
	said=$(PKG_CONFIG_PATH=$TMP refusal CLANG="$TMP/clang" BPFTOOL="$TMP/bpftool")
	assert_contains "$said" "libbpf is 0.5.0, and it takes 1.1"
	assert_contains "$said" "clang is version 11, and it takes 14"
	assert_contains "$said" "bpftool is older than"
}

test_each_tool_that_is_missing_is_named() {
	local said
	said=$(PKG_CONFIG_LIBDIR=$TMP refusal CLANG="$TMP/none" BPFTOOL="$TMP/none")
	assert_contains "$said" "files of libdw are missing"
	assert_contains "$said" "none is missing"
	assert_contains "$said" "there is no bpftool"
}

test_a_libiberty_that_knows_no_rust_is_named() {
	ar rcs "$TMP/libiberty.a"
	assert_contains "$(refusal LDFLAGS="-L$TMP")" "libiberty is missing, or older"
}

test_a_wrapper_with_no_bpftool_behind_it_is_explained() {
	local said
	stand_in bpftool 'echo "WARNING: bpftool not found for kernel" >&2; exit 2'
	said=$(refusal BPFTOOL="$TMP/bpftool")
	assert_contains "$said" linux-tools-generic
}

test_the_static_libelf_of_elfutils_0_192_is_explained() {
	local said
	echo 'void eu_search_tree_fini(void); void elf_end(void) { eu_search_tree_fini(); }' |
		cc -x c -c - -o "$TMP/elf_end.o"
	ar rcs "$TMP/libelf.a" "$TMP/elf_end.o"
	said=$(refusal STATIC=1 LDFLAGS="-L$TMP")
	assert_contains "$said" "elfutils 0.192"
}

run_tests
