// Objects and strings that are made later than the source says, and guesses that turn out wrong.
package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
)

type cell struct {
	n    int
	next *cell
}

var cells []*cell

//go:noinline
func keep(c *cell) { cells = append(cells, c) }

// The object changes after the path that keeps it has joined the other.
//
//go:noinline
func changedAfterJoin(keeps bool) int {
	c := cell{n: 1}
	if keeps {
		keep(&c)
	}
	c.n++
	return c.n
}

// Every turn keeps the same object.
//
//go:noinline
func keptInLoop(turns int) {
	c := cell{}
	for range turns {
		keep(&c)
	}
}

// Each turn has an object of its own, which only some keep.
//
//go:noinline
func madeInLoop(turns int, next *cell) (sum int) {
	for i := range turns {
		c := cell{i, next}
		if i%3 == 0 {
			keep(&c)
			c.n += 100
			continue
		}
		sum += c.n
	}
	return sum
}

//go:noinline
func changedBeforeKept(seen map[string]bool, bytes []byte) string {
	name := string(bytes)
	if seen[name] {
		return ""
	}
	bytes[0] = '!'
	seen[name] = true
	return name
}

//go:noinline
func changedBeforeRead(bytes, alias []byte, keeps bool) (string, bool) {
	name := string(bytes)
	alias[0] = '!'
	if keeps {
		return name, false
	}
	return "", name == "abc"
}

// The package puts one type in this interface, but an assertion can find another.
type sized interface{ size() int }

type usual struct{ n int }
type rare struct{ text string }

func (u *usual) size() int { return u.n }
func (r rare) size() int   { return len(r.text) }

//go:noinline
func total(all ...sized) (sum int) {
	for _, s := range all {
		sum += s.size()
	}
	return sum
}

//go:noinline
func asSized(value any) sized { return value.(sized) }

//go:noinline
func wordAt(bytes []byte, at int) uint32 { return binary.LittleEndian.Uint32(bytes[at:]) }

var errOdd = errors.New("odd")

//go:noinline
func half(n int) (int, error) {
	if n%2 != 0 {
		return 0, errOdd
	}
	return n / 2, nil
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return
}

func check(name string, got, want any) {
	if got != want {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

func main() {
	check("not kept", changedAfterJoin(false), 2)
	check("kept", changedAfterJoin(true), 2)
	check("changed after the join", cells[0].n, 2)
	keptInLoop(2)
	check("one object", cells[1], cells[2])
	check("other turns", madeInLoop(5, &cell{n: 7}), 7)
	runtime.GC()
	check("own turns", [3]int{cells[3].n, cells[4].n, cells[4].next.n}, [3]int{100, 103, 7})

	check("changed before kept", changedBeforeKept(map[string]bool{}, []byte("abc")), "abc")
	bytes := []byte("abc")
	_, same := changedBeforeRead(bytes, bytes, false)
	check("changed before read", same, true)

	check("both types", total(&usual{2}, asSized(rare{"abc"})), 5)
	var none *usual
	check("nil pointer", strings.Contains(panicOf(func() { total(none) }), "nil pointer"), true)
	check("nil interface", strings.Contains(panicOf(func() { total(nil) }), "nil pointer"), true)

	words := []byte{1, 0, 0, 0, 2, 0, 0, 0}
	check("last word", wordAt(words, 4), uint32(2))
	check("past the end", panicOf(func() { wordAt(words, 8) }), "runtime error: index out of range [3] with length 0")

	failures := 0
	for i := range 10 {
		if _, err := half(i); err != nil {
			failures++
		}
	}
	check("failures", failures, 5)

	var bits atomic.Uint64
	check("or", [3]uint64{bits.Or(1 << 40), bits.Or(3), bits.And(^uint64(1))}, [3]uint64{0, 1 << 40, 1<<40 | 3})
	check("masked", bits.Load(), uint64(1<<40|2))
	fmt.Println("ok")
}
