// Json uses an encoder that reads type descriptors and reaches into the runtime by linkname.
package main

import (
	"fmt"
	"log"
	"reflect"
	"time"

	"github.com/goccy/go-json"
)

type position struct{ X, Y float64 }

type sighting struct {
	position
	Name  string            `json:"name"`
	Seen  time.Time         `json:"seen"`
	Count *int              `json:"count,omitempty"`
	Tags  map[string][]byte `json:"tags"`
	Extra any               `json:"extra"`
	Next  *sighting         `json:"next,omitempty"`
}

func main() {
	count := 7
	first := sighting{
		position: position{56.07, -2.64},
		Name:     "gannet \"é\" <rock>",
		Seen:     time.Unix(1_700_000_000, 0).UTC(),
		Count:    &count,
		Tags:     map[string][]byte{"ring": {1, 2, 3}, "note": nil},
		Extra:    []any{true, 1.5, map[string]any{"k": "v"}},
		Next:     &sighting{Name: "tern"},
	}
	text, err := json.MarshalIndent(first, "", " ")
	if err != nil {
		log.Fatal(err)
	}
	var second sighting
	err = json.Unmarshal(text, &second)
	fmt.Printf("%s\n%v %t\n", text, err, reflect.DeepEqual(first, second))
}
