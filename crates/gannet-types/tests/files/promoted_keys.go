//go:build go1.27

package lib

type hidden struct{ Open, closed int }
type Public struct{ hidden }

package keys

import "lib"

type Leaf struct{ a, b, twin int }
type Branch struct {
	Leaf
	c int
}
type Other struct{ d, e int }
type Far struct{ f int }
type Side struct{ c int }
type Tree struct {
	Branch
	Other
	*Far
	e string
}

func (Other) method() {}

var (
	_ = Tree{a: 1, d: 2, b: 3, c: 4, e: "own"}
	_ = Tree{Leaf: Leaf{}, c: 1, Far: nil}
	_ = []*Tree{{a: 1}}
	_ = lib.Public{Open: 1}
	_ = lib.Public{closed: 1}      // error: has no field `closed`
	_ = Tree{a: "text"}            // error: expected int
	_ = Tree{a: 1, a: 2}           // error: `a` is given twice
	_ = Tree{a: 1, Branch: Branch{}} // error: `a` and `Branch` are both given
	_ = Tree{Leaf: Leaf{}, b: 1}   // error: `Leaf` and `b` are both given
	_ = Tree{f: 1}                 // error: behind an embedded pointer
	_ = Tree{method: nil}          // error: is a method
	_ = Tree{Leaf.a: 1}            // error: is not the name of a field
	_ = struct{ Branch; Side }{c: 1} // error: is ambiguous
)

func _[P ~struct{ Branch }]() P { return P{a: 1} }

package older // go1.26

type Inner struct{ a int }

var _ = struct{ Inner }{a: 1} // error: a promoted field as the key of a literal needs go1.27 or later
