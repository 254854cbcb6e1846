// Generics instantiates a large generic library at many types.
package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/samber/lo/parallel"
)

type bird struct {
	name string
	span float32
}

func main() {
	birds := []bird{{"gannet", 1.8}, {"tern", 0.8}, {"gull", 1.4}, {"auk", 0.6}, {"tern", 0.8}}
	unique := lo.Uniq(birds)
	byLetter := lo.GroupBy(unique, func(b bird) byte { return b.name[0] })
	fmt.Println(byLetter, lo.SumBy(unique, func(b bird) float32 { return b.span }))

	names := parallel.Map(unique, func(b bird, _ int) string { return strings.ToUpper(b.name) })
	pairs := lo.Zip2(names, lo.RangeFrom(uint8(250), 4))
	fmt.Println(lo.Chunk(pairs, 3), lo.Reduce(pairs, func(sum uint8, p lo.Tuple2[string, uint8], _ int) uint8 {
		return sum + p.B
	}, 0))

	keys := lo.Keys(lo.Invert(lo.SliceToMap(unique, func(b bird) (string, int) { return b.name, len(b.name) })))
	slices.Sort(keys)
	_, ok := lo.TryOr(func() (int, error) { return keys[9], nil }, -1)
	fmt.Println(keys, ok, lo.FromPtr(lo.ToPtr(lo.MaxBy(birds, func(a, b bird) bool { return a.span > b.span }))))
}
