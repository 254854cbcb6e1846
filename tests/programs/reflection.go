// Func values that reflect makes may live in a frame, and must survive a move of the stack.
package main

import (
	"reflect"
	"runtime"
)

//go:noinline
func grow(depth int) int {
	var pad [64]int
	if depth == 0 {
		runtime.GC()
		return 0
	}
	pad[depth%64] = grow(depth - 1)
	return pad[0] + 1
}

type grower struct{ depth int }

func (g grower) Grow() { grow(g.depth) }

func madeFunc(depth int) {
	body := func([]reflect.Value) []reflect.Value { grow(depth); return nil }
	reflect.MakeFunc(reflect.TypeFor[func()](), body).Interface().(func())()
}

func methodValue(depth int) {
	reflect.ValueOf(grower{depth}).Method(0).Interface().(func())()
}

func main() {
	for depth := range 30 {
		for _, call := range []func(int){madeFunc, methodValue} {
			done := make(chan bool)
			go func() { call(depth * 40); done <- true }()
			<-done
		}
	}
	println("ok")
}
