// At every address of the program, the runtime can follow the inlined calls out to their function.
package main

import (
	"fmt"
	"reflect"
	"runtime"
)

func main() {
	start, checked := reflect.ValueOf(main).Pointer(), 0
	for runtime.FuncForPC(start-1) != nil {
		start--
	}
	for pc := start; runtime.FuncForPC(pc) != nil; pc++ {
		// Only an address that is not the last has its inlined calls expanded.
		frames, depth := runtime.CallersFrames([]uintptr{pc + 1, 1}), 0
		for frame, more := frames.Next(); more; frame, more = frames.Next() {
			if depth++; depth > 100 {
				panic("a cycle of inlined calls in " + frame.Function)
			}
		}
		checked++
	}
	if checked < 100_000 {
		panic(checked)
	}
	fmt.Println("ok")
}
