// No load is made that the program would not make, and a recovered fault finds every earlier store.
// The stock compiler drops the first store of `writes`.
package main

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"syscall"
)

type tally struct{ count, stage int }

//go:noinline
func (t *tally) walk(data []byte) (sum int) {
	t.count = 0
	for _, b := range data {
		sum = sum*31 + int(b)
		t.count++
	}
	return sum
}

//go:noinline
func (t *tally) stages(good, bad *byte) byte {
	t.stage = 1
	first := *good
	t.stage = 2
	second := *bad
	t.stage = 3
	return first + second
}

//go:noinline
func (t *tally) writes(bad *byte) {
	_ = *bad
	t.stage = 4
	*bad = 1
	t.stage = 5
}

//go:noinline
func increment(out, in []byte) {
	for i, b := range in {
		out[i] = b + 1
	}
}

//go:noinline
func gather(out, present, data []byte) {
	for i := range present {
		var v byte
		if present[i] != 0 {
			v = data[i]
		}
		out[i] = v
	}
}

//go:noinline
func scale(out, in []byte, factor *byte) {
	for i, b := range in {
		if b != 0 {
			b += *factor
		}
		out[i] = b
	}
}

func faults(f func()) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() { expect("a fault", recover() != nil, true) }()
	f()
}

func expect[T comparable](what string, got, want T) {
	if got != want {
		fmt.Println(what, "is", got, "and not", want)
	}
}

// edge gives 100 bytes that are followed by a page with this protection.
func edge(protection int) []byte {
	page := syscall.Getpagesize()
	data, err := syscall.Mmap(-1, 0, 2*page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil || syscall.Mprotect(data[page:], protection) != nil {
		panic("no memory")
	}
	return data[page-100:]
}

func main() {
	closed, readOnly := edge(syscall.PROT_NONE), edge(syscall.PROT_READ)
	out, zeros := make([]byte, len(closed)), make([]byte, len(closed))
	t := new(tally)

	faults(func() { t.walk(closed) })
	expect("the count", t.count, 100)
	faults(func() { t.stages(&closed[0], &closed[100]) })
	expect("the stage at a load", t.stage, 2)
	faults(func() { t.writes(&readOnly[100]) })
	expect("the stage at a store", t.stage, 4)
	faults(func() { increment(out, closed) })
	expect("what is written before a load", bytes.Count(out, []byte{1}), 100)
	faults(func() { increment(readOnly, zeros) })
	expect("what is written before a store", bytes.Count(readOnly, []byte{1}), 100)

	present := append(bytes.Repeat([]byte{1}, 100), zeros[100:]...)
	gather(out, present, closed)
	scale(out, zeros, &closed[100])
	fmt.Println("ok")
}
