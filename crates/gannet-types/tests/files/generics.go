package lib

type Number interface{ ~int | ~float64 }
type Pair[K comparable, V any] struct {
	Key   K
	Value V
}
type Entry[V any] = Pair[string, V]
type Getter[T any] interface{ Get() T }

func (p Pair[_, V]) Get() V                       { return p.Value }
func Map[S ~[]E, E, R any](s S, f func(E) R) []R { return nil }
func Sum[T Number](values ...T) (sum T)           { return sum + 1 }
func Identity[T any](x T) T                       { return x }
func Unwrap[T any](g Getter[T]) T                 { return g.Get() }

package valid

import "lib"

type Celsius float64
type Readings []Celsius
type Tree[T interface{ Less(T) bool }] struct{ left, right *Tree[T] }
type Adder[A Adder[A]] interface{ Add(A) A }
type Array [lenOf * 2]int
type Pointer[P *Array,] struct{}

const lenOf = 2

func New[T any, P interface{ *T }]() P { return new(T) }
func swap[A, B any](a A, b B, n int) {
	if n > 0 {
		swap(b, a, n-1)
	}
}
type Tag[T any] int

func untag[G Tag[T], T any](G) (zero T) { return }
func size[T ~string | ~[]byte](text T) int { return len(text[1:]) + int(text[0]) }

var _ []Celsius = lib.Map(Readings{}, lib.Identity)
var _ float64 = lib.Sum(1, 2.5)
var _ Celsius = lib.Sum(1, Celsius(2))
var _ int = lib.Unwrap(lib.Entry[int]{})
var _ func(string) string = lib.Identity
var _ string = untag(Tag[string](0))
var _ *int = New[int]()
var _ lib.Pair[any, int]

package invalid

import "lib"

type Exact interface{ int | string }
type Mine int

func exact[T Exact](T) {}
func zero[T any]() T   { panic(0) }

var _ = lib.Sum("text")          // error: string is not among the types listed
var _ = lib.Sum(1, Mine(2), 3.5) // error: without losing a part
var _ = lib.Sum(float64(1), Mine(2)) // error: does not match
var _ = zero()                   // error: cannot infer
var _ = zero                     // error: needs type arguments
var _ lib.Pair[func(), int]      // error: does not satisfy comparable
var _ lib.Pair[int]              // error: takes 2 type arguments, not 1
var _ lib.Pair                   // error: needs type arguments
var _ = (zero)[int]() // error: needs type arguments
var _ lib.Number                 // error: can only be a constraint

type _ interface{ ~Mine }        // error: its underlying type is int
type _ interface{ Mine | ~int }  // error: overlaps
type _ interface{ int | error }  // error: it has methods
type Box[T any] struct{ value T }
type Nest struct{ box Box[Nest] } // error: contains itself

func _[T any, N lib.Number](t T, n N) {
	exact(Mine(0)) // error: `~int` in the constraint would allow it
	_ = t == t     // error: allows types that are not comparable
	_ = n % 2      // error: does not apply
	_ = t.(int)    // error: any(...)
	n = 0.5        // error: without losing a part
}

package unbounded

func ping[T any]() { pong[[]T]() } // error: `U` becomes []T
func pong[U any]() { ping[U]() }

func local[T any]() { // error: ever larger arguments
	type inner struct{}
	local[inner]()
}

type Chain[T any] struct{ *Chain[*T] } // error: ever larger arguments

func bounded[T any]() { bounded[T](); bounded[[]int]() }
