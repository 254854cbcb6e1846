// What the programs of objects.txt share. The generator adds the functions and the table of programs.
package main

import (
	"errors"
	"math"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"
)

type node struct {
	id    int
	name  string
	next  *node
	items []int // Only ever appended to, so that its capacity cannot show.
	value any
}

// Types of keys. The first has padding.
type (
	pair struct {
		small uint8
		wide  int
	}
	label struct {
		text string
		rank int32
	}
	couple  [2]int32
	pointer = *node
)

// fat is too large to lie in a map's own slots.
type fat struct {
	cells [20]int
	owner *node
}

// weight has no effects, and grow may.
type (
	weigher interface{ weight() int }
	grower  interface {
		weigher
		grow(*node) *node
	}
)

type (
	number  int
	word    string
	nothing struct{}
	holder  struct{ held *node }
	wrapper struct{ grower }
	failure struct{ code int }
	counter func() int

	cell[T any] struct{ content T }
)

func (n number) weight() int    { return int(n) }
func (w word) weight() int      { return digest(string(w)) }
func (nothing) weight() int     { return 7 }
func (p pair) weight() int      { return int(p.small) + 3*p.wide }
func (f fat) weight() int       { return f.cells[0] + f.cells[19] }
func (h holder) weight() int    { return h.held.id + 1 }
func (n *node) weight() int     { return n.id + digest(n.name) + len(n.items) }
func (c counter) weight() int   { return c() }
func (c *cell[T]) weight() int  { return describe(c.content) }
func (f failure) Error() string { return strconv.Itoa(f.code) }

func (n number) grow(to *node) *node { to.id += int(n); return to }
func (nothing) grow(to *node) *node  { keep(to); return &node{id: 5} }
func (h holder) grow(to *node) *node { h.held.next = to; return h.held }
func (n *node) grow(to *node) *node  { n.id += to.id; return n }
func (p pair) grow(to *node) *node   { p.wide++; return &node{id: p.wide, next: to} }

var (
	hash              uint64
	fuel, collections int
	global            int
	shared            node
	anchors           [4]node
	kept              []*node
	sink              any
	later             func(int) int
	table             map[int]int
	names             map[string]int
	errGone           = errors.New("gone")
	floats            = [8]float64{0, math.Copysign(0, -1), 1, math.NaN(), 2.5, math.Inf(1), -1, 1}
	words             = [8]string{"", "a", "go", "gannet", "gannet!!", "a string of sixteen", long, long + "?"}
	unfinalized       atomic.Int64
)

const long = "a string that is longer than any buffer in a frame, and than a hash's short path"

func mix(v int) { hash = hash*1099511628211 ^ uint64(v) }

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func digest[T string | []byte](text T) (total int) {
	for i := range len(text) {
		total = total*31 + int(text[i])
	}
	return total
}

func sum(list []int) (total int) {
	for _, v := range list {
		total = total*3 + v
	}
	return total
}

func short(text string) string { return text[:min(len(text), 90)] }
func clip(list []int) []int    { return list[:len(list):len(list)] }
func itoa(n int) string        { return strconv.Itoa(n) }

func spread(list ...int) int { return sum(list) }

func describeAll(values ...any) (total int) {
	for _, v := range values {
		total = total*5 + describe(v)
	}
	return total
}

func describe(v any) int {
	switch v := v.(type) {
	case nil:
		return -1
	case int:
		return v
	case int32:
		return int(v) + 1
	case uint8:
		return int(v) + 2
	case uint64:
		return int(v) + 3
	case bool:
		return btoi(v)
	case float64:
		return btoi(math.Signbit(v)) + 2*btoi(v != v) + 4*btoi(v > 1)
	case string:
		return digest(v)
	case label:
		return digest(v.text) + int(v.rank)
	case couple:
		return int(v[0] + 5*v[1])
	case []int:
		return sum(v)
	case *int:
		return *v
	case weigher:
		return v.weight()
	case error:
		return digest(v.Error())
	}
	return 99
}

// contents does not depend on the order of iteration.
func contents[K comparable, V any](m map[K]V) int {
	total := len(m)
	for key, value := range m {
		total += (describe(key) + 11) * (describe(value) + 13)
	}
	return total
}

