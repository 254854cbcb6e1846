// Slices and strings that borrow memory, or start in the frame, behave as if they did not.
//
// env: GODEBUG=clobberfree=1 GOGC=1
package main

import (
	"fmt"
	"iter"
	"runtime"
	"slices"
	"unique"
)

var (
	three = 3
	word  = "a text that is longer than any buffer in a frame"
)

func expect(name string, got any, want string) {
	scribble(20)
	runtime.GC()
	if text := fmt.Sprint(got); text != want {
		fmt.Println(name, "is", text, "and not", want)
	}
}

//go:noinline
func scribble(depth int) int {
	junk := [32]int{-1, -1, -1, -1, -1, -1, -1, -1}
	if depth > 0 {
		junk[depth] = scribble(depth - 1)
	}
	return junk[three]
}

func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

//go:noinline
func fromLiteral(n int) []int {
	s := []int{7}
	for i := range n {
		s = append(s, i)
	}
	return s
}

//go:noinline
func fromIterator(n, stop int) (s []int) {
	for i := range upTo(n) {
		s = append(s, i)
		if i == stop {
			return
		}
	}
	return
}

//go:noinline
func otherFromIterator() (s []int) {
	other := [2]int{8, 9}
	for i := range upTo(three) {
		if s = append(s, i); i == 1 {
			return other[:]
		}
	}
	return
}

//go:noinline
func restarted() []int {
	var s []int
	s = append(s, 1, 2)
	for _, v := range s {
		s = nil
		s = append(s, 0, 5*v)
	}
	return s
}

//go:noinline
func shortened() []int {
	var s []int
	for i := range three {
		s = append(s, i+1)
	}
	s = s[:1]
	return s
}

//go:noinline
func recovered() (s []int) {
	defer func() { recover() }()
	for i := range three {
		s = append(s, i)
	}
	panic("stop")
}

//go:noinline
func eachTurn() (sum int) {
	var previous []*int
	for i := range three {
		current := append([]*int(nil), &i)
		for _, p := range previous {
			runtime.GC()
			sum += 10 * *p
		}
		previous = current
	}
	return sum
}

var kept [][]int

//go:noinline
func keep(a, b []int) { kept = append(kept, a, b) }

//go:noinline
func passedTwice() {
	var s, t []int
	for i := range three {
		s = append(s, i)
		t = append(t, -i)
	}
	keep(s, s)
	defer keep(t, nil)
}

//go:noinline
func raise(s []int, by *int) int { s[0] += *by; return 0 }

//go:noinline
func readAfterCall() int {
	var s []int
	for i := range three {
		s = append(s, i)
	}
	return s[0] + raise(s, &three)
}

//go:noinline
func capitalize(b []byte) { b[0] = 'A' }

//go:noinline
func initial(b [][]byte) byte { return b[0][0] }

//go:noinline
func written() (string, byte) {
	direct, held, captured := []byte(word), [][]byte{[]byte(word)}, []byte(word)
	capitalize(direct)
	held[three-3][0] = 'B'
	defer func() { captured[0] = 'C' }()
	return word[:1], initial(held) + direct[0] - 'A'
}

//go:noinline
func survivor() (sum int) {
	var previous []byte
	for _, r := range "xyz" {
		current := []byte(string(r))
		for _, b := range previous {
			sum += int(b - 'w')
		}
		previous = current
	}
	return sum
}

type wide struct {
	names [3]string
	count int8
}

//go:noinline
func capturedCopy(name string) func() wide {
	w := wide{names: [3]string{1: name + "!"}, count: 5}
	return func() wide { return w }
}

//go:noinline
func intern(b []byte) unique.Handle[any] { return unique.Make[any](string(b)) }

type key struct {
	text   string
	number int
}

func main() {
	expect("a literal", [][]int{fromLiteral(0), fromLiteral(2), fromLiteral(5)}, "[[7] [7 0 1] [7 0 1 2 3 4]]")
	expect("an iterator", [][]int{fromIterator(0, 9), fromIterator(9, 1), fromIterator(5, 9)}, "[[] [0 1] [0 1 2 3 4]]")
	expect("another result", otherFromIterator(), "[8 9]")
	expect("starting over", restarted(), "[0 10]")
	expect("beyond the length", shortened()[:3], "[1 2 3]")
	expect("after a panic", recovered(), "[0 1 2]")
	passedTwice()
	kept[0][0] = 9
	expect("what is passed on", kept, "[[9 1 2] [9 1 2] [0 -1 -2] []]")
	expect("an element after a call", readAfterCall(), "3")
	expect("each turn", eachTurn(), "10")
	expect("written bytes", fmt.Sprint(written()), "a66")
	expect("bytes of an earlier turn", survivor(), "3")
	expect("a captured copy", capturedCopy("n")(), "{[ n! ] 5}")
	expect("a sum of strings", slices.Equal([]byte(word[:1]+word[2:6]), []byte("atext")), "true")

	b := []byte("hello")
	handle, table := intern(b), map[key]int{{"hello", 1}: 1, {"other", 1}: 2}
	change := func() int { return copy(b, "other") }
	expect("a key ahead of a call", 10*table[key{string(b), 1}]+change(), "15")
	delete(table, key{string(b), 1})
	expect("a deleted key", table, "map[{hello 1}:1]")
	expect("an interned string", handle.Value(), "hello")
	fmt.Println("ok")
}
