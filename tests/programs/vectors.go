// Vectors checks that vectorized loops give the right results on long slices while the collector
// keeps asking them to stop, and that they panic at the right element.
package main

import (
	"fmt"
	"runtime"
	"sync/atomic"
)

//go:noinline
func scale(dst, src []int32, factor int32) {
	for i := range dst {
		dst[i] = src[i]*factor + 1
	}
}

//go:noinline
func total(values []int32) (sum int64, top int32) {
	for _, v := range values {
		sum += int64(v)
		top = max(top, v)
	}
	return sum, top
}

func expect(name string, holds bool) {
	if !holds {
		panic(name)
	}
}

func main() {
	var done atomic.Bool
	go func() {
		for !done.Load() {
			runtime.GC()
		}
	}()
	const n = 300_007
	src, dst := make([]int32, n), make([]int32, n)
	for i := range src {
		src[i] = int32(i)
	}
	for factor := int32(1); factor < 400; factor++ {
		scale(dst, src, factor)
		sum, top := total(dst)
		expect("sum", sum == int64(factor)*n*(n-1)/2+n)
		expect("maximum", top == factor*(n-1)+1)
	}
	done.Store(true)

	clear(dst)
	scale(dst[1:100], dst, 1)
	expect("overlap", dst[99] == 99)

	clear(dst)
	defer func() {
		expect("panic", recover() != nil && dst[76] == 153 && dst[77] == 0)
		fmt.Println("ok")
	}()
	scale(dst, src[:77], 2)
}
