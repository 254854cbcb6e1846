//go:build go1.27

// Methods that have type parameters of their own, in every form.
package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

func expect[T comparable](got, want T) {
	if got != want {
		_, _, line, _ := runtime.Caller(1)
		panic(fmt.Sprintf("line %d: got %v, want %v", line, got, want))
	}
}

func panicOf(f func()) (text string) {
	defer func() { text = fmt.Sprint(recover()) }()
	f()
	return
}

type Counter struct{ n int }

func (c Counter) Show[P any](p P) string          { return fmt.Sprintf("%d %T %v", c.n, p, p) }
func (c Counter) Size[P any]() uintptr            { return unsafe.Sizeof(*new(P)) }
func (c Counter) Both[P, Q any](p P, q Q) string  { return fmt.Sprintf("%T %T", p, q) }
func (c Counter) First[S ~[]E, E any](s S) E      { return s[c.n] }
func (c Counter) Plain() int                      { return c.n }
func (c *Counter) Add[N ~int | ~int8](steps ...N) { c.n += int(total(steps)) }
func (c *Counter) IsNil[_ any]() bool             { return c == nil }

func total[N ~int | ~int8](steps []N) (sum N) {
	for _, step := range steps {
		sum += step
	}
	return sum
}

type List[E any] []E

func (l List[E]) Map[F any](f func(E) F) (mapped List[F]) {
	for _, e := range l {
		mapped = append(mapped, f(e))
	}
	return mapped
}

func (l List[X]) Pairs[K any](key K) iter.Seq2[K, X] {
	return func(yield func(K, X) bool) {
		for _, x := range l {
			if !yield(key, x) {
				return
			}
		}
	}
}

func (l *List[E]) Push[P interface{ *E }](p P)          { *l = append(*l, *p) }
func (l List[E]) Into[H interface{ From(E) H }]() (h H) { return h.From(l[0]) }
func (l List[_]) Len[N ~uint8 | ~float64]() N           { return N(len(l)) }
func (l List[E]) Texts() List[string]                   { return l.Map(func(e E) string { return fmt.Sprint(e) }) }
func (l List[E]) Swap[P any](p P, depth int) (out string) {
	if depth > 0 {
		// The receiver's argument is the method's own parameter, and the reverse.
		out = List[P]{p}.Swap(l[0], depth-1)
	}
	return fmt.Sprintf("%T/%T ", l[0], p) + out
}

type Label string

func (Label) From(n int) Label { return Label("#" + strconv.Itoa(n)) }

func calls() {
	c := Counter{1}
	expect(c.Show[int8](2), "1 int8 2")
	expect(c.Show(2.5), "1 float64 2.5")
	expect((&c).Show('a'), "1 int32 97")
	expect(c.Size[[3]int16](), 6)
	expect(c.Both[uint](1, "q"), "uint string")
	expect(c.First(List[string]{"a", "b"}), "b")
	expect(c.Both(func() (int, error) { return 0, nil }()), "int <nil>")
	c.Add(1, 2)
	c.Add([]int8{127, 1}...)
	c.Add[int]()
	expect(c.n, -124)
	expect((*Counter)(nil).IsNil[int](), true)

	l, four := List[int]{1, 2}, 4
	l.Push(&four)
	expect(strings.Join(l.Map(strconv.Itoa), ""), "124")
	expect(strings.Join(l.Texts(), ""), "124")
	expect(l.Map(strconv.Itoa).Map(func(s string) bool { return s == "2" })[1], true)
	expect(l.Into[Label](), "#1")
	expect(l.Len[float64]()/2, 1.5)
	expect(l.Swap("p", 2), "int/string string/int int/string ")
	for key, x := range l.Pairs("key") {
		expect(key+strconv.Itoa(x), "key1")
		break
	}
	expect(rand.New(rand.NewPCG(1, 2)).N(int8(1)), 0)
}

type (
	Inner struct {
		pad [3]int
		Counter
	}
	Outer struct {
		flag bool
		*Inner
		List[Label]
	}
	Wrapped[E any] struct{ List[E] }

	Shower struct{}
	Deep   struct{ Shower }
	// The generic Show hides the deeper one that is not generic.
	Hiding struct {
		Counter
		Deep
	}
)

func (Shower) Show(int) string { return "hidden" }

func promotion() {
	o := Outer{Inner: &Inner{Counter: Counter{5}}, List: List[Label]{"x"}}
	o.Add(2)
	expect(o.Show(true), "7 bool true")
	expect(o.Map(func(l Label) int { return len(l) })[0], 1)
	expect(struct{ Outer }{o}.Show[any](nil), "7 <nil> <nil>")
	expect(Hiding{}.Show(1), "0 int 1")
	expect(strings.Contains(panicOf(func() { Outer{}.Show(1) }), "nil pointer"), true)
}

func apply[A, B any](f func(A) B, a A) B { return f(a) }

