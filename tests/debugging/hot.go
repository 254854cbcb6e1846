// Starts a goroutine, allocates and spends its time on known lines of inlined functions.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
)

var state uint64 = 1
var kept []*[1 << 10]byte

func mix(x, by uint64) uint64 {
	return (x/by/by+x)/by*x + x/by // @hot
}

func block[T any]() *T {
	return new(T) // @allocation
}

//go:noinline
func spin(by uint64) {
	x := state
	for range 100_000 {
		x = mix(x, by) // @caller
	}
	state = x
}

func signal(done chan bool) {
	done <- true
}

func main() {
	events, _ := os.Create("trace.out")
	trace.Start(events)
	done := make(chan bool)
	go signal(done)
	<-done
	trace.Stop()

	runtime.MemProfileRate = 1
	for range 4096 {
		kept = append(kept, block[[1 << 10]byte]())
	}
	runtime.GC()
	heap, _ := os.Create("heap.out")
	pprof.WriteHeapProfile(heap)

	processor, _ := os.Create("cpu.out")
	pprof.StartCPUProfile(processor)
	for range 300 {
		spin(3)
	}
	pprof.StopCPUProfile()
}
