// Prints the minimum mutator utilization of a trace for each window, as `go tool trace` computes it.
// Usage: mmu TRACE CAUSES WINDOW...
package main

import (
	"fmt"
	"internal/trace"
	"io"
	"os"
	"strings"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	reader := must(trace.NewReader(must(os.Open(os.Args[1]))))
	var events []trace.Event
	for {
		event, err := reader.ReadEvent()
		if err == io.EOF {
			break
		}
		events = append(events, must(event, err))
	}
	known := map[string]trace.UtilFlags{
		"stw": trace.UtilSTW, "background": trace.UtilBackground, "assist": trace.UtilAssist,
	}
	var flags trace.UtilFlags
	for name := range strings.SplitSeq(os.Args[2], ",") {
		flags |= known[name]
	}
	curve := trace.NewMMUCurve(trace.MutatorUtilizationV2(events, flags))
	for _, window := range os.Args[3:] {
		fmt.Println(curve.MMU(must(time.ParseDuration(window))))
	}
}
