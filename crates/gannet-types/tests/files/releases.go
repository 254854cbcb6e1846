package methods // go1.26

type T struct{}

func (T) m[P any]() {} // error: type parameters

package inference // go1.26

func g[T any](T)         {}
func two[A, B any](A, B) {}

type F func(int)

func _[P F | func(int), Q func(int) | func(bool)](c chan F, list []F) {
	_ = []F{g}                         // go1.26 error: needs type arguments
	_ = map[int]F{1: g}                // go1.26 error: needs type arguments
	_ = struct{ f F }{g}               // go1.26 error: needs type arguments
	_ = F(g)                           // go1.26 error: needs type arguments
	c <- g                             // go1.26 error: needs type arguments
	var _ P = g                        // go1.26 error: needs type arguments
	var _ Q = g                        // error: needs type arguments
	_ = any(g)                         // error: needs type arguments
	_ = []F{(g)}                       // error: needs type arguments
	_ = append(list, g)                // error: needs type arguments
	_ = []func(int, int){two[int]}     // error: cannot infer
}

package old // go1.20

func g[T any](T) {}

var _ = []func(int){g} // error: needs

package checks

func each(func(...int) bool) {}

type T struct{ field int }

func _(b []byte) {
	for range each { // go1.27 error: its yield function is variadic
	}
	copy(nil, b) // error: `nil`
	_ = T. // go1.27 error: is a field
		field // go1.26 error: is a field
}

package letters

var 𐵊 int // go1.26 error: U+10D4A
