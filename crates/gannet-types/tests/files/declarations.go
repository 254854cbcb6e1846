package lib

type Point struct {
	X, Y   int
	hidden bool
}

func Distance(a, b Point) int { return 0 }
func helper()                 {}

package valid

import (
	. "lib"
	other "lib"
	"unsafe"
)

type List struct {
	next *List
	all  map[Key]List
}
type Key struct{ p *List }
type Alias = List
type Visitor interface{ Visit(Node) }
type Node interface {
	Visitor
	Accept(interface{ error })
}
type Sized chan [unsafe.Sizeof(func(c Sized) { <-c })]byte

func (*Alias) Len() int { return Distance(Point{}, other.Point{X: 1}) }

var early, late = later, 1
var later = new(late + 1)

package invalid

import (
	"lib"
	unused "lib" // error: imported but never used
	"missing"    // error: cannot find the package
)

type Direct struct{ d [1]Direct } // error: contains itself
type Ping struct{ p Pong }        // error: `Pong` needs `Ping`
type Pong struct{ p Ping }
type Loop = []Loop // error: defined in terms of itself

var first = read() // error: `read` needs `first`

func read() int { return first }

const circular = circular + 1 // error: defined in terms of itself

const viaLiteral = len([1]func(){func() { _ = viaLiteral }}) // error: in terms of itself

var twice int
var twice string // error: the other declaration is here

type Shape struct{ area int }

func (Shape) area()      {} // error: both a field and a method
func (Shape) Draw()      {}
func (*Shape) Draw()     {} // error: two methods named `Draw`
func (lib.Point) Scale() {} // error: not declared in this package
func init(int)           {} // error: no parameters

var _ = lib.distance       // error: did you mean `Distance`?
var _ = lib.helper         // error: does not export
var _ = lib.Point{}.hidden // error: belongs to another package
var _ = lib.Point{1, 2, true} // error: `hidden` of lib.Point is not exported
var _ = strings.ToUpper    // error: add `import "strings"`
var _ = missing.Anything
var _ map[[]int]bool // error: cannot be the key

package endless

type Grows[T any] interface { // error: an unnamed interface that embeds it again
	Next() interface{ Grows[[]T] }
}

package directives

import _ "unsafe"

//go:noinline
//go:generate anything at all
func fine() {}

//go:linkname pulled runtime.nanotime
func pulled() int64

func bodiless() // error: has no body

//go:noinline // error: just before a function
var misplaced int

//go:noescape
func escapes() {} // error: only for functions without a body

//go:systemstack // error: only for the standard library
func internal() {}

//go:embed file.txt // error: needs its file to import "embed"
var text string

package old // go1.17

type Set[T comparable] struct{} // error: needs go1.18

func _(s []int) {
	_ = (*[1]int)(s)
	_ = [1]int(s) // error: needs go1.20
	_ = min(1, 2) // error: needs go1.21
	for range 3 { // error: needs go1.22
	}
	_ = new(1) // error: needs go1.26
}
