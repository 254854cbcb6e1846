// The strings that reflect gives for types.
package main

import (
	"fmt"
	"reflect"
	"strings"
)

type (
	Box[T any] struct{ v T }
	Count      int
	Total      = Count
	Numbers    = []int
	count      int

	// The name of each level is twice as long as the one before.
	twice[T any] = struct{ First, Second T }
	huge         = twice[twice[twice[twice[twice[twice[twice[twice[twice[int8]]]]]]]]]
)

func expect(value any, want string) {
	if got := reflect.TypeOf(value).String(); got != want {
		panic(fmt.Sprintf("got %s, want %s", got, want))
	}
}

func main() {
	type Local struct{}
	expect(struct{ Box[int] }{}, "struct { main.Box[int] }")
	expect(struct{ *Total }{}, "struct { *main.Count }")
	expect(struct{ Numbers }{}, "struct { []int }")
	expect(struct{ rune }{}, "struct { int32 }")
	expect(struct{ any }{}, "struct { interface {} }")
	expect(struct{ Local }{}, "struct { main.Local }")
	if reflect.TypeOf(struct{ Total }{}) == reflect.TypeOf(struct{ Count }{}) {
		panic("types that are spelled alike are one")
	}

	// A type argument is spelled so that it differs from all others.
	expect(Box[struct{ Total }]{}, "main.Box[struct { Total = main.Count }]")
	expect(Box[struct{ *count }]{}, "main.Box[struct { *main.count }]")
	expect(Box[struct{ int }]{}, "main.Box[struct { main.int = int }]")
	expect(Box[struct{ error }]{}, "main.Box[struct { main.error = error }]")
	expect(Box[struct{ Local }]{}, "main.Box[struct { Local = main.Local·1 }]")
	expect(Box[huge]{}, "main.Box["+reflect.TypeFor[huge]().String()+"]")
	if n := strings.Count(reflect.TypeFor[Box[huge]]().Name(), "int8"); n != 512 {
		panic(n)
	}

	const tag = "é\u00ad\u200b\ufeff\U000e0001\ue000\u0378\U0001f600\u00a0\u0301\x7f\xff\t'"
	expect(struct {
		A int "é\u00ad\u200b\ufeff\U000e0001\ue000\u0378\U0001f600\u00a0\u0301\x7f\xff\t'"
	}{}, fmt.Sprintf("struct { A int %q }", tag))
	fmt.Println("ok")
}
