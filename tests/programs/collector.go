// Pointer-heavy concurrent work, for running under constant collection, preemption and stack moves.
//
// env: GOGC=1 GODEBUG=gccheckmark=1,clobberfree=1
// env: GOGC=1 GODEBUG=clobberfree=1
package main

import (
	"fmt"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
)

type node struct {
	left, right *node
	label       string
	extra       any
	weights     [3]*int
}

func grow(depth int) *node {
	n := &node{label: strconv.Itoa(depth + 1000), extra: []int{depth}}
	n.weights[depth%3] = &depth
	if depth > 0 {
		n.left, n.right = grow(depth-1), grow(depth-1)
	}
	return n
}

func (n *node) check(depth int) {
	if n.label != strconv.Itoa(depth+1000) || n.extra.([]int)[0] != depth || *n.weights[depth%3] != depth {
		panic("a node was damaged")
	}
	if depth > 0 {
		*n.left, *n.right = *n.right, *n.left
		n.left.check(depth - 1)
		n.right.check(depth - 1)
	}
}

type link struct {
	up   *link
	heap *int
}

// descend keeps a chain of objects on the stack while the stack grows, and ends in a panic.
func descend(up *link, depth int) (sum int) {
	here := link{up, new(int)}
	sink.Store(here.heap)
	*here.heap = depth
	if depth%16 == 0 {
		defer func() {
			recover()
			sum += *here.heap
		}()
	}
	if depth == 0 {
		for l := &here; l != nil; l = l.up {
			sum += *l.heap
		}
		panic(sum)
	}
	return descend(&here, depth-1)
}

var sink atomic.Pointer[int]

// spin makes calls so rarely that signals stop it, unless checkmarks have turned those off.
func spin(nodes []*node, stop *atomic.Bool) {
	for round := 1; !stop.Load(); round++ {
		if round%(1<<16) == 0 {
			runtime.Gosched()
		}
		held := nodes[0]
		nodes[0] = nil
		for i := 1; i < len(nodes); i++ {
			nodes[i-1], nodes[i] = nodes[i], nil
		}
		nodes[len(nodes)-1] = held
	}
}

func main() {
	var stop atomic.Bool
	var spinner, workers sync.WaitGroup
	ring := []*node{grow(2), grow(2), grow(2)}
	spinner.Go(func() { spin(ring, &stop) })

	trees, results := make(chan node, 2), make(chan map[string]*node)
	for range 3 {
		workers.Go(func() {
			for round := range 12 {
				if sum := descend(nil, 160); sum != 160*161/2+16*55 {
					panic(sum)
				}
				select {
				case trees <- *grow(7):
				case results <- map[string]*node{strconv.Itoa(round + 100): grow(7)}:
				}
			}
		})
	}
	for range 36 {
		select {
		case tree := <-trees:
			tree.check(7)
		case table := <-results:
			runtime.GC()
			for _, tree := range table {
				tree.check(7)
			}
		}
	}
	workers.Wait()
	stop.Store(true)
	spinner.Wait()
	for _, tree := range ring {
		tree.check(2)
	}
	fmt.Println("ok")
}
