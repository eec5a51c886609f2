# shellcheck shell=bash
# SPDX-License-Identifier: BSD-2-Clause
# A JVM of one's own, so that probes reach no other.

JDK=$(printf '%s\n' /usr/lib/jvm/java-??-openjdk-* | tail -n 1)

# jdk_copy FOLDER: the JVM finds its home from libjvm.so, so that sits among links to the rest.
jdk_copy() {
	local file
	cp -rs "$JDK" "$1"
	for file in bin/java lib/libjli.so lib/server/libjvm.so; do
		cp --remove-destination "$JDK/$file" "$1/$file"
	done
}
