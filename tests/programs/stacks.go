// What the stock compiler keeps out of a frame does not swell a recursion or a waiting goroutine.
//
// needs: optimization
package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
)

const size = 8 << 10

type holder struct{ buffer []byte }

//go:noinline
func (h *holder) set(buffer []byte) { h.buffer = buffer }

//go:noinline
func touch(buffer []byte) int {
	buffer[len(buffer)/2]++
	return int(buffer[1])
}

func short() []byte { return make([]byte, size) }

// The next two call too much for the stock compiler to inline them.
func long() []byte {
	buffer := make([]byte, size)
	touch(buffer)
	touch(buffer)
	return buffer
}

func local() int {
	var buffer [size]byte
	return touch(buffer[:]) + touch(buffer[1:])
}

func byField(n int) int {
	if n == 0 {
		h := new(holder)
		h.buffer = short()
		return touch(h.buffer)
	}
	return byField(n-1) + 1
}

func byMethod(n int) int {
	if n == 0 {
		var h holder
		h.set(make([]byte, size))
		return touch(h.buffer)
	}
	return byMethod(n-1) + 1
}

func byResult(n int) int {
	if n == 0 {
		return touch(long())
	}
	return byResult(n-1) + 1
}

func byInlining(n int) int {
	for n == 0 {
		return local()
	}
	return byInlining(n-1) + 1
}

func bySum(n int) int {
	if half := size / 2; n == 0 {
		return touch(make([]byte, half+half))
	}
	return bySum(n-1) + 1
}

//go:noinline
func same(buffer []byte) []byte { return buffer }

//go:noinline
func relayed(buffer []byte) []byte { return same(buffer) }

//go:noinline
func checked(buffer []byte) ([]byte, error) { return buffer, nil }

func outlined() ([]byte, error) { return checked(make([]byte, size)) }

var failure error

// The stock compiler keeps these arrays in the frame, however large they are.
func passedAlong() {
	var array [size]byte
	touch(relayed(array[:]))
	buffer, err := outlined()
	touch(buffer)
	failure = err
}

func wait(requests chan int, started *sync.WaitGroup) {
	started.Done()
	for range requests {
		slots := make([][]byte, 1)
		slots[0] = make([]byte, size)
		touch(slots[0])
	}
}

//go:nosplit
//go:noinline
func unchecked() int {
	h := &holder{}
	h.buffer = new([2000]byte)[:]
	return touch(h.buffer)
}

var pair [8]atomic.Int64

//go:nosplit
func publish(v int64) {
	for i := range pair {
		pair[i].Store(v)
	}
	pair[0].Store(v)
	pair[1].Store(v)
	pair[2].Store(v)
	pair[3].Store(v)
	pair[4].Store(v)
	pair[5].Store(v)
	pair[6].Store(v)
	pair[7].Store(v)
	pair[0].Store(v)
	pair[1].Store(v)
	pair[2].Store(v)
	pair[3].Store(v)
}

//go:nosplit
//go:noinline
func torn() bool { return pair[0].Load() != pair[7].Load() }

func main() {
	unchecked()
	if count := testing.AllocsPerRun(10, passedAlong); count != 0 {
		fmt.Println("an array that is only passed along costs", count, "allocations")
	}
	requests := make(chan int)
	var started sync.WaitGroup
	for range 1000 {
		started.Add(1)
		go wait(requests, &started)
	}
	started.Wait()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	// A stack that held the buffer would be twice its size. On Windows every stack is of its size.
	if stats.StackInuse > 1000*size*3/2 {
		fmt.Println("waiting goroutines hold", stats.StackInuse)
	}

	debug.SetMaxStack(32 << 20)
	for _, recursion := range []func(int) int{byField, byMethod, byResult, byInlining, bySum} {
		recursion(100_000)
	}

	runtime.GOMAXPROCS(1)
	var ticks atomic.Int64
	go func() {
		for v := int64(0); ; v++ {
			publish(v)
			for range 16 {
				ticks.Add(1)
			}
		}
	}()
	for range 12 {
		runtime.Gosched()
		if torn() {
			fmt.Println("a go:nosplit function was preempted")
		}
	}
	fmt.Println("ok")
}
