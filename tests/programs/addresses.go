// Pointers that pass through integers keep their objects, on the heap where they have to be.
//
// env: GODEBUG=clobberfree=1 GOGC=1
package main

import (
	"fmt"
	"reflect"
	"runtime"
	"syscall"
	"unsafe"
	"weak"
)

type block [8]byte

//go:noinline
func fill(p *block) {
	copy(p[:], "abcdefgh")
}

// scribble overwrites dead frames, and moves the stack.
//
//go:noinline
func scribble(depth int) byte {
	var junk [256]byte
	for i := range junk {
		junk[i] = '#'
	}
	if depth > 0 {
		junk[depth%256] = scribble(depth - 1)
	}
	return junk[7]
}

func tail(p unsafe.Pointer) []byte { return unsafe.Slice((*byte)(p), 4) }

var (
	other block
	two   = map[string]uintptr{"": 2}
)

func header(s *[]byte) *reflect.SliceHeader { return (*reflect.SliceHeader)(unsafe.Pointer(s)) }

// Each gives "cdef" out of an array of its own.
var views = map[string]func() []byte{
	"offset first": func() []byte {
		var b block
		fill(&b)
		return tail(unsafe.Pointer(two[""] + uintptr(unsafe.Pointer(&b))))
	},
	"there and back": func() []byte {
		var b block
		fill(&b)
		return tail(unsafe.Pointer(uintptr(unsafe.Pointer(&b)) + 7 - 5*two[""]/2))
	},
	"rounded": func() []byte {
		var b struct {
			_ uint64
			block
		}
		fill(&b.block)
		return tail(unsafe.Pointer((uintptr(unsafe.Pointer(&b.block))+3)&^7 | 2))
	},
	"last of three": func() []byte {
		var b block
		fill(&b)
		return tail(unsafe.Pointer(uintptr(unsafe.Pointer(&other[2])) - uintptr(unsafe.Pointer(&other)) + uintptr(unsafe.Pointer(&b))))
	},
	"header, at once": func() (s []byte) {
		var b block
		fill(&b)
		h := header(&s)
		h.Cap, h.Data, h.Len = 4, uintptr(unsafe.Pointer(&b[2])), 4
		return s
	},
	"header, moved": func() []byte {
		var b block
		fill(&b)
		s := b[:4:4]
		header(&s).Data++
		(*header(&s)).Data += 1
		return s
	},
	"headers, swapped": func() []byte {
		var b block
		fill(&b)
		s, t := b[2:6], other[2:6]
		header(&s).Data, header(&t).Data = header(&t).Data, header(&s).Data
		return t
	},
	"header, read": func() []byte {
		var b block
		fill(&b)
		s := b[:]
		return tail(unsafe.Pointer(header(&s).Data + two[""]))
	},
	"hidden": func() []byte { return newHolder(3).view() },
	"hidden, stored": func() []byte {
		list := &struct{ first *holder }{}
		list.first = &holder{}
		fill(&list.first.block)
		return list.first.view()
	},
}

type holder struct{ block }

// newHolder is too long for the stock compiler to inline, so its object is on the heap there.
func newHolder(n int) *holder {
	h := new(holder)
	fill(&h.block)
	if n < 0 {
		fill(&other)
	}
	return h
}

//go:nocheckptr
func (h *holder) view() []byte {
	address := uintptr(unsafe.Pointer(&h.block[2]))
	return tail(unsafe.Pointer(address ^ 0))
}

var (
	latest weak.Pointer[block]
	done   = make(chan bool, 1)
)

//go:noinline
func watched() *block {
	p := &new([4]block)[0] // Too large to share its memory with another object.
	fill(p)
	latest = weak.Make(p)
	return p
}

//go:uintptrescapes
func take(addresses ...uintptr) {
	runtime.GC()
	runtime.GC()
	done <- latest.Value() != nil
}

//go:uintptrescapes
//go:nocheckptr
func read(address uintptr) {
	scribble(2000)
	done <- string(tail(unsafe.Pointer(address))) == "abcd"
}

type device struct{}

//go:uintptrescapes
//go:nocheckptr
func (*device) read(address uintptr) { read(address) }

var calls = map[string]func(){
	"variadic": func() { take(1, uintptr(unsafe.Pointer(watched()))) },
	"spread":   func() { take([]uintptr{uintptr(unsafe.Pointer(watched()))}...) },
	"go":       func() { go take([]uintptr{0, uintptr(unsafe.Pointer(watched()))}...) },
	"defer":    func() { defer take(uintptr(unsafe.Pointer(watched()))) },
	"variable": func() { f := take; f(uintptr(unsafe.Pointer(watched()))) },
	"local":    func() { var b block; fill(&b); read(uintptr(unsafe.Pointer(&b))) },
	"local, by a variable": func() {
		var b block
		fill(&b)
		f := read
		f(uintptr(unsafe.Pointer(&b)))
	},
	"local, by a method expression": func() {
		var b block
		fill(&b)
		defer (*device).read(nil, uintptr(unsafe.Pointer(&b)))
	},
	"deferred system call": func() {
		var name syscall.Utsname
		func() {
			defer syscall.Syscall(syscall.SYS_UNAME, uintptr(unsafe.Pointer(&name)), 0, 0)
			scribble(2000)
		}()
		done <- name.Sysname[0] == 'L'
	},
}

func collect() int {
	runtime.GC()
	runtime.GC()
	return 0
}

//go:noinline
func alive(p unsafe.Pointer, _ int) bool { return p == unsafe.Pointer(latest.Value()) }

func main() {
	for name, view := range views {
		s := view()
		scribble(50)
		collect()
		if string(s) != "cdef" {
			fmt.Printf("%s: %q\n", name, s)
		}
	}
	for name, call := range calls {
		go call()
		if !<-done {
			fmt.Println(name, "loses its object")
		}
	}
	if !alive(unsafe.Pointer(reflect.ValueOf(watched()).Pointer()), collect()) {
		fmt.Println("a call comes between reflect's address and its conversion")
	}
	fmt.Println("ok")
}
