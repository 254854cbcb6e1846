// Types, results and lists of deferred calls that are large enough to be compiled differently.
package main

import (
	"fmt"
	"reflect"
	"runtime"
)

func expect(name string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

type (
	deep   struct{ inDeep, Hidden int }
	shared struct{}
	left   struct {
		deep
		shared
	}
	right struct {
		shared
		inRight int
	}
	root struct {
		left
		*right
		a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, b0, b1, b2, b3, b4, b5, b6, b7, b8, b9 int
		c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, d0, d1, d2, d3, d4, d5, d6, d7, d8, d9 int
		e0, e1, e2, e3, e4, e5, e6, e7, e8, e9, f0, f1, f2, f3, f4, f5, f6, f7, f8, f9 int
		g0, g1, g2, g3                                                                 string
	}
)

func (deep) Deep() string      { return "deep" }
func (deep) Shadowed() string  { return "deep" }
func (right) Shadowed() string { return "right" }
func (right) Hidden() string   { return "right" }
func (left) Both()             {}
func (right) Both()            {}
func (shared) Twice()          {}
func (*left) ByPointer()       {}
func (*right) Through()        {}

func methods(value any) (names []string) {
	for method := range reflect.TypeOf(value).Methods() {
		names = append(names, method.Name)
	}
	return names
}

func promotion() {
	n := 0
	next := func() int { n++; return n }
	r := root{left{deep: deep{inDeep: n}}, &right{inRight: 2},
		0, 1, 2, 3, 4, 5, 6, 7, 8, next(), 0, 1, 2, 3, 4, 5, 6, 7, 8, next(),
		0, 1, 2, 3, 4, 5, 6, 7, 8, next(), 0, 1, 2, 3, 4, 5, 6, 7, 8, next(),
		0, 1, 2, 3, 4, 5, 6, 7, 8, next(), 0, 1, 2, 3, 4, 5, 6, 7, 8, next(),
		"", "a", fmt.Sprint(n), "c"}
	expect("a wide literal", []any{r.a8, r.a9, r.f9, r.g1, r.g2}, "[8 1 6 a 6]")
	expect("selectors", []any{r.inDeep, r.inRight, r.Deep(), r.Shadowed(), r.Hidden()}, "[6 2 deep right right]")
	expect("methods of the value", methods(r), "[Deep Hidden Shadowed Through]")
	expect("methods of the pointer", methods(&r), "[ByPointer Deep Hidden Shadowed Through]")
}

func grow(depth int) {
	var room [64]int
	if depth > 0 {
		grow(depth - 1 + room[depth%64])
	}
}

func manyDefers(mask int) (log []int) {
	note := func(p *int) { runtime.GC(); log = append(log, *p) }
	defer func() { recover() }()
	defer note(new(0))
	if mask&1 != 0 {
		defer note(new(1))
	}
	defer note(new(2))
	for i := range 2 {
		defer note(new(3 + i))
	}
	defer note(new(5))
	if mask&2 != 0 {
		defer note(new(6))
	}
	defer grow(2000)
	defer note(new(7))
	defer note(new(8))
	if mask&4 != 0 {
		panic("recovered")
	}
	return
}

type huge [20 << 20]byte

//go:noinline
func filled(i int) (h huge) { h[i] = byte(i); return }

func inlined(p *huge) huge { return *p }

func hugeResults() {
	a, b := filled(1), filled(2)
	c := inlined(&a)
	a[1]++
	expect("huge results", []byte{a[1], a[2], b[1], b[2], c[1], filled(3)[3], inlined(&b)[2]}, "[2 0 0 2 1 3 2]")
}

func main() {
	promotion()
	expect("deferred calls", manyDefers(2), "[8 7 6 5 4 3 2 0]")
	expect("deferred calls and a panic", manyDefers(5), "[8 7 5 4 3 2 1 0]")
	hugeResults()
	fmt.Println("ok")
}
