// Package fmt sorts the keys of different types by the addresses of their descriptors, and tests
// that print such a map expect the order that Go's linker gives those.
package main

import "fmt"

type (
	pair struct{ a, b int }
	word struct{ w int }
	cell [1]int
)

func main() {
	all := map[any]int{pair{1, 2}: 5, word{3}: 4, cell{4}: 3, 6: 1}
	if text := fmt.Sprint(all); text != "map[6:1 [4]:3 {3}:4 {1 2}:5]" {
		panic(text)
	}
	fmt.Println("ok")
}
