// Allocates in instances of every form and in expressions of several lines, and writes a heap profile.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

type ID int

type Node struct {
	next *Node
	Name string `json:"name"`
}

func (*Node) String() string { return "node" }

var kept any

//go:noinline
func keepAny[T any](T) { kept = new([100]T) }

//go:noinline
func keepComparable[T comparable](T) { kept = new([100]T) }

//go:noinline
func keepStringer[T fmt.Stringer](T) { kept = new([100]T) }

func keepInlined[K comparable, V any](map[K]V) { kept = new([100]K) }

type Box[T any] struct{}

//go:noinline
func (*Box[T]) Fill() { kept = new([100]T) }

//go:noinline
func (Box[T]) Nested() { call(func() { kept = new([100]T) }) }

//go:noinline
func call(f func()) { f() }

//go:noinline
func keepLiteral(name string) {
	var (
		first  = Node{Name: name}
		second Node
	)
	kept = &[]any{
		&Node{
			next: &first,
			Name: fmt.Sprint(
				&second,
			),
		},
		name,
		func() string {
			return name
		},
	}
}

func main() {
	runtime.MemProfileRate = 1
	keepAny(ID(1))
	keepAny(2)
	keepAny([]ID{})
	keepAny(Node{})
	keepAny(&Node{})
	keepAny[error](nil)
	keepAny(runtime.MemStats{})
	keepComparable(&Node{})
	keepStringer(&Node{})
	keepInlined(map[ID]byte{})
	new(Box[ID]).Fill()
	Box[string]{}.Nested()
	keepLiteral(os.Args[0])
	runtime.GC()
	heap, _ := os.Create("heap.out")
	pprof.WriteHeapProfile(heap)
}
