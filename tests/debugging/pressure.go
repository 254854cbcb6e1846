// Optimized code under pressure. Each variable holds the number in its name, wherever it is in scope.
package main

var sink int

//go:noinline
func same[T any](value T) T { return value }

//go:noinline
func work(n1, n2 int, b3 int8, f4 float64, g5 float32, n6, n7, n8, n9, n10, n11, n12 int) int {
	n13, n14 := n6+n7, same(14)
	f15 := same(f4 + 11)
	total := 0
	first := true
	for i := range n2 + 1 {
		n16, n17, n18 := same(16), n8+n9, n10+n8
		h19 := int16(same(19))
		if first {
			total += n16 / n2
			first = false
		} else if i == 1 {
			n20 := same(n10 * n2)
			total += n20 + n17%n11
			continue
		}
		sink += n18*i + int(h19)<<(n1&7)
	}
	n21 := n13 + n8
	if total > 1000 {
		return same(n21)
	}
	return total + n12 + n13 + n14 + int(b3) + int(f15*float64(g5)) + n21
}

func main() {
	sink = work(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)
}
