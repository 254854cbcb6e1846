package valid

import "unsafe"

// A false condition is a key given twice.
type holds = map[bool]int

const (
	a, b = iota, 1 << (10 * iota)
	c, d
	_, _
	e, f
)

type padded struct {
	x int8
	y int32
	z struct{}
}

var _ = holds{false: 0, e == 3 && f == 1<<30 && c == 1 && d == 1024 && a+b == 1: 0}
var _ = holds{false: 0, 7/2 == 3 && 7/2.0 == 3.5 && -7%2 == -1 && -7>>1 == -4: 0}
var _ = holds{false: 0, 0.1+0.2 == 0.3 && float64(0.1)+float64(0.2) != 0.3: 0}
var _ = holds{false: 0, 1<<500>>499 == 2 && 1e1000/1e999 == 10 && 0x1p-2 == 0.25: 0}
var _ = holds{false: 0, 1e100000 > 1e99999 && 1e-100000 > 0 && 0x1p100000/0x1p99999 == 2: 0}
var _ = holds{false: 0, ^uint8(1) == 254 && ^1 == -2 && 0o17 == 017 && 0b1_1 == 3 && 09.5 == 9.5: 0}
var _ = holds{false: 0, (1+2i)*(3-1i) == 5+5i && (5+5i)/(3-1i) == 1+2i && imag(012i) == 12: 0}
var _ = holds{false: 0, string(rune(0x4e16)) == "世" && string(rune(-1)) == "\ufffd" && '\377' == 255: 0}
var _ = holds{false: 0, min(2, 1.5) == 1.5 && max("a", "b") == "b" && len([3]int{}) == 3: 0}
var _ = holds{false: 0, unsafe.Sizeof(padded{}) == 12 && unsafe.Offsetof(padded{}.y) == 4: 0}

var s uint
var _ = s << float32(2)
var _ int64 = 1.0 << s
var _ = make([]int, 1.0<<s)

package invalid

var s uint

const (
	_ int8 = 128          // error: out of the range of int8
	_ uint = -1           // error: out of the range of uint
	_ int  = 1.5          // error: without losing a part
	_      = 1 / 0        // error: division by zero
	_      = 1 << 600     // error: the limit is 512 bits
	_      = 1 << 4000000 // error: at most 1074 bits
	_      = 1e9999999999 // error: too large
	_      = s            // error: must be known at compile time
	_      = int8(100) * 2 // error: which is 200
	_      = float32(1e39) // error: out of the range of float32
)

const (
	fits byte = 255 + iota
	overflows // error: it repeats this expression
)

var _ float64 = 1 << s // error: only integers can be shifted
var _ = 1<<s + 1.0     // error: only integers can be shifted
var _ int8 = 300 << s  // error: out of the range of int8
var _ = iota           // error: only in a constant declaration
var _ [1 << 62]int64   // Reported only when nothing else is.

package huge

var table [1 << 62]int64 // error: too large
var large [1 << 31]byte  // error: at most 2 GB
var _ chan [1 << 16]byte // error: smaller than 64 KiB
