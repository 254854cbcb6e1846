// Prints how many allocations each case makes.
package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math/big"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unique"
)

type (
	point  struct{ x, y int }
	circle struct{ radius int }
	name   string
	stack  []int
	pair   struct {
		text   string
		number int
	}
	record struct {
		name string
		list [4]int
	}
	shape interface{ area() int }
	solid interface {
		shape
		volume() int
	}
)

func (p point) area() int        { return p.x * p.y }
func (c *circle) area() int      { return 3 * c.radius * c.radius }
func (c *circle) volume() int    { return c.radius * c.area() }
func (s stack) push(v int) stack { return append(s, v) }

var (
	n, large, total    = 3, 100_000, 0
	flag               bool
	word, text         = "word", strings.Repeat("some text ", 10)
	short, long, spare = []byte(word), []byte(text), make([]byte, 5000)
	runes              = []rune(word)
	numbers, noNumbers = []int{1, 2, 3}, []int(nil)
	channel            = make(chan point, 1)
	source             = io.Reader(strings.NewReader(text))

	table    = map[string]int{"key": 1}
	lists    = map[string][]int{}
	byName   = map[name]int{"key": 1}
	byPair   = map[pair]int{{}: 1}
	byArray  = map[[2]string]int{{}: 1}
	byNested = map[[1]pair]int{{}: 1}
	byAny    = map[any]int{1: 1}

	kept        any
	keptText    string
	keptBytes   []byte
	keptNumbers []int
	keptPoint   point
)

func one() int                        { return 1 }
func same[T any](v T) T               { return v }
func first[T any](all ...T) T         { return all[0] }
func withError[T any](v T) (T, error) { return v, nil }
func boxed[T any](v T) any            { return v }
func boxedNumber(v int) any           { return v }
func sized(size int) []byte           { return make([]byte, size) }
func pushed(s []int, v int) []int     { return append(s, v) }
func newPoint(x int) *point           { return &point{x, x} }
func newShape(radius int) shape       { return &circle{radius} }
func newTable() map[string]int        { return map[string]int{} }
func measure(s shape) int             { return s.area() }
func visit(p *point, f func(*point))  { f(p) }
func report(code int, what string)    { fmt.Fprint(io.Discard, code, what) }

func newCheckedPoint(x int) *point {
	p := new(point)
	for i := range x {
		p.x += i / x
		p.y ^= i % x << x
	}
	return p
}

func counter() func() int {
	count := 0
	return func() int { count++; return count }
}

func upTo(limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < limit && yield(i); i++ {
		}
	}
}

//go:noinline
func collected(count int) []int {
	var s []int
	for i := range count {
		s = append(s, i)
	}
	return s
}

//go:noinline
func collectedInLiteral(count int) []int {
	s := []int{}
	for i := range count {
		s = append(s, i)
	}
	return s
}

//go:noinline
func collectedInResult(count int) (s []int) {
	for i := range count {
		s = append(s, i)
	}
	return
}

//go:noinline
func sameApart[T any](v T) T { return v }

//go:noinline
func relayed[T any](v T) T { return sameApart(v) }

//go:noinline
func ignore[T any](T) {}

//go:noinline
func ignoreAll(...any) {}

//go:noinline
func keep(v any) { kept = v }

//go:noinline
func call(f func()) { f() }

//go:noinline
func sum(s []int) (sum int) {
	for _, v := range s {
		sum += v
	}
	return sum
}

func main() {
	for _, f := range cases {
		// A step may have cut a value too short for its use.
		guarded := func() {
			defer func() { _ = recover() }()
			f()
		}
		fmt.Println(testing.AllocsPerRun(5, guarded))
	}
}
