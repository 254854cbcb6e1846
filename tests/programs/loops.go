// Loops checks what a program can see of locations that live in registers, of copies that are not
// made, and of branches that earlier ones decide.
package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unsafe"
)

type tally struct{ sum, turns int }

type row struct {
	id    int
	cells [100]int
}

//go:noinline
func (t *tally) add(values []int) {
	for _, v := range values {
		t.sum += v
	}
}

//go:noinline
func (t *tally) pick(values []int, n int) {
	for i := range n {
		t.turns++
		t.sum += values[i]
	}
}

//go:noinline
func (t *tally) spin(n int) {
	for i := range n {
		t.sum = t.sum*3 + i
	}
}

//go:noinline
func bump(counter *int, halves []int32) {
	for i := range halves {
		*counter += 1
		halves[i] = 0
	}
}

//go:noinline
func scramble(state *int, halves []int32) {
	for i := range halves {
		*state = *state*3 + 1
		halves[i] = 0
	}
}

//go:noinline
func diagonal(rows []row, spoils bool) (sum int) {
	for i, r := range rows {
		if spoils {
			rows[i].cells[i], rows[i].id = -1, -1
		}
		sum += r.id + r.cells[i]
	}
	return sum
}

//go:noinline
func audit(values []int, strict bool) string {
	failed := false
	for _, v := range values {
		if strict && v < 0 || v == 99 {
			failed = true
		}
	}
	if failed && !strict {
		return "lenient"
	} else if failed {
		return "strict"
	}
	return "passed"
}

func describe(t *tally) string {
	pc, _, _, _ := runtime.Caller(0)
	caller, _, _, _ := runtime.Caller(1)
	return fmt.Sprint(runtime.FuncForPC(pc).Name(), " ", runtime.FuncForPC(caller).Name(), " ", t.sum, t.turns)
}

//go:noinline
func upper(text string) string {
	bytes := []byte(text)
	for i := range bytes {
		bytes[i] &^= 32
	}
	return string(bytes)
}

//go:noinline
func squares(n int) (*int, []int) {
	var s []int
	for i := range n {
		s = append(s, i*i)
	}
	return &s[0], s
}

//go:noinline
func words(n int) []string {
	var s []string
	for i := range n {
		s = append(s, strings.Repeat("w", i+2))
	}
	return s
}

//go:noinline
func handOver(n int, early, late *[]int) {
	var s, t []int
	for i := range n {
		s, t = append(s, i), append(t, i)
	}
	var u []int
	u = append(u, n)
	*early = u
	u[0]++
	var v []int
	v = append(v, s[1]+t[1])
	*late = v
}

func expect(name string, holds bool) {
	if !holds {
		panic(name)
	}
}

func main() {
	ones := slices.Repeat([]int{1}, 40)
	var t tally
	t.add(ones)
	expect("total in memory", t.sum == 40)
	(*tally)(unsafe.Pointer(&ones[20])).add(ones)
	expect("total among the elements", ones[20] == 2*21+19)
	func() {
		defer func() { expect("memory at a panic", recover() != nil && t == tally{45, 6}) }()
		t.pick(ones[:5], 9)
	}()
	t.spin(3)
	expect("store after the loop", t.sum == 45*27+5)
	(*tally)(nil).spin(0)

	pair := new([2]int)
	bump(&pair[0], unsafe.Slice((*int32)(unsafe.Pointer(pair)), 4))
	expect("another type at the same address", pair[0] == 3)

	triple := &[3]int{1: 1 << 32}
	scramble(&triple[1], unsafe.Slice((*int32)(unsafe.Pointer(triple)), 6))
	expect("a slow update that stores reach", triple[1] == 13)

	rows := []row{{1, [100]int{10}}, {2, [100]int{1: 20}}}
	expect("elements", diagonal(rows, false) == 33)
	expect("elements that change", diagonal(rows, true) == 33 && diagonal(rows, false) == -4)

	expect("flags", audit([]int{1, -1}, false) == "passed" && audit([]int{1, -1, 2}, true) == "strict")
	expect("flag set without the other", audit([]int{1, 99, 2}, false) == "lenient")

	own := tally{len(ones), 2}
	expect("traceback", describe(&own) == "main.describe main.main 40 2")

	text := strings.Repeat("ab", 30)
	expect("bytes that are written", upper(text) == strings.Repeat("AB", 30) && text[0] == 'a')
	expect("bytes of nothing", []byte(text[:len(ones)-40]) != nil)

	first, s := squares(3)
	*first = 7
	expect("a slice with a pointer into it", s[0] == 7 && s[2] == 4)
	var early, late []int
	handOver(2, &early, &late)
	expect("a slice that is used after it is assigned", early[0] == 3 && late[0] == 2)
	few, many := words(2), words(5)
	runtime.GC()
	expect("returned slices", words(0) == nil && few[1] == "www" && len(many[4]) == 6 && cap(few) == 2)

	compared := 0
	slices.SortFunc(many, func(a, b string) int { compared++; return len(ones) * (len(b) - len(a)) })
	expect("sort", compared >= 4 && len(many[0]) == 6 && many[4] == "ww")
	fmt.Println("ok")
}
