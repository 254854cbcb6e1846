// Defer, panic, recover, range-over-func, and the frames that the runtime reports.
package main

import (
	"fmt"
	"iter"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

func expect(name string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

func caught(f func()) (cause any) {
	defer func() { cause = recover() }()
	f()
	return nil
}

func conditional(early, fail bool) (trace []int) {
	defer func() { trace = append(trace, 1); recover() }()
	if early {
		return []int{0}
	}
	defer func(n int) { trace = append(trace, n) }(len(trace) + 2)
	if fail {
		panic("stop")
	}
	return []int{9}
}

func inLoop() (trace []int) {
	for i := range 3 {
		defer func() { trace = append(trace, i) }()
	}
	return
}

func unnamedResult() int {
	defer func() { recover() }()
	defer func() { panic("late") }()
	return 7
}

func pairs(yield func(int, int) bool) {
	for i := range 9 {
		if !yield(i/3, i%3) {
			return
		}
	}
}

func nested() (trace []int) {
	defer func() { trace = append(trace, -1) }()
rows:
	for row := range slices.Values([]int{0, 1, 2}) {
		for x, y := range pairs {
			switch {
			case row == 0 && y == 1:
				continue rows
			case row == 1 && x == 1:
				defer func() { trace = append(trace, -2) }()
				return append(trace, 100)
			}
			trace = append(trace, 10*row+y)
		}
	}
	return nil
}

func where() string {
	pc, file, line, _ := runtime.Caller(1)
	return fmt.Sprint(runtime.FuncForPC(pc).Name(), " ", filepath.Base(file), ":", line)
}

func inlined() string {
//line elsewhere.go:40
	return where()
}

func start(stack chan string) { go report(stack) }

func report(stack chan string) { stack <- string(debug.Stack()) }

type value struct{ n int }

func (v value) get() int { return v.n }

var getter interface{ get() int } = (*value)(nil)

// A goroutine goes on exiting after one of its deferred calls has recovered a panic.
func exitPastRecovery() (trace []string) {
	done := make(chan bool)
	go func() {
		defer close(done)
		defer func() { trace = append(trace, "outer") }()
		func() {
			defer func() { trace = append(trace, fmt.Sprint(recover())) }()
			defer panic("inner")
			runtime.Goexit()
		}()
		trace = append(trace, "returned")
	}()
	<-done
	return trace
}

// A thread ends with the goroutine that is locked to it.
func endThreads() (ended int) {
	for range 20 {
		done := make(chan int)
		go func() {
			runtime.LockOSThread()
			done <- 1
		}()
		ended += <-done
	}
	return ended
}

func main() {
	expect("ended threads", endThreads(), 20)
	expect("early return", conditional(true, false), "[0 1]")
	expect("normal return", conditional(false, false), "[9 2 1]")
	expect("recovered", conditional(false, true), "[2 1]")
	expect("loop", inLoop(), "[2 1 0]")
	expect("unnamed result", unnamedResult(), 7)
	expect("jumps out of loop bodies", nested(), "[0 10 11 12 100 -2 -1]")
	expect("exit past a recovery", exitPastRecovery(), "[inner outer]")
	expect("position", inlined(), "main.inlined elsewhere.go:40")
	stack := make(chan string)
	start(stack)
	expect("creator", strings.Contains(<-stack, "created by main.start in"), true)

	var stubborn iter.Seq[int] = func(yield func(int) bool) { yield(1); yield(2) }
	expect("ignored break", caught(func() {
		for range stubborn {
			break
		}
	}), "runtime error: range function continued iteration after function for loop body returned false")

	s, n := make([]int, 2, 4), 5
	expect("index", caught(func() { _ = s[n] }), "runtime error: index out of range [5] with length 2")
	expect("slice", caught(func() { _ = s[:n] }), "runtime error: slice bounds out of range [:5] with capacity 4")
	expect("shift", caught(func() { _ = 1 << (2 - n) }), "runtime error: negative shift amount")
	expect("assertion", caught(func() { _ = any(n).(string) }), "interface conversion: interface {} is int, not string")
	expect("wrapper", caught(func() { getter.get() }), "value method main.value.get called using nil *value pointer")
	fmt.Println("ok")
}
