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

	calls   int
	refresh func() // Updates the current function's own variables.
	seen    []any  // What has been printed, and each object that a statement could have changed.
)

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
	ch, ch2 = make(chan int, 8), make(chan int, 1)
	for i, v := range arr[:8] {
		m[i], ms[text(i)], mt[T{i, i, text(i)}], me[i] = v, v, v, v
		mv[i], mb[i], ts[i], msl[i] = T{v, v, s}, Big{y: v, x: [9]int{2: v}}, T{v, v, s}, []int{v}
		ch <- v
	}
	close(ch)
	e, ep, et, eb, ifc, o = k, p, st, big, st, Fields{p, st, sl, m, ts, mt, msl}
	fn = func(x int) int { return out(k, x) }
	seen = append(seen, p, unsafe.Slice(ip, 1), sl, ap, ts, m, ms, mt, me, mv, mb, msl)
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
