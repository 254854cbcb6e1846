// The order of evaluation and assignment.
package main

import (
	"fmt"
	"strings"
)

var log []string

func note[T any](name string, value T) T {
	log = append(log, name)
	return value
}

func expect(name string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

func order() string {
	defer func() { log = nil }()
	return strings.Join(log, " ")
}

func panics(f func()) (did bool) {
	defer func() { did = recover() != nil }()
	f()
	return
}

type wide struct{ a [5]int }

var first, second = note("first", third), note("second", 2)
var third = note("third", 3)

func main() {
	expect("initialization", order(), "second third first")
	expect("initial values", first+second, 5)

	m := map[int]int{}
	note("map", m)[note("key", 1)] = note("left", 2) + note("right", 3)
	expect("calls", order(), "map key left right")

	s, i := []int{0, 0}, 0
	i, s[i] = 1, 7
	expect("operands before assignments", s, "[7 0]")

	var nowhere *wide
	expect("panic in a later target", panics(func() { s[1], nowhere.a[0] = 8, 9 }), true)
	expect("earlier target", s[1], 8)

	zero := 0
	expect("division", panics(func() { m[5] /= zero }), true)
	expect("no key left behind", len(m), 1)

	x, y := wide{[5]int{1}}, wide{[5]int{2}}
	x, y = y, x
	expect("swap in memory", x.a[0]*10+y.a[0], 21)
	x = wide{[5]int{x.a[1], x.a[0]}}
	expect("literal that reads its target", x, "{[0 2 0 0 0]}")

	sum := 0
	for i, v := range x.a {
		x.a[min(i+1, 4)] = 100
		sum += v
	}
	expect("range copies an array", sum, 2)

	shared := []int{1, 2, 3, 4, 5, 6, 7}
	*(*[6]int)(shared[1:]) = *(*[6]int)(shared)
	expect("overlapping arrays", shared, "[1 1 2 3 4 5 6]")

	var counters []func() int
	for i := 0; i < 6; i++ {
		counters = append(counters, func() int { i += 10; return i })
		i++
	}
	expect("a variable for each iteration", []int{counters[0](), counters[0](), counters[2]()}, "[11 21 15]")

	switch note("tag", 2) {
	case note("one", 1), note("two", 2), note("three", 3):
		fallthrough
	default:
		note("default", 0)
	}
	expect("switch", order(), "tag one two default")
	readEarly()
	fmt.Println("ok")
}

// The specification leaves these open. The values are the stock compiler's, on which programs rely.
func readEarly() {
	n := 0
	next := func() int { n++; return n }
	expect("a computed bound", "abcdef"[n+0:next()+2], "abc")
	expect("a variable as a bound", "abcdef"[n:next()+2], "cd")
	expect("a comparison in an interface", fmt.Sprint(n == 2, next()), "true 3")
	expect("a literal in an interface", fmt.Sprint([2]int{n, n}, next()), "[3 3] 4")
	expect("a number in an interface", fmt.Sprint(n+0, next()), "5 5")

	keys := map[any]int{}
	keys[n] = next()
	expect("a key in an interface", keys, "map[5:6]")
	lists := map[int][]int{6: {0}}
	lists[n] = append(lists[n], next())
	expect("the key of an append", lists, "map[6:[0 7]]")
	lists[6] = append(lists[6], lists[6]...)
	expect("an entry appended to itself", lists, "map[6:[0 7 0 7]]")
	expect("a panic before an append", panics(func() { lists[1] = append(lists[1], lists[2][0]) }), true)
	expect("no key left behind", len(lists), 1)
	table := map[int]int{0: n, 1: next(), 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 7: 0}
	expect("entries of a long literal", table[0], 7)

	channel := make(chan int, 1)
	original := channel
	select {
	case channel <- func() int { channel = nil; return 1 }():
	default:
	}
	expect("the channel of a case", len(original), 1)
}
