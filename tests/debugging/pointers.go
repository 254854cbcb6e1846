// Uses unsafe.Pointer rightly, and then in the wrong way that its argument names.
package main

import (
	"os"
	"reflect"
	"unsafe"
)

var kept any

func onHeap[T any]() *T {
	p := new(T)
	kept = p
	return p
}

func view[T any](p unsafe.Pointer) *T { return (*T)(p) }

//go:nocheckptr
func hide(p unsafe.Pointer) unsafe.Pointer {
	address := uintptr(p)
	return unsafe.Pointer(address ^ 0)
}

func main() {
	words := onHeap[[8]int64]()
	p, address := unsafe.Pointer(words), uintptr(unsafe.Pointer(words))
	header := reflect.SliceHeader{Data: address}
	kept = []any{
		view[[16]int32](p),
		(*int64)(unsafe.Add(p, 1)),
		(*[1 << 30]int64)(p)[:8:8],
		unsafe.Pointer((uintptr(p) + 63) &^ 7),
		unsafe.Pointer(reflect.ValueOf(words).Pointer()),
		unsafe.Pointer(header.Data),
		unsafe.Slice(&words[1], 7),
		unsafe.String((*byte)(p), 64),
		hide(p),
	}
	switch os.Args[1] {
	case "misaligned":
		kept = (**int)(unsafe.Add(p, 1))
	case "wide":
		kept = view[[9]int64](p)
	case "sliced":
		kept = (*[1 << 30]int64)(p)[:1:9]
	case "beyond":
		kept = unsafe.Pointer(uintptr(p) + 64)
	case "added":
		kept = unsafe.Add(p, 64)
	case "stale":
		kept = unsafe.Pointer(address)
	case "slice":
		kept = unsafe.Slice(&words[1], 8)
	case "string":
		kept = unsafe.String((*byte)(p), 65)
	case "local":
		var local [8]int64
		println(view[[9]int64](unsafe.Pointer(&local))[0])
	}
}
