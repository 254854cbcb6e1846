// What the statements of order.txt work on.
package main

import (
	"fmt"
	"hash/fnv"
	"strings"
	"unsafe"
)

type T struct {
	a, b int
	s    string
}

type Big struct {
	x    [9]int
	y, z int
}

type I interface{ M(int) int }

// Each of these holds one value.
type (
	Word      struct{ w int }
	Cell      [1]int
	Text1     struct{ s string }
	Pointer1  struct{ p *T }
	Byte1     struct{ b byte }
	Any1      struct{ e any }
	Texts1    [1]string
	Pointers1 [1]*T
	Anys1     [1]any
	Nested1   [1]Word
	Halves1   [1]int32
	Float1    struct{ f float64 }
	Padded1   struct {
		_ struct{}
		w int
	}
)

func (v Word) M(x int) int      { return out(v, x) }
func (v Cell) M(x int) int      { return out(v, x) }
func (v Text1) M(x int) int     { return out(v, x) }
func (v Pointer1) M(x int) int  { return out(v, x) }
func (v Byte1) M(x int) int     { return out(v, x) }
func (v Any1) M(x int) int      { return out(v, x) }
func (v Texts1) M(x int) int    { return out(v, x) }
func (v Pointers1) M(x int) int { return out(v, x) }
func (v Anys1) M(x int) int     { return out(v, x) }
func (v Nested1) M(x int) int   { return out(v, x) }
func (v Halves1) M(x int) int   { return out(v, x) }
func (v Float1) M(x int) int    { return out(v, x) }
func (v Padded1) M(x int) int   { return out(v, x) }

// Addresses differ between builds, so these print what they point to.
func (v Pointer1) String() string  { return fmt.Sprint(*v.p) }
func (v Pointers1) String() string { return fmt.Sprint(*v[0]) }

// Fields repeats some variables, so that they can also be reached by a selector.
type Fields struct {
	p   *T
	t   T
	sl  []int
	m   map[int]int
	ts  []T
	mt  map[T]int
	msl map[int][]int
}

var (
	c, h          int
	fl            bool
	s             string
	st            T
	big           Big
	o             Fields
	p             *T
	ip            *int
	arr           [160]int
	ap            *[160]int
	sl            []int
	bs            []byte
	rs            []rune
	ts            []T
	m             map[int]int
	ms            map[string]int
	mt            map[T]int
	me            map[any]int
	mv            map[int]T
	mb            map[int]Big
	msl           map[int][]int
	e, ep, et, eb any
	ifc           I
	fn            func(int) int
	ch, ch2, ch3  chan int
	word          Word
	cell          Cell
	text1         Text1
	pointer1      Pointer1
	byte1         Byte1
	any1          Any1
	mw            map[Word]int
	mc            map[Cell]int
	mx            map[Text1]int
	mp            map[Pointer1]int
	mh            map[Halves1]int
	ml            map[Word][17]int

	calls   int
	refresh func() // Updates the current function's own variables.
	seen    []any  // What has been printed, and each object that a statement could have changed.
)

// Where a call in a map literal inlines to a constant, the stock compiler can make it before the calls
// to its left, which the specification forbids.
//
//go:noinline
func out(values ...any) int {
	seen = append(seen, fmt.Sprint(values...))
	return 2
}

func text(k int) string { return strings.Repeat(string(rune('A'+k))+"bcd", 30+k) }

func renew() {
	k := calls & 31
	calls++
	c, h, fl, s = k, 64+k, k&1 == 1, text(k)
	st, p, ip, big = T{k, k, s}, &T{k, k, s}, new(k), Big{y: k, x: [9]int{2: k}}
	sl, ap, ts, bs, rs = make([]int, 160+k), new([160]int), make([]T, 32), []byte(s), []rune(s)
	for i := range arr {
		arr[i], sl[i], ap[i] = (k+3*i)&31, (k+3*i)&31, (k+3*i)&31
	}
	m, ms, mt, me = map[int]int{}, map[string]int{}, map[T]int{}, map[any]int{}
	mv, mb, msl = map[int]T{}, map[int]Big{}, map[int][]int{}
	word, cell, text1, pointer1, byte1, any1 = Word{k}, Cell{k}, Text1{s}, Pointer1{p}, Byte1{byte(k)}, Any1{k}
	mw, mc, mx, mp = map[Word]int{}, map[Cell]int{}, map[Text1]int{}, map[Pointer1]int{pointer1: k}
	mh, ml = map[Halves1]int{}, map[Word][17]int{}
	ch, ch2 = make(chan int, 8), make(chan int, 1)
	for i, v := range arr[:8] {
		m[i], ms[text(i)], mt[T{i, i, text(i)}], me[i] = v, v, v, v
		mv[i], mb[i], ts[i], msl[i] = T{v, v, s}, Big{y: v, x: [9]int{2: v}}, T{v, v, s}, []int{v}
		mw[Word{i}], mc[Cell{i}], me[Word{i}], me[Cell{i}] = v, v, v, v
		mx[Text1{text(i)}], mh[Halves1{int32(i)}], ml[Word{i}] = v, v, [17]int{v}
		ch <- v
	}
	close(ch)
	e, ep, et, eb, ifc, o = k, p, st, big, st, Fields{p, st, sl, m, ts, mt, msl}
	fn = func(x int) int { return out(k, x) }
	seen = append(seen, p, unsafe.Slice(ip, 1), sl, ap, ts, m, ms, mt, me, mv, mb, msl, mw, mc, mx, mh)
	refresh()
}

func F() int                { renew(); return c }
func F2() (int, int)        { renew(); return c, c }
func FB() bool              { renew(); return fl }
func FS() []int             { renew(); return sl }
func FA() [160]int          { renew(); return arr }
func FStr() string          { renew(); return s }
func FBs() []byte           { renew(); return bs }
func FM() map[int]int       { renew(); return m }
func FT() T                 { renew(); return st }
func FW() Word              { renew(); return word }
func FP() *T                { renew(); return p }
func FBig() Big             { renew(); return big }
func FE() any               { renew(); return e }
func FI() I                 { renew(); return ifc }
func FF() func(int) int     { renew(); return fn }
func G(x, y int) int        { return out(x, y) }
func V(x ...int) int        { return out(x) }
func E(x, y any) int        { return out(x, y) }
func VE(x ...any) int       { return out(x) }
func B(x bool, y int) int   { return out(x, y) }
func Gen[X any](x, y X) int { return out(x, y) }
func Inl(x, y int) int      { return (5*x + y) & 31 }
func (t T) M(x int) int     { return out(t, x) }
func (t *T) P(x int) int    { return out(*t, x) }
func (t Big) M(x int) int   { return out(t, x) }

type function = func()

type program struct {
	seed      uint64
	functions []function
}

func try(f function) {
	// Which of a statement's operands panics first is not compared.
	defer func() {
		if recover() != nil {
			seen = nil
		}
	}()
	calls, seen, refresh = 0, nil, func() {}
	renew()
	f()
	out(c, st, arr, s, big, fl, sl, o.sl)
}

func main() {
	for _, program := range programs {
		sum := fnv.New64()
		for _, f := range program.functions {
			try(f)
			fmt.Fprint(sum, seen...)
		}
		fmt.Println("program", program.seed, sum.Sum64())
	}
}
