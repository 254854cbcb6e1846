// Package core is what every other package of this module imports. The benchmark edits it.
package core

import "fmt"

// Revision says which edit the program holds.
func Revision() string {
	return fmt.Sprint("revision ", 0)
}
