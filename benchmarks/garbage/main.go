// Garbage is an allocation-heavy program, for measuring how much the collector stalls it.
//
// Each processor serves made-up requests: it parses a query, prices an order and keeps the
// receipt in a cache of fixed size. Usage: garbage TRACE [REQUESTS]
package main

import (
	"log"
	"os"
	"runtime"
	"runtime/trace"
	"strconv"
	"strings"
	"sync"
)

const cacheSize = 20_000

type item struct {
	name  string
	count int
}

type receipt struct {
	items []*item
	text  string
}

func query(n int) string {
	var pairs []string
	for i := range 2 + n%7 {
		pairs = append(pairs, "part"+strconv.Itoa((n+i)%1000)+"="+strconv.Itoa(1+i))
	}
	return strings.Join(pairs, "&")
}

func serve(query string) *receipt {
	r := &receipt{}
	counts := map[string]int{}
	for _, pair := range strings.Split(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		count, _ := strconv.Atoi(value)
		counts[name] += count
		r.items = append(r.items, &item{name, count})
	}
	var text strings.Builder
	for _, it := range r.items {
		text.WriteString(it.name + ": " + strconv.Itoa(199*counts[it.name]) + "\n")
	}
	r.text = text.String()
	return r
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: garbage TRACE [REQUESTS]")
	}
	requests := 1_000_000
	if len(os.Args) > 2 {
		var err error
		if requests, err = strconv.Atoi(os.Args[2]); err != nil {
			log.Fatal(err)
		}
	}
	file, err := os.Create(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	if err := trace.Start(file); err != nil {
		log.Fatal(err)
	}
	defer trace.Stop()

	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			cache := make([]*receipt, cacheSize)
			for n := range requests {
				cache[n%cacheSize] = serve(query(n))
			}
		})
	}
	workers.Wait()
}
