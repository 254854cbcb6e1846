// Descriptors, method sets, generics, equality and maps, as programs and reflect see them.
package main

import (
	"fmt"
	"io"
	"math"
	"reflect"
	"strings"
)

func expect(name string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

type inner struct{ n int }

func (i inner) Get() int   { return i.n }
func (i *inner) Set(n int) { i.n = n }

type outer struct {
	_ [3]string
	inner
	io.Reader
}

type pair[K comparable, V any] struct {
	Key   K `json:"key"`
	Value V
}

func (p pair[K, V]) String() string { return fmt.Sprint(p.Key, "=", p.Value) }

func local[T any]() any {
	type box struct{ value T }
	return box{}
}

func total[T interface{ Get() int }](items ...T) (sum int) {
	for _, item := range items {
		sum += item.Get()
	}
	return
}

func kind(x any) string {
	switch x := x.(type) {
	case nil:
		return "nil"
	case int8, int16, int32, uint8, uint16, uint32, float32:
		return "narrow"
	case fmt.Stringer:
		return x.String()
	case [3]int:
		return fmt.Sprint(x[2])
	}
	return "other"
}

type padded struct {
	flag bool
	_    int
	text string
	real float64
}

func main() {
	o := &outer{inner: inner{1}, Reader: strings.NewReader("x")}
	bound := o.Get
	(*outer).Set(o, 2)
	expect("method value", bound(), 1)
	expect("promoted", total(o, o)+total(*o)+total[interface{ Get() int }](o.inner), 8)
	expect("method sets", []int{reflect.TypeOf(o).NumMethod(), reflect.TypeOf(*o).NumMethod()}, "[3 2]")
	expect("by name", reflect.ValueOf(o).MethodByName("Get").Call(nil)[0], 2)

	p := pair[string, []io.Reader]{Key: "k"}
	expect("instance", fmt.Sprintf("%T", p), "main.pair[string,[]io.Reader]")
	expect("tag", reflect.TypeOf(p).Field(0).Tag.Get("json"), "key")
	expect("local types", []bool{local[int]() == local[int](), local[int]() == local[uint]()}, "[true false]")
	expect("composite", fmt.Sprintf("%T", map[[2]bool]func(...chan<- int) (a, b error){}),
		"map[[2]bool]func(...chan<- int) (error, error)")
	expect("made by reflect", reflect.SliceOf(reflect.TypeOf(o)) == reflect.TypeOf([]*outer{}), true)
	expect("type switch", []string{kind(nil), kind(int16(1)), kind(p), kind([3]int{2: 5}), kind(1)}, "[nil narrow k=[] 5 other]")

	zero := 0.0
	counts := map[padded]int{}
	for _, real := range []float64{zero, -zero, math.NaN(), math.NaN()} {
		counts[padded{text: strings.Repeat("a", 2), real: real}]++
	}
	expect("hashing", []int{len(counts), counts[padded{text: "aa"}]}, "[3 2]")

	large := map[any][200]int{1: {199: 4}}
	expect("large elements", large[1][199]+large["absent"][199], 4)
	expect("extremes", []float64{min(zero, -zero), max(-zero, zero), min(1, math.NaN())}, "[-0 0 NaN]")
	huge := uint64(math.MaxUint64)
	expect("conversions", []any{float32(huge), uint64(float64(huge >> 1)), int8(huge)}, "[1.8446744e+19 9223372036854775808 -1]")
	fmt.Println("ok")
}
