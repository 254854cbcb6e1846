// Package-level variables whose values are worked out at compile time.
package main

import (
	"errors"
	"fmt"
	"unsafe"
)

func expect(name string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

type pair struct{ a, b int }

type holder struct {
	p, q *pair
	name string
	e    any
}

func newPair(a, b int) *pair                 { return &pair{b, a} }
func twice(p *pair) holder                   { return holder{p: p, q: p} }
func twiceBytes(b []byte) [2][]byte          { return [2][]byte{b, b} }
func boxed[T any](x T) holder                { return holder{e: x} }
func narrow(x int) uint16                    { return uint16(int8(x)) }
func widen(x uint64) []int64                 { return []int64{int64(x), int64(uint32(x))} }
func list(first int, rest ...string) []any   { return []any{first, rest} }
func greet(name string) string               { return "hello, " + name }
func greeter(name string) *holder            { return &holder{name: greet(name + "!"), p: newPair(1, 2)} }
func second() *int                           { return &table[1].b }
func (p pair) copies() []pair                { return []pair{p, p} }
func pick(f func(string) string) func() bool { return nil }

var (
	table = [2]pair{{1, 2}, {3, 4}}

	one, another   = newPair(1, 2), newPair(1, 2)
	same           = one
	literal        = &pair{5, 6}
	literalCopy    = literal
	numbers        = []int{1, 2}
	numbersCopy    = numbers
	tableCopy      = table
	shared         = twice(&pair{7, 8})
	sharedOriginal = twice(literal)
	sharedBytes    = twiceBytes([]byte("ab"))
	errA, errB     = errors.New("x"), errors.New("x")
	inBoxes        = []holder{boxed(1.5), boxed("s"), boxed(pair{1, 2}), boxed[error](nil), boxed(literal)}
	inAny          = any(errors.New("inner"))
	converted      = []any{narrow(0x180), widen(1<<63 + 5)}
	lists          = [][]any{list(1), list(2, "a", "b"), list(3, []string{"c"}...)}
	nested         = greeter("you")
	member         = second()
	copies         = pair{1, 2}.copies()
	nothing        = pick(greet)
	runes          = []rune("é\xe2\x82x\xff")
	address        = uintptr(unsafe.Pointer(&table[1]))
)

// A copy has the value that the original has at its turn.
var (
	counter = 1
	before  = counter
	during  = pair{counter, bump()}
	after   = counter
	passed  = newPair(counter, 0)
	_       = bump()
	_       = counter + 1
	_       = pair{a: bump()}
	last    = counter
)

//go:noinline
func bump() int { counter++; return counter }

// A table is filled at its turn too, whether or not the linker could drop it.
var (
	lookup = map[string]int{"a": counter, "b": 2, "c": 3, "d": 4, "e": last}
	found  = lookup["a"] + bump()
)

func init() {}

func init() {
	if false {
		panic("dead")
	}
}

func init() { counter += 100 }

func main() {
	expect("calls", []any{*one, one != another, same == one, errA != errB, errA}, "[{2 1} true true true x]")
	expect("copies of pointers", []bool{literalCopy == literal, &numbersCopy[0] == &numbers[0]}, "[true true]")
	table[0].a = 9
	expect("a copy of an array", tableCopy, "[{1 2} {3 4}]")
	expect("an argument used twice", []bool{shared.p == shared.q, sharedOriginal.q == literal}, "[true true]")
	expect("bytes used twice", &sharedBytes[0][0] == &sharedBytes[1][0], true)
	expect("interfaces", []any{inBoxes[0].e, inBoxes[1].e, inBoxes[2].e, inBoxes[3].e == nil, inBoxes[4].e == any(literal), inAny},
		"[1.5 s {1 2} true true inner]")
	expect("integers", converted, "[65408 [-9223372036854775803 5]]")
	expect("variadic calls", fmt.Sprint(lists, lists[0][1].([]string) == nil), "[[1 []] [2 [a b]] [3 [c]]] true")
	expect("nested calls", []any{nested.name, *nested.p, member == &table[1].b, copies, nothing == nil},
		"[hello, you! {2 1} true [{1 2} {1 2}] true]")
	expect("runes", runes, "[233 65533 65533 120 65533]")
	expect("an address", address == uintptr(unsafe.Pointer(&table[1])), true)
	expect("turns", []int{before, during.b, after, passed.b, last, lookup["a"], found, counter}, "[1 2 2 2 4 4 9 105]")
	fmt.Println("ok")
}
