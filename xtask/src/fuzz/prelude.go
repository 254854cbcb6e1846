// The part that every random program shares. The generator adds the functions and the table of programs.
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

type huge struct{ cells [100]int }

type shape interface{ size() int }

type square int

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

var (
	hash                   uint64
	fuel, global0, global1 int
	shared                 record
	kept                   []*record
	bytes                  []byte
	larges                 = make([]large, 3)
	huges                  = make([]huge, 3)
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

func btoi(b bool) int { return choose(b, 1, 0) }

func digest[T integer](s []T) (total int) {
	for _, v := range s {
		total = total*31 + int(v)
	}
	return total
}

// views gives three slices of one array, of which the second and third start so far in.
//
//go:noinline
func views[T integer | float32 | float64](seed, second, third int) (x, y, z []T) {
	all := make([]T, 300)
	for i := range all {
		all[i] = T(int64(i*i+seed) * 0x61c8864680b583eb >> (i & 7 * 8))
	}
	return all[2 : 50+seed&31], all[second:][:81], all[third:][:70+seed&15]
}

// arrange is a generic sort that takes its order from a func value.
func arrange[T any](s []T, less func(x, y T) bool) {
	if len(s) < 2 || len(s) > 40 {
		return
	}
	middle := 0
	for i := 1; i < len(s); i++ {
		if less(s[i], s[0]) {
			middle++
			s[i], s[middle] = s[middle], s[i]
		}
	}
	s[0], s[middle] = s[middle], s[0]
	for _, part := range [][]T{s[:middle], s[middle+1:]} {
		arrange(part, less)
	}
}

func gather(s []int32, least int32) []int32 {
	var found []int32
	for _, v := range s {
		if v >= least {
			found = append(found, v)
		}
	}
	return found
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

type program struct {
	seed      uint64
	functions []function
}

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
	for i := range larges {
		larges[i] = large{cells: [8]int{a, b, i, 3, 4, 5, 6, size}, inner: *p}
		huges[i] = huge{[100]int{a, b, i, 99: size}}
	}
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
	for _, program := range programs {
		hash = 0
		for _, f := range program.functions {
			for i := range 24 {
				try(f, edges[i%len(edges)], edges[i*i/3%len(edges)], []int{12, 9, 90, 16, 0, 33, 85}[i%7])
			}
		}
		println("program", program.seed, hash)
	}
}
