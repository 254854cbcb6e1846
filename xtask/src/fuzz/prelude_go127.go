// What grammar_go127.txt adds to the prelude.
package main

type cell[T integer] struct{ value T }

type wrapped[T integer] struct {
	tag uint8
	cell[T]
	record
}

type layered struct {
	large
	wrapped[int32]
}

type linked struct{ *record }

func (r record) scaled[T integer](by T) T   { return T(r.a)*by + T(r.c) }
func (r *record) add[T integer](terms ...T) { r.a += int(sum(terms)) }
func (r *record) adder[T integer](by T) func(int) int {
	return func(x int) int { r.b += int32(by); return x + r.a }
}
func (l large) pick[T integer](i T) T                 { return T(l.cells[i&7]) + l.inner.scaled(i) }
func (c cell[T]) as[U integer]() U                    { return U(c.value) }
func (c cell[T]) then[U integer](f func(T) U) cell[U] { return cell[U]{f(c.value)} }
func (c *cell[T]) swap[P interface{ *T }](p P)        { c.value, *p = *p, c.value }
func narrow[From, To integer](v From) To              { return To(v) }

//go:noinline
func (c cell[T]) cross[U integer](u U, turns int) U {
	if turns == 0 {
		return u - U(c.value)
	}
	return U(cell[U]{u + 1}.cross(c.value, turns-1))
}
