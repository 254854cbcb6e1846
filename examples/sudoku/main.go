// Sudoku makes puzzles that have exactly one solution, on every processor, and prints the one with
// the fewest clues beside its solution.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
)

// A grid holds a digit from 1 to 9 in each cell, or 0 where the cell is empty.
type grid [81]uint8

// A search is a grid with the digits that each row, column and box already has.
type search struct {
	cells                grid
	rows, columns, boxes [9]uint16
}

const allDigits = 0b11_1111_1110

func newSearch(g grid) *search {
	s := new(search)
	for cell, digit := range g {
		if digit != 0 {
			s.toggle(cell, digit)
		}
	}
	return s
}

// toggle writes digit in an empty cell, or takes it out again.
func (s *search) toggle(cell int, digit uint8) {
	s.cells[cell] ^= digit
	s.rows[cell/9] ^= 1 << digit
	s.columns[cell%9] ^= 1 << digit
	s.boxes[cell/27*3+cell%9/3] ^= 1 << digit
}

// tightest returns the empty cell with the fewest candidates, or -1 if the grid is full.
func (s *search) tightest() (best int, candidates uint16) {
	best, fewest := -1, 10
	for cell, digit := range &s.cells {
		if digit != 0 {
			continue
		}
		free := allDigits &^ (s.rows[cell/9] | s.columns[cell%9] | s.boxes[cell/27*3+cell%9/3])
		if n := bits.OnesCount16(free); n < fewest {
			best, candidates, fewest = cell, free, n
		}
	}
	return best, candidates
}

// solutions yields every way to complete the grid.
func (s *search) solutions() iter.Seq[grid] {
	var extend func(yield func(grid) bool) bool
	extend = func(yield func(grid) bool) bool {
		cell, candidates := s.tightest()
		if cell < 0 {
			return yield(s.cells)
		}
		for ; candidates != 0; candidates &= candidates - 1 {
			digit := uint8(bits.TrailingZeros16(candidates))
			s.toggle(cell, digit)
			more := extend(yield)
			s.toggle(cell, digit)
			if !more {
				return false
			}
		}
		return true
	}
	return func(yield func(grid) bool) { extend(yield) }
}

// first returns up to n values of seq.
func first[T any](n int, seq iter.Seq[T]) (found []T) {
	for value := range seq {
		if found = append(found, value); len(found) == n {
			break
		}
	}
	return found
}

type puzzle struct {
	clues, solution grid
	count           int
}

// newPuzzle fills a grid at random, then empties each cell that it can without allowing a second
// solution.
func newPuzzle(seed uint64) puzzle {
	random := rand.New(rand.NewPCG(seed, 0))
	var start grid
	for box := range 3 { // The boxes on the diagonal do not constrain each other.
		for i, digit := range random.Perm(9) {
			start[box*30+i/3*9+i%3] = uint8(digit + 1)
		}
	}
	solution := first(1, newSearch(start).solutions())[0]
	p := puzzle{clues: solution, solution: solution, count: len(solution)}
	for _, cell := range random.Perm(len(solution)) {
		fewer := p.clues
		fewer[cell] = 0
		if len(first(2, newSearch(fewer).solutions())) == 1 {
			p.clues, p.count = fewer, p.count-1
		}
	}
	return p
}

func (g grid) row(r int) string {
	var text strings.Builder
	for column, digit := range g[r*9:][:9] {
		if column == 3 || column == 6 {
			text.WriteString(" |")
		}
		text.WriteString(" " + string(".123456789"[digit]))
	}
	return text.String()
}

func main() {
	tries := flag.Uint64("n", 200, "how many puzzles to make")
	seed := flag.Uint64("seed", 1, "where the random numbers start")
	flag.Parse()

	puzzles := make([]puzzle, max(*tries, 1))
	var makers sync.WaitGroup
	for i := range puzzles {
		makers.Go(func() { puzzles[i] = newPuzzle(*seed + uint64(i)) })
	}
	makers.Wait()

	best := slices.MinFunc(puzzles, func(a, b puzzle) int { return cmp.Compare(a.count, b.count) })
	fmt.Printf("The sparsest of %d puzzles has %d clues:\n\n", len(puzzles), best.count)
	for r := range 9 {
		if r == 3 || r == 6 {
			fmt.Println(" ------+-------+------     ------+-------+------")
		}
		fmt.Printf("%s    %s\n", best.clues.row(r), best.solution.row(r))
	}
}
