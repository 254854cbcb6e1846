// What order_go127.txt adds to order.go.
package main

type (
	Around struct {
		first int
		T
	}
	AroundBig struct {
		Around
		Big
	}
)

func (t T) GM[X any](x X) int   { return out(t, x) }
func (t *T) GP[X any](x X) int  { return out(*t, x) }
func (t Big) GM[X any](x X) int { return out(t, x) }
