// The collector finds every pointer in package variables whose types are too large to have a mask.
package main

import (
	"fmt"
	"runtime"
)

type entry struct {
	before [3]int
	value  *int
	after  [70]byte
}

var (
	table [40000]entry
	mixed struct {
		gap   [5000]int
		rows  [3][9000]struct{ a, b *int }
		tail  *int
		spare [9]int
	}
	started = [20000]*int{7: new(int)}
)

func boxed(n int) *int {
	block := new([4]int)
	block[0] = n
	return &block[0]
}

func main() {
	for i := range table {
		table[i].value = boxed(i)
	}
	mixed.rows[2][8999].b, mixed.rows[0][0].a, mixed.tail, started[19999] = boxed(1), boxed(2), boxed(3), boxed(4)
	for range 3 {
		runtime.GC()
		for i := range 100000 {
			started[0] = boxed(-i)
		}
	}
	for i := range table {
		if *table[i].value != i {
			panic(i)
		}
	}
	if *mixed.rows[2][8999].b != 1 || *mixed.rows[0][0].a != 2 || *mixed.tail != 3 || *started[19999] != 4 {
		panic("a value was freed")
	}
	fmt.Println("ok")
}
