// SPDX-License-Identifier: BSD-2-Clause
// Functions for --func: they grow their stacks, change threads and panic.
package main

import (
	"runtime"
	"sync"
	"time"
)

// Its frames are large, so a new goroutine's stack has to move.
//
//go:noinline
func callsRecurse(depth int) int {
	var frame [512]int
	frame[depth] = 1
	if depth > 0 {
		frame[0] = callsRecurse(depth - 1)
	}
	return frame[0] + frame[depth]
}

//go:noinline
func callsSleep(word string) int {
	time.Sleep(time.Millisecond)
	runtime.Gosched()
	return len(word)
}

//go:noinline
func callsPanic(round int) {
	if round%2 == 1 {
		panic(round)
	}
}

//go:noinline
func callsRecover(round int) {
	defer func() { _ = recover() }()
	callsPanic(round)
}

//go:noinline
func callsExit(round int) {
	if round%2 == 1 {
		runtime.Goexit()
	}
}

func callsSmall(n int) int { return n + 1 }

var callsByValue = callsSmall

func makeCalls(rounds int) {
	var group sync.WaitGroup
	for round := 0; round < rounds; round++ {
		group.Add(1)
		go func(round int) {
			defer group.Done()
			callsRecurse(callsSmall(callsByValue(7)))
			callsSleep("word")
			callsRecover(round)
			callsExit(round)
		}(round)
	}
	group.Wait()
}

func init() {
	modes["calls"] = func() { makeCalls(100) }
}
