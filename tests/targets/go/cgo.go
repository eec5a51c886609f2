// SPDX-License-Identifier: BSD-2-Clause

package main

/*
#include <unistd.h>
#include <tracer/probe.h>

static void begin(void) { TRACER_BEGIN("request"); }
static void end(void) { TRACER_END("request"); }

static void spin(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}
*/
import "C"

import "time"

func begin() { C.begin() }
func end()   { C.end() }

//go:noinline
func spinInC() { C.spin() }

//go:noinline
func napInC() { C.usleep(3000) }

func init() {
	modes["c"] = func() {
		repeat(200*time.Millisecond, spinInC)
		for i := 0; i < 20; i++ {
			napInC()
		}
	}
}