func walk(n *node) (total int) {
	for steps := 0; n != nil && steps < 5; n, steps = n.next, steps+1 {
		total = total*7 + n.weight() + sum(n.items) + describe(n.value)
	}
	return total
}

func follow(n *node) *node {
	if n.next != nil {
		return n.next
	}
	return n
}

func keep(n *node) {
	if len(kept) < 30 {
		kept = append(kept, n)
	}
}

func check(n int) error {
	switch n & 7 {
	case 0:
		return failure{n}
	case 1:
		return &failure{n}
	case 2:
		return errGone
	}
	return nil
}

func each(list []int, visit func(int) int) (total int) {
	for _, v := range list[:min(len(list), 4)] {
		total += visit(v)
	}
	return total
}

func chain(n *node) func(func(int, *node) bool) {
	return func(yield func(int, *node) bool) {
		for i, at := 0, n; at != nil && i < 3 && yield(i, at); i, at = i+1, at.next {
		}
	}
}

func build(parts ...string) string {
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part)
	}
	return text.String()
}

// together runs its parts at once. They must write nothing that they share.
func together(parts ...func()) {
	var group sync.WaitGroup
	for _, part := range parts {
		group.Go(part)
	}
	group.Wait()
}

func double(x int) int { return 2 * x }
func negate(x int) int { return -x }

//go:noinline
func same[T any](v T) T { return v }

//go:noinline
func peek(n *node) int { return n.id }

//go:noinline
func apply(f func(int) int, x int) int { return f(x) }

//go:noinline
func bump[K comparable](m map[K]int, key K) { m[key] += 100 }

// churn moves the stack, overwrites what earlier calls left on it, and reuses freed memory.
//
//go:noinline
func churn(n int) int {
	var filler [32]int
	for i := range filler {
		filler[i] = n
	}
	if n == 0 {
		return same(&node{id: -1, name: long, items: make([]int, 3)}).id
	}
	return churn(n-1) + filler[n&31]
}

// collect runs the collector and gives finalizers their turn, a few times in each program.
func collect() {
	if collections > 0 {
		collections--
		runtime.GC()
		runtime.Gosched()
	}
}

// A resource is in no cycle, so its finalizer must run in the end, and not while it is in use.
type resource struct {
	closed *atomic.Bool
	owner  *node
}

func open(owner *node) *resource {
	it := &resource{new(atomic.Bool), owner}
	unfinalized.Add(1)
	runtime.SetFinalizer(it, func(it *resource) { it.closed.Store(true); unfinalized.Add(-1) })
	return it
}

// watch gives a flag that is set some time after n has become unreachable.
func watch(n *node) *atomic.Bool {
	gone := new(atomic.Bool)
	runtime.AddCleanup(n, func(gone *atomic.Bool) { gone.Store(true) }, gone)
	return gone
}

func weakly(n *node) weak.Pointer[node] { return weak.Make(n) }

type function = func(a, b int, p, q *node) int

func test0(a, b int, _, _ *node) int { return a - b }

type program struct {
	seed      uint64
	functions []function
}

func try(f function, a, b int) {
	p, q := &node{id: a, name: words[b&7]}, &node{id: b, items: []int{a, 2}, value: a}
	if a == b {
		q = p
	}
	fuel, global, shared, kept, sink, later = 12, b, node{}, nil, nil, double
	table, names = map[int]int{1: a}, map[string]int{"go": b}
	anchors = [4]node{{id: 1}, {id: 2}, {id: 3}, {id: 4}}
	done := make(chan bool)
	go func() {
		defer func() { done <- recover() != nil }()
		mix(f(a, b, p, q))
		churn(20)
	}()
	mix(btoi(<-done))
	for _, n := range append(kept, p, q, &shared) {
		mix(walk(n))
	}
	mix(global + describe(sink) + contents(table) + contents(names))
}

func main() {
	edges := []int{0, 1, 2, -1, 5, 300, -128, 1<<63 - 1, 6, 1 << 31, 3}
	for _, program := range programs {
		hash, collections = 0, 2
		for _, f := range program.functions {
			for i := range 12 {
				try(f, edges[i%len(edges)], edges[i*i/3%len(edges)])
			}
		}
		println("program", program.seed, hash)
	}
	programs, kept, sink, later = nil, nil, nil, nil
	for tries := 0; unfinalized.Load() > 0; tries++ {
		if tries == 2000 {
			panic("a finalizer never ran")
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}
