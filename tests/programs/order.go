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
	longLiterals()
	equalKeys()
	knownReceivers()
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

	boxed := any(1)
	expect("an array of one interface", fmt.Sprint([1]any{boxed}, func() int { boxed = 2; return 0 }()), "[1] 0")

	keys := map[any]int{}
	keys[n] = next()
	expect("a key in an interface", keys, "map[5:6]")
	word, text := [1]int{1}, struct{ s string }{"a"}
	change := func() int { word[0]++; text.s += "a"; return 0 }
	words, texts := map[[1]int]int{word: 1}, map[struct{ s string }]int{text: 2}
	expect("keys of one member", words[word]+texts[text]+change(), 3)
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

// However long a literal is, its calls run before its variables are read.
func longLiterals() {
	n := 0
	next := func() int { n++; return n }
	expect("a slice", []int{n, 1, 2, 3, 4, 5, 6, next()}, "[1 1 2 3 4 5 6 1]")
	join := func(list []int, last int) []int { return append(list, last) }
	expect("a later call", join([]int{n, 1, 2, 3, 4, 5, 6, 7}, next()), "[2 1 2 3 4 5 6 7 2]")

	n = 0
	many := join([]int{n, next() + n,
		next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next(),
		next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next(),
		next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next(), next(),
	}, next())
	expect("many calls", []int{many[0], many[1], many[2], many[37], many[38]}, "[38 39 2 37 38]")

	n = 0
	expect("a comparison among them", []any{n == 0, n, 2, 3, 4, 5, 6, next()}, "[true 1 2 3 4 5 6 1]")
	table := map[int]int{n: next(), 10: 0, 11: 0, 12: 0, 13: 0, 14: 0, 15: 0, 16: 0}
	expect("a key before a call", table[2], 2)
}

// Entries that are all constants go in first.
func equalKeys() {
	one := note("one", 1)
	expect("a variable key first", map[int]int{one: 10, 1: 20}, "map[1:10]")
	expect("a variable value", map[int]int{one: 10, 1: one}, "map[1:1]")
	expect("a slice value", map[int][]int{one: {10}, 1: {20}}, "map[1:[20]]")
	expect("a struct key", map[wide]int{{[5]int{one}}: 10, {[5]int{1}}: 20}, "map[{[1 0 0 0 0]}:10]")
	expect("a key in an interface", map[any]int{one: 10, 1: 20}, "map[1:20]")
	long := map[int]int{one: 10, 1: 20, 2: 0, 3: 0, 4: 0, 5: 0, 6: 0, 7: 0}
	expect("a long literal", long[1], 10)
}

type firster interface{ first(int) int }

func (w wide) first(int) int { return w.a[0] }

// An interface is read before the arguments where the compiler knows that it holds a value.
func knownReceivers() {
	var w wide
	next := func() int { w.a[0]++; return 0 }
	expect("a converted value", firster(w).first(next()), 0)
	expect("a converted pointer", firster(&w).first(next()), 2)
	var known, mixed firster = w, &w
	expect("a variable of one type", known.first(func() int { known = wide{}; return 0 }()), 2)
	expect("a variable of two", mixed.first(func() int { mixed = wide{}; return 0 }()), 0)
}
