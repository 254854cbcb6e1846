// What must stay off the heap, beside look-alikes that must not.
//
// needs: optimization
package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	number int
	kept   any
	text   = "key"
	raw    = []byte("key")
	table  = map[string]int{"key": 1}
	lock   sync.Mutex
)

type point struct{ x, y int }

//go:noinline
func add(values ...int) (sum int) {
	for _, v := range values {
		sum += v
	}
	return
}

//go:noinline
func apply(f func()) { f() }

//go:noinline
func same(p *point) *point { return p }

func upTo(n int) []int {
	var s []int
	for i := range n {
		s = append(s, i)
	}
	return s
}

//go:noinline
func keepIfOdd(p point) int {
	p.y++
	if p.x&1 == 1 {
		kept = &p
		p.y++
		return p.y
	}
	return p.y
}

func complainUnless(holds bool, values ...any) {
	if !holds {
		kept = values
	}
}

//go:noinline
func intern(known map[string]string, bytes []byte) string {
	name := string(bytes)
	if old, ok := known[name]; ok {
		return old
	}
	known[name] = name
	return name
}

func expect(name string, want float64, f func()) {
	if got := testing.AllocsPerRun(10, f); got != want {
		panic(fmt.Sprintf("%s: %v allocations, want %v", name, got, want))
	}
}

func main() {
	expect("variadic", 0, func() { number = add(number, 2, 3) })
	expect("closure", 0, func() { n := 0; apply(func() { n++ }); number = n })
	expect("through a result", 0, func() { number = same(&point{1, number}).y })
	expect("kept result", 1, func() { kept = same(&point{1, number}) })
	expect("constant in an interface", 0, func() { kept = 123456 })
	expect("short concatenation", 0, func() { number = len(text + "-" + text) })
	expect("bytes as a key", 0, func() { number = table[string(raw)] })
	expect("string as bytes", 0, func() { number = bytes.IndexByte([]byte(text), 'y') })
	expect("defer", 0, func() { lock.Lock(); defer lock.Unlock() })
	expect("small make", 0, func() { number = add(append(make([]int, 0, 8), 1, 2)...) })
	expect("small map", 0, func() { m := map[int]int{}; m[number]++; number = len(m) })
	expect("short append", 0, func() { var s []int; s = append(s, number); number = add(s...) })
	// Windows may fill a buffer after the call has returned, so there it is pinned on the heap.
	if runtime.GOOS != "windows" {
		expect("func value of another package", 0, func() { os.Stdin.Read(make([]byte, 8)[:0]) })
	}
	expect("captured constant", 0, func() { n := 5000; apply(func() { kept = n }) })
	long, order, size := strings.Repeat("x", 100), make([]int, 50), len(text)
	expect("long string as bytes", 0, func() {
		for _, b := range []byte(long) {
			number += int(b)
		}
	})
	expect("long string compared as bytes", 0, func() { _ = bytes.HasPrefix([]byte(long), raw) })
	expect("long string changed as bytes", 1, func() { b := []byte(long); b[size]++; number = int(b[3]) })
	expect("map of unknown size", 0, func() { m := make(map[int]int, len(text)); m[number]++; number = len(m) })
	expect("appended and returned", 1, func() { order = upTo(len(text) + 1) })
	expect("appended and assigned", 1, func() {
		var s []int
		for i := range len(text) {
			s = append(s, i)
		}
		order = s
	})
	expect("appended, returned and dropped", 0, func() { number = add(upTo(len(text))...) })
	expect("sort with captures", 0, func() {
		calls, keys := 0, [4]int{number}
		slices.SortFunc(order, func(a, b int) int { calls++; return keys[a&3] - keys[b&3] })
		number = calls
	})
	expect("iterator", 0, func() {
		for i, v := range slices.All(raw) {
			number += i + int(v)
		}
	})
	expect("kept on another path", 0, func() { number = keepIfOdd(point{2, size}) })
	expect("kept on this path", 1, func() { number = keepIfOdd(point{3, size}) })
	expect("arguments of a check that holds", 0, func() { complainUnless(size > 0, text, size+1000) })
	known, name := map[string]string{}, []byte(long)
	expect("name that is known already", 0, func() { text = intern(known, name)[:3] })
	fmt.Println("ok")
}
