//go:build go1.27

package lib

type Seq[E any] []E

func (s Seq[E]) Map[F any](f func(E) F) Seq[F] { return Seq[F]{f(s[0])} }
func (s *Seq[E]) Add[P interface{ *E }](p P)   { *s = append(*s, *p) }

type Plain struct{ Seq[int] }

func (Plain) Zero[N ~int | ~uint]() N { return 0 }
func (Plain) hidden[_ any]()          {}

package user

import "lib"

func text(int) string { return "" }
func same[T any](x T) T { return x }

func _(s lib.Seq[int], p lib.Plain, n int) {
	var _ lib.Seq[string] = s.Map(text)
	var _ lib.Seq[int] = p.Map(same)
	var _ func(func(int) bool) lib.Seq[bool] = p.Map
	var _ func(*lib.Plain, *int) = (*lib.Plain).Add
	var _ uint = p.Zero[uint]()
	s.Add(&n)
	s.Add(new(string))        // error: does not satisfy
	_ = p.Zero[string]        // error: string does not satisfy
	_ = p.Zero[int, int]      // error: `Zero` takes 1 type argument, not 2
	_ = p.Zero()              // error: cannot infer the type argument for `N` of `Zero`
	_ = p.Zero                // error: needs type arguments
	_ = (p.Zero)[int]         // error: needs type arguments
	_ = lib.Plain.Add[*int]   // error: has a pointer receiver
	lib.Seq[int]{}.Add(&n)    // error: has no address
	p.hidden[int]()           // error: has no field or method
	var _ int = s.Map(text)   // error: expected int
	var _ func(int) = p.Map   // error: does not match
}

package declarations

type T struct{ field int }
type G[A any] struct{}

func (T) sees[S ~[]E, E any](s S) E      { return s[0] }
func (T) _[P any]()                      {}
func (T) init[T any](T)                  {}
func (G[A]) outer[P ~[]A](p P) A         { return p[0] }
func (g G[A]) swap[P any](a A, p P)      { G[P]{}.swap(p, a) }
func (T) twice[P, P any]()               {} // error: `P`
func (G[A]) again[A any]()               {} // error: `A`
func (t T) receiver[t any]()             {} // error: `t`
func (G[A]) bare[P A]()                  {} // error: type parameter
func (T) field[P any]()                  {} // error: both a field and a method
func (G) lacking[P any]()                {} // error: needs type arguments
func (G[A, B]) surplus[P any]()          {} // error: the receiver names 2
func (T) bodiless[P any]()                  // error: has no body

func _(g G[int]) {
	g.lacking[int]()
	g.surplus[int]()
}

package interfaces

type T struct{}

func (T) M[_ any]()    {}
func (T) Get[P any]() (p P) { return }

type Deep struct{ Inner }
type Inner struct{}

func (Inner) M() {}

type Hiding struct {
	T
	Deep
}

func get[X any](interface{ Get() X }) {}
func need[X interface{ M() }](X)      {}

var _ interface{ M() } = Deep{}
var _ interface{ M() } = T{}      // error: has type parameters, so it satisfies no interface
var _ interface{ M() } = Hiding{} // error: has type parameters

func _(i interface{ M() }) {
	get(T{})  // error: does not match
	need(T{}) // error: has type parameters
	_ = i.(T) // error: can never hold
}

package syntax

type I interface{ M[P any]() } // error: cannot have type parameters

package growing

type T struct{}

func (t T) own[P any]() { t.own[*P]() } // error: ever larger

type G[A any] struct{} // error: ever larger

func (G[A]) through[P any]() { G[P]{}.through[[]A]() }

type H[A any] struct{}

func (h H[A]) finite[P any]() { h.finite[[]A]() }

package order

type T struct{}

func (T) read[P any]() int { return v }

var v = T.read[int](T{}) // error: its own initialization

package older // go1.26

import "lib"

type T struct{}

func (T) m[P any]() {} // error: a method with type parameters needs go1.27 or later

var _ = lib.Plain{}.Zero[int]()
