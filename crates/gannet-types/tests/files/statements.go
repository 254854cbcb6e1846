package valid

func pairs(yield func(int, string) bool) {}

func _(c chan int, v any, n uint8) int {
	for i, s := range pairs {
		_, _ = i+1, s+""
	}
	for n = range 200 {
	}
	switch x := v.(type) {
	case nil, int:
	case error:
		_ = x.Error()
	}
outer:
	for {
		select {
		case x, ok := <-c:
			_, _ = x, ok
			continue outer
		default:
			goto done
		}
	done:
		if x := 0; x == 0 {
			break
		}
		panic(n)
	}
	switch {
	case n > 0:
		fallthrough
	default:
		return 0
	}
}

package invalid

func _(c chan int, v any) (result int) {
	unused := 0 // error: never used
	unused = 1
	c := 1 // error: declares no new variable
	if result { // error: must be a boolean
	}
	for a, b := range c { // error: gives 1 value
		_, _ = a, b
	}
	switch result {
	case 1, 2:
	case 2: // error: the case 2 is given twice
		fallthrough // error: the last clause
	}
	switch x := v.(type) { // error: `x` is never used
	case int, int: // error: given twice
	}
	select {
	case result++: // error: must send or receive
	}
	continue // error: not inside a loop
	defer len("") // error: is not used
	goto inside // error: jumps into a block
	goto after  // error: jumps over the declaration
	goto absent // error: no label
	skipped := 0
after:
	{
	inside:
		result := skipped
		_ = result
		return // error: is hidden at this `return`
	}
idle: // error: never used
	for {
		break
	}
} // error: without a `return`
