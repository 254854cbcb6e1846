// A program to walk through in a debugger. Tests find a line by the word after its @.
package main

import (
	"errors"
	"iter"
)

type Color int

const (
	Red Color = iota
	Green
)

type Point struct {
	X, Y int
	Name string
}

type Shape interface{ Area() float64 }

type Square struct{ Side float64 }

func (s Square) Area() float64 { // @Area
	return s.Side * s.Side
}

var Origin = Point{Name: "origin"}
var Anything any = [2]int8{1, 2}
var escaped *int

//go:noinline
func describe(label string, numbers []int, ages map[string]int, point Point, scale float64) int {
	total := len(ages)          // @describe
	for _, n := range numbers { // @loop
		total += n // @add
	}
	return total + len(label) + point.X*int(scale) + leaf(point.Y)
}

func leaf(n int) int {
	return n * len(Origin.Name) // @leaf
}

func Largest[T int | string](items []T) T { // @Largest
	best := items[0]
	for _, item := range items {
		best = max(best, item)
	}
	return best
}

func count(limit int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range limit {
			if !yield(i) {
				return
			}
		}
	}
}

func divide(a, b int) (quotient int, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("no quotient")
		}
	}()
	return a / b, nil // @divide
}

//go:noinline
func wait(ready chan bool) {
	ready <- true
	select {}
}

func main() {
	ready := make(chan bool)
	go wait(ready)
	<-ready
	label, numbers := "hello", []int{1, 2, 3}
	ages := map[string]int{"ann": 31}
	point := Point{1, 2, "p"}
	total := describe(label, numbers, ages, point, 1.5) // @call
	var shape Shape = Square{3}
	color, moved := Green, 41
	escaped = &moved
	*escaped++
	var large [20]int
	large[3] = 7
	hits := 0
	bump := func(by int) { // @closure
		hits += by + total // @captured
	}
	bump(2)                    // @bump
	if label := 5; label > 0 { // @if
		hits += int(shape.Area()) + label // @shadow
	}
	word := Largest([]string{"a", "c", "b"}) // @generic
	sum := 0
	for i := range count(2) { // @range
		if i == 0 { // @body
			continue // @continue
		}
		sum += i // @sum
	}
	_, err := divide(1, 0) // @after
	switch v := Anything.(type) {
	case string:
		println(v)
	case [2]int8:
		sum += int(v[1]) // @case
	}
	println(word, sum, err.Error(), color, large[3], hits)
}
