// Ordinary calls in Go, one of them inlined.
package main

import "syscall"

var sink int

func cpuMilliseconds() int64 {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return (usage.Utime.Nano() + usage.Stime.Nano()) / 1e6
}

//go:noinline
func burn() {
	for end := cpuMilliseconds() + 150; cpuMilliseconds() < end; {
		for turn := 0; turn < 200000; turn++ { sink += turn } // sampled
	}
}

func inlined() {
	burn() // sampled
}

//go:noinline
func outer() {
	inlined() // sampled
}

func main() {
	outer() // sampled
}
