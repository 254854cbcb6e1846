//go:build go1.27

// Literals whose keys are promoted fields, and whose elements are generic functions.
package main

import (
	"fmt"
	"image"
	"reflect"
	"strings"
)

func expect(got, want any) {
	if !reflect.DeepEqual(got, want) {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

type (
	Core struct {
		tag  byte
		X, Y int
	}
	Middle struct {
		Core
		name string
		any  any
	}
	Small struct {
		Z int8
		Core
	}
	Large struct {
		cells [20]int
		Middle
		Y    float64
		next *Large
	}
	Cell[T any]   struct{ value T }
	Holder[T any] struct {
		id int8
		Cell[T]
	}
	Foreign struct{ image.Point }
	Masked  struct{ Core }
)

// A key is looked up in the struct, so this hides nothing from it.
func (Masked) X() {}

var trace string

func step(name string) int {
	trace += name
	return len(trace)
}

func boxed(n int) Large { return Large{X: n, name: "boxed"} }

var (
	fixed    = Large{X: 1, Y: 2, name: "n", tag: 3, any: 4, next: &Large{Core: Core{Y: 5}, any: Small{Y: 6}}}
	computed = Small{Y: step("a"), Z: int8(step("b")), X: step("c")}
	copied   = fixed
	called   = boxed(7)
	table    = []Small{{X: 1}, {Y: 2}, {tag: 3}, {}, {Z: 4, X: 5}, {}, {}, {Y: late}}
	keyed    = map[Small]*Large{{X: 1}: {name: "one"}}
	late     = len(trace)
)

func hold[T any](value T) Holder[T] { return Holder[T]{value: value, id: 1} }

func fill[S ~struct{ Core }](x int) S { return S{X: x} }

func keys() {
	want := Large{Middle: Middle{Core{3, 1, 0}, "n", 4}, Y: 2}
	want.next = &Large{Middle: Middle{Core{Y: 5}, "", Small{0, Core{Y: 6}}}}
	expect(fixed, want)
	expect(copied, want)
	expect(computed, Small{2, Core{0, 3, 1}})
	expect(called.Middle, Middle{Core{X: 7}, "boxed", nil})
	expect(table[4], Small{4, Core{X: 5}})
	expect(table[7], Small{0, Core{Y: 3}})
	expect(keyed[Small{0, Core{X: 1}}].name, "one")

	trace = ""
	large := &Large{X: step("x"), Y: float64(step("y")), any: step("a"), cells: [20]int{step("c")}, tag: byte(step("t"))}
	expect(trace, "xyact")
	expect(*large, Large{[20]int{4}, Middle{Core{5, 1, 0}, "", 3}, 2, nil})

	// The old value is read before any of it is replaced, and what is not named becomes zero.
	small := Small{1, Core{2, 3, 4}}
	small = Small{X: small.Y, Y: small.X}
	expect(small, Small{0, Core{0, 4, 3}})
	*large = Large{X: int(large.tag), tag: byte(large.X)}
	expect(*large, Large{Middle: Middle{Core: Core{1, 5, 0}}})

	expect(hold("s"), Holder[string]{1, Cell[string]{"s"}})
	expect(hold([9]int{8: 1}), Holder[[9]int]{1, Cell[[9]int]{[9]int{8: 1}}})
	expect(Holder[struct{}]{value: struct{}{}, id: 2}.id, int8(2))
	expect(fill[Masked](4), Masked{Core{X: 4}})
	expect(Foreign{Y: 2}.Point, image.Pt(0, 2))
}

func kind[T any](T) string { return reflect.TypeFor[T]().String() }

type Namer func(int8) string

var namers = []Namer{kind}

func through[F ~func(uint) string]() F { return kind }

func inference() {
	pipe := make(chan func(bool) string, 1)
	pipe <- kind
	names := []string{
		namers[0](0),
		struct{ f func(string) string }{kind}.f(""),
		[...]func(error) string{2: kind}[2](nil),
		map[int]Namer{1: kind}[1](0),
		Holder[Namer]{value: kind}.value(0),
		(func([]int) string)(kind)(nil),
		(<-pipe)(true),
		through[func(uint) string]()(0),
	}
	expect(strings.Join(names, " "), "int8 string error int8 int8 []int bool uint")
}

// U+10D50 and U+10D70 are letters since Unicode 16.0.
func newLetters() {
	ty := reflect.TypeFor[struct {
		𐵐, 𐵰 int "\U00010d4a"
	}]()
	expect([]bool{ty.Field(0).IsExported(), ty.Field(1).IsExported()}, []bool{true, false})
	expect(strings.Count(ty.String(), "\"\U00010d4a\""), 2)
}

func main() {
	keys()
	inference()
	newLetters()
	fmt.Println("ok")
}
