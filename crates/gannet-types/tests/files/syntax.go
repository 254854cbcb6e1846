package broken

func statements() {
	x := 1 +* ) // error: expected an expression, found `)`
	good(x)
	if x = 1 { // error: values are compared with `==`
		good(x)
	}
	list := []int{
		1,
		2 // error: the last item needs a comma too
	}
	s := "open // error: not closed before the end of the line
	r := 'ab' // error: exactly one character
	e := "\q" // error: unknown escape
	n := 089 // error: a leading 0 makes a number octal
	u := 1__0 // error: between two digits
	t := x ? 1 : 2 // error: Go has no `?:` operator
	if x > 0 {
	}
	else { // error: on the same line as the `}`
	}
}

const (
	one = 1 2 // error: expected a new line
	two = 2
	three = ] // error: expected an expression
)

func brace()
{ // error: must be on the same line
}

var fine int
x := 1 // error: outside a function

func mixed(a int, string) {} // error: either all parameters have names

func (T) method[P any]() {} // go1.26 error: cannot have type parameters

var y := 2 // error: `:=` is not used after `var`

func unclosed() {
	good(1) // error: the block opens here
