// Loads that must see earlier stores, however those are disguised.
package main

import (
	"encoding/binary"
	"fmt"
	"unsafe"
)

// Each turn reads what an earlier one wrote at the same index expression, less one.
//
//go:noinline
func triangle(n int) int {
	var sums [16]int
	for i := 1; i < n; i++ {
		sums[i] = sums[i-1] + i
	}
	return sums[n-1]
}

//go:noinline
func lengthAfter(s *[]int, header []byte) int {
	before := len(*s)
	binary.LittleEndian.PutUint32(header[8:], 1)
	return before*10 + len(*s)
}

func main() {
	if got := triangle(11); got != 55 {
		panic(got)
	}
	s := make([]int, 3)
	if got := lengthAfter(&s, unsafe.Slice((*byte)(unsafe.Pointer(&s)), 24)); got != 31 {
		panic(got)
	}
	fmt.Println("ok")
}