func mapper[E, F any]() func(Wrapped[E], func(E) F) List[F] { return Wrapped[E].Map }

var (
	showText                             = Counter.Show[string]
	showThrough func(*Outer, int) string = (*Outer).Show
	showBound                            = Counter{early}.Show[bool]
	size                                 = Counter{}.Size[int32]()
	early                                = len(showText(Counter{}, ""))
)

func values() {
	c := Counter{1}
	show, add := c.Show[int], c.Add[int8]
	var other func(string) string = c.Show
	add(1, 2)
	expect(show(0), "1 int 0")
	expect(other("s"), "1 string s")
	expect(apply(c.Show, uint(3)), "4 uint 3")
	expect(strings.Contains(panicOf(func() { _ = (*Counter)(nil).Show[int] }), "nil pointer"), true)

	o := Outer{Inner: &Inner{}}
	Outer.Add(o, 1)
	(*Outer).Add[int8](&o, 2)
	(*Inner).Add(o.Inner, 4)
	(*Counter).Add(&o.Counter, 8)
	expect(Counter.Show(o.Counter, 0), "15 int 0")
	expect((*Counter).Show(&o.Counter, 0), "15 int 0")
	expect(Inner.Both[int8](*o.Inner, 0, 0.5), "int8 float64")
	expect(struct{ *Inner }.Show(struct{ *Inner }{o.Inner}, 1), "15 int 1")
	expect(showThrough(&o, 3), "15 int 3")
	expect(showBound(true), "9 bool true")
	expect(size, 4)
	expect(mapper[int, string]()(Wrapped[int]{List[int]{7}}, strconv.Itoa)[0], "7")
	expect(strings.Contains(panicOf(func() { (*Counter).Show(nil, 0) }), "nil pointer"), true)
	table := map[string]func(Counter, int) string{"show": Counter.Show[int]}
	expect(table["show"](c, 2), "4 int 2")
}

func (c *Counter) Catch[E any](into *E) { *into, _ = recover().(E) }
func (c Counter) Send[E any](to chan<- string, e E) {
	to <- c.Show(e)
}

func postponed() {
	c, results := Counter{1}, make(chan string, 2)
	go c.Send(results, "go")
	expect(<-results, "1 string go")
	func() {
		defer c.Send(results, c.n)
		defer c.Add(10)
		c.n++
	}()
	expect(<-results, "1 int 1")
	expect(c.n, 12)

	var caught [4]int
	for i := range caught {
		func() {
			switch bound := c.Catch[int]; i {
			case 0:
				defer c.Catch(&caught[i])
			case 1:
				defer bound(&caught[i])
			case 2:
				defer (*Counter).Catch(&c, &caught[i])
			case 3:
				defer (*Inner).Catch(&Inner{}, &caught[i])
			}
			panic(i + 1)
		}()
	}
	expect(caught, [4]int{1, 2, 3, 4})
}

func caller() string {
	pcs := make([]uintptr, 1)
	runtime.Callers(2, pcs)
	frame, _ := runtime.CallersFrames(pcs).Next()
	return frame.Function
}

type Box[T any] struct{ v T }

func (Counter) Where[P any]() string { return caller() }
func (*Box[T]) Where[P any]() string { return caller() }

//go:noinline
func (Box[T]) Inside[P any]() func() string {
	return func() string { return caller() }
}

func (b Box[T]) Local[P, Q any]() (any, any) {
	type plain struct {
		t T
		p P
	}
	type own[R any] struct{ q Q }
	return plain{}, own[bool]{}
}

func names() {
	expect(Counter{}.Where[int](), "main.Counter.Where[...]")
	expect(new(Box[[]int]).Where[[2]int](), "main.(*Box[...]).Where[...]")
	expect(Box[int]{}.Inside[string]()(), "main.Box[...].Inside[...].func1")

	plain, own := Box[int]{}.Local[string, Label]()
	expect(fmt.Sprintf("%T %T", plain, own), "main.plain[int,string,main.Label] main.own[int,string,main.Label;bool]")
	same, _ := Box[int]{}.Local[string, Label]()
	other, _ := Box[int]{}.Local[string, string]()
	expect(plain == same && plain != other, true)
}

func methodNames(value any) (names []string) {
	for method := range reflect.TypeOf(value).Methods() {
		names = append(names, method.Name)
	}
	return names
}

func methodSets() {
	for _, value := range []any{Counter{}, &Counter{}, Inner{}, &Inner{}} {
		expect(slices.Equal(methodNames(value), []string{"Plain"}), true)
		_, shows := value.(interface{ Show(int) string })
		_, tells := value.(interface{ IsNil() bool })
		expect(shows || tells, false)
	}
	expect(slices.Equal(methodNames(&Outer{}), []string{"Plain", "Texts"}), true)
	expect(len(methodNames(&Box[int]{})), 0)
}

func main() {
	calls()
	promotion()
	values()
	postponed()
	names()
	methodSets()
	fmt.Println("ok")
}
