package valid

type Bytes []byte
type Flag bool
type tagged = struct {
	x int `json:"x"`
}

func pair() (int, error)  { return 0, nil }
func sum(int, ...any) int { return 0 }

func _(b Bytes, c chan int, m map[[2]int]*tagged, i any, a *[3]int) {
	var _ []byte = b
	var _ <-chan int = c
	var ok Flag
	_, ok = m[[...]int{1: 2}]
	_, ok = i.(error)
	_ = ok && (i == 1 || i != nil)
	_ = struct{ x int }(tagged{})
	_ = map[[2]int]*tagged{{1, 2}: {x: 1}}
	_ = sum(pair()) + copy(b, "text") + len(append(b, "text"...)) + cap(a[1:2:3])
	_ = (<-chan <-chan int)(nil)
}

package invalid

type Writer interface{ Write([]byte) int }
type File struct{ name string }
type Wrong struct{}

func (*File) Write([]byte) int { return 0 }
func (Wrong) Write(string) int { return 0 }
func pair() (int, error)       { return 0, nil }

func _(i int, f float64, s string, w Writer, m map[int]File, out chan<- int) {
	w = File{}        // error: use a pointer: *File has the method
	w = Wrong{}       // error: is func(string) int, and must be func([]byte) int
	w = 1             // error: int has no method `Write`
	var _ *File = w   // error: a type assertion
	_ = w.(File)      // error: can never hold
	i = f             // error: convert it with `int(...)`
	_ = i + f         // error: differ in type
	_ = s - s         // error: `-` does not apply
	_ = m == m        // error: maps can only be compared with nil
	_ = pair() + 1    // error: gives 2 values
	i, _, _ = pair()  // error: cannot assign 2 values to 3 variables
	pair(1)           // error: takes 0 arguments, not 1
	m[0].name = ""    // error: a map's element is a copy
	m[0].Write(nil)   // error: has no address
	s[0] = 'x'        // error: strings cannot be changed
	_ = "abc"[3]      // error: must be below 3
	_ = s[2:1]        // error: cannot fall
	_ = <-out         // error: it only sends
	_ = File{nmae: s} // error: did you mean `name`?
	_ = File{s, s}    // error: has only 1 field
	_ = []int{0: 1, 0: 2} // error: given twice
	_ = string(f)     // error: cannot be converted
	_ = make([]int)   // error: needs a length
	_ = nil           // error: `nil` has no type
	append([]int{}, 1) // error: assign it

	// One mistake makes one message.
	unknown := undeclared(i) // error: `undeclared` is not declared
	_ = unknown.field + unknown[0]
}
