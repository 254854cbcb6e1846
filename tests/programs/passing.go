// Objects that are put together where they are passed or returned, and switches over sets of values.
// env: GOGC=1 GODEBUG=gccheckmark=1
package main

import (
	"fmt"
	"math"
	"slices"
)

func expect(name string, got, want any) {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		panic(fmt.Sprintf("%s: got %v, want %v", name, got, want))
	}
}

type entry struct {
	level int8
	names [3]string
	count *int
}

//go:noinline
func describe(first entry, n int, second entry) string {
	text := fmt.Sprint(first.level, first.names, *first.count, n, second.level, second.names, second.count)
	first.names[0], second.level = "changed", 9
	return text
}

//go:noinline
func made(level int8, names []string, i int) entry {
	return entry{level: level, names: [3]string{1: names[i]}, count: &i}
}

//go:noinline
func swapped(x, y [2]int) ([2]int, [2]int) { return [2]int{y[1], x[0]}, [2]int{x[1], y[0]} }

func passing() (texts []string) {
	names := []string{"a", "b"}
	for i := range 2 {
		texts = append(texts, describe(entry{1, [3]string{names[i]}, &i}, i, entry{level: 2}))
		// A call comes between the two halves of the arguments.
		texts = append(texts, describe(made(3, names, i), len(fmt.Sprint(i)), entry{names: made(4, names, i).names}))
	}
	return texts
}

//go:noinline
func isSpace(c byte) bool {
	switch c {
	case ' ', '\t', '\n', '\r':
		return true
	}
	return false
}

//go:noinline
func isAroundZero(n int64) bool {
	switch n {
	case -30, -1, 0, 1, 33:
		return true
	}
	return false
}

//go:noinline
func isHuge(n uint64) bool {
	switch n {
	case math.MaxInt64 - 4, math.MaxInt64, math.MaxInt64 + 1, math.MaxInt64 + 59:
		return true
	}
	return false
}

func sets() {
	for n := -300; n < 300; n++ {
		expect("space", isSpace(byte(n)), slices.Contains([]byte(" \t\n\r"), byte(n)))
		expect("around zero", isAroundZero(int64(n)), slices.Contains([]int{-30, -1, 0, 1, 33}, n))
		expect("huge", isHuge(math.MaxInt64+uint64(n)), slices.Contains([]int{-4, 0, 1, 59}, n))
		expect("small", isHuge(uint64(n)), false)
	}
}

func main() {
	texts := passing()
	expect("arguments", texts[2], "1 [b  ] 1 1 2 [  ] <nil>")
	expect("results as arguments", texts[3], "3 [ b ] 1 1 0 [ b ] <nil>")
	x, y := swapped(swapped([2]int{1, 2}, [2]int{3, 4}))
	expect("results", [][2]int{x, y}, "[[3 4] [1 2]]")
	sets()
	fmt.Println("ok")
}
