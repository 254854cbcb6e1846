// Generic code that reads a value as another type, on paths that only suitable types take.
package main

import (
	"fmt"
	"runtime"
	"unsafe"
)

var (
	pointer unsafe.Pointer
	address uintptr
)

// deepen makes the stack move, with every frame above it.
//
//go:noinline
func deepen(depth int) {
	var room [64]int
	if depth > 0 {
		deepen(depth - 1 + room[depth%64])
	}
	runtime.KeepAlive(&room)
}

//go:noinline
func asPointer[V any](isPointer bool, v V) {
	deepen(1000)
	if isPointer {
		pointer = *(*unsafe.Pointer)(unsafe.Pointer(&v))
	}
}

//go:noinline
func asAddress[V any](v V) uintptr {
	deepen(1000)
	return *(*uintptr)(unsafe.Pointer(&v))
}

func onNewStack(f func()) {
	done := make(chan bool)
	go func() { f(); close(done) }()
	<-done
}

func main() {
	onNewStack(func() { asPointer(false, [2]int64{1, 2}) })
	onNewStack(func() {
		var local int
		if address = asAddress([2]*int{&local}); address != uintptr(unsafe.Pointer(&local)) {
			panic("an address was read before the stack moved")
		}
	})
	fmt.Println("ok")
}
