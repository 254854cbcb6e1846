package signatures

import "unsafe"

// A signature evaluates nothing, so it adds no step to the order of initialization.
var length int = len(sized())

func sized() (result [unsafe.Sizeof(length)]int) { return }

func first() (result [unsafe.Sizeof(copied)]int) { return }

var copied = first

var _ [8]int = copied()

var body int = reads() // error: needed for its own initialization

func reads() int { return body }

type Measured [len(measured)]int // error: defined in terms of itself

var measured Measured

type Walker = interface{ Next() Node }

type Node interface{ Walker }
