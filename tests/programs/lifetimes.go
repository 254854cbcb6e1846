// A variable keeps nothing alive after its last use, with or without optimization.
package main

import (
	"fmt"
	"runtime"
	"weak"
)

type object struct{ words [4]*int }

//go:noinline
func gone(name string, w weak.Pointer[object]) {
	runtime.GC()
	runtime.GC()
	if w.Value() != nil {
		fmt.Println(name, "is still alive")
	}
}

//go:noinline
func parameter(p *object) { gone("a parameter", weak.Make(p)) }

func main() {
	local := new(object)
	gone("a variable", weak.Make(local))
	var addressed object
	gone("an addressed variable", weak.Make(&addressed))
	large := [4]*object{new(object)}
	gone("an element", weak.Make(large[0]))
	parameter(new(object))
	fmt.Println("ok")
}
