// Runs a benchmark whose main function has been renamed, and says what it allocated.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

func main() {
	if name := os.Getenv("PROFILE"); name != "" {
		profile(name)
		return
	}
	benchmark()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Printf("allocated %d %d\n", stats.Mallocs, stats.TotalAlloc)
}

func profile(name string) {
	file, err := os.Create(name)
	if err == nil {
		err = pprof.StartCPUProfile(file)
	}
	if err != nil {
		panic(err)
	}
	defer pprof.StopCPUProfile()
	for start := time.Now(); time.Since(start) < 5*time.Second; {
		benchmark()
	}
}
