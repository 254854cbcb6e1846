// The part that every random program shares. The generator adds the functions and their table.
package main

type record struct {
	a    int
	b    int32
	c    uint8
	f    float64
	next *record
}

type large struct {
	cells [8]int
	inner record
}

type shape interface{ size() int }

type square int

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~uint8 | ~uint32 | ~uint64
}

var (
	hash                   uint64
	fuel, global0, global1 int
	shared                 record
	kept                   []*record
	bytes                  []byte
	bag                    = new(struct{ items []int })
)

func (s square) size() int                           { return int(s * s) }
func (r *record) size() int                          { return r.a }
func (r record) total() int                          { return r.a + int(r.b) + int(r.c) }
func mix(v int)                                      { hash = hash*1099511628211 ^ uint64(v) }
func weigh(l large) int                              { return l.cells[1] + l.cells[7] + l.inner.a }
func link(from, to *record)                          { from.next = to }
func test0(a, b int, _, _ []int32, _, _ *record) int { return a - b }

func (r record) bumped() record {
	r.b++
	return r
}

func mixFloat(f float64) {
	if f > -1e12 && f < 1e12 {
		mix(int(f * 1024))
	}
}

func choose[T integer](test bool, yes, no T) T {
	if test {
		return yes
	}
	return no
}

func sum[T integer](s []T) (total T) {
	for _, v := range s {
		total += v
	}
	return total
}

func lookup(s []int32, i int) (int, bool) {
	if i < 0 || i >= len(s) {
		return 0, false
	}
	return int(s[i]), true
}

func shuffle(l large) large {
	l.cells[0], l.cells[7] = l.cells[7], l.inner.a
	return l
}

func follow(r *record) *record {
	if r.next != nil {
		return r.next
	}
	return r
}

func evens(n int) func(func(int) bool) {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i += 2 {
		}
	}
}

func keep(r *record) {
	if r != nil && len(kept) < 50 {
		kept = append(kept, r)
	}
}

//go:noinline
func same(r *record) *record { return r }

//go:noinline
func peek(r *record) int { return r.a }

//go:noinline
func poke(p *int) { *p += 3 }

//go:noinline
func apply(f func(int) int, x int) int { return f(x) }

// deepen moves the stack, and overwrites whatever earlier calls left on it.
//
//go:noinline
func deepen(n int) int {
	var filler [32]int
	for i := range filler {
		filler[i] = n
	}
	if n == 0 {
		return 0
	}
	return deepen(n-1) + filler[n&31]
}

type function = func(a, b int, s, t []int32, p, q *record) int

func try(f function, a, b, size int) {
	numbers := make([]int32, size+3)
	bytes = make([]byte, size)
	for i := range size {
		numbers[i], bytes[i] = int32(i*a+b), byte(i*37+a)
	}
	p, q := &record{a: a, c: 200}, &record{b: int32(b), f: 1.5}
	if a == b {
		q = p
	}
	fuel, global0, global1, shared, kept, bag.items = 12, b, 0, record{}, nil, nil
	done := make(chan bool)
	go func() {
		defer func() { done <- recover() != nil }()
		mix(f(a, b, numbers[:size], numbers[b&3:], p, q))
		deepen(20)
	}()
	if <-done {
		mix(-1)
	}
	for _, r := range append(kept, p, q, &shared) {
		mix(r.total() + follow(r).total())
		mixFloat(r.f)
	}
	mix(int(sum(numbers)) + int(sum(bytes))<<32)
	mix(global0 + 3*global1 + sum(bag.items))
}

func main() {
	edges := []int{0, 1, 2, -1, 5, 127, -128, 1<<63 - 1, -1 << 63, 1 << 31, 3}
	for number, f := range functions {
		hash = 0
		for i := range 24 {
			try(f, edges[i%len(edges)], edges[i*i/3%len(edges)], []int{12, 9, 70, 16, 0, 33}[i%6])
		}
		println("test", number+1, hash)
	}
}
