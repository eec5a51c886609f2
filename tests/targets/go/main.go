// SPDX-License-Identifier: BSD-2-Clause

// Works in known functions, each for so much CPU time: main MODE...
package main

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

var sink uint64

func cpuTime() time.Duration {
	var usage syscall.Rusage

	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func repeat(total time.Duration, work func()) {
	for end := cpuTime() + total; cpuTime() < end; {
		work()
	}
}

func mix(x uint64) uint64 {
	return (x*x + 1) * (x ^ x>>7) % 1000003 // in mix
}

//go:noinline
func planted(rounds int) {
	x := sink
	for i := 0; i < rounds; i++ {
		x = mix(x) // in planted
	}
	sink = x
}

//go:noinline
func usual() {
	for i := uint64(0); i < 20000; i++ {
		sink += sink ^ i
	}
}

//go:noinline
func handle(slow bool) {
	begin()
	usual()
	if slow {
		planted(1000000) // in handle
	}
	end()
}

//go:noinline
func nap() {
	syscall.Nanosleep(&syscall.Timespec{Nsec: 3e6}, nil)
}

//go:noinline
func descend(depth int, work func()) {
	var filler [40]uint64

	if depth == 0 {
		work()
	} else {
		descend(depth-1, work)
	}
	sink += filler[sink%40]
}

//go:noinline
func readClock() {
	for i := 0; i < 10000; i++ {
		sink += uint64(time.Now().UnixNano())
	}
}

var modes = map[string]func(){
	"tail": func() {
		count := 0
		repeat(time.Second, func() { count++; handle(count%30 == 0) })
	},
	"naps": func() {
		for i := 0; i < 20; i++ {
			descend(20, nap)
		}
	},
	"clock": func() { repeat(200*time.Millisecond, readClock) },
	// This goroutine never yields, so each of the other's turns follows a preemption.
	"rivals": func() {
		var turns int32

		runtime.GOMAXPROCS(1)
		go func() {
			for atomic.AddInt32(&turns, 1) < 30 {
				time.Sleep(time.Nanosecond)
				repeat(5*time.Millisecond, usual)
			}
		}()
		for atomic.LoadInt32(&turns) < 30 {
			descend(1, usual)
		}
	},
	// This thread does nothing but take signals.
	"signals": func() {
		pid, tid := os.Getpid(), syscall.Gettid()
		repeat(600*time.Millisecond, func() {
			for i := 0; i < 100; i++ {
				syscall.Tgkill(pid, tid, syscall.SIGURG)
			}
		})
	},
	"wait": func() {
		println("ready")
		os.Stdin.Read(make([]byte, 1))
	},
}

func main() {
	runtime.LockOSThread()
	for _, mode := range os.Args[1:] {
		modes[mode]()
	}
}
