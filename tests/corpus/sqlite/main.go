// Sqlite queries a database through cgo, with a function that C calls back into Go.
package main

import (
	"database/sql"
	"fmt"
	"log"
	"runtime"
	"strings"

	"github.com/mattn/go-sqlite3"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func shout(word string, times int64) string {
	runtime.GC()
	return strings.Repeat(strings.ToUpper(word), int(times))
}

func main() {
	sql.Register("shouting", &sqlite3.SQLiteDriver{ConnectHook: func(conn *sqlite3.SQLiteConn) error {
		return conn.RegisterFunc("shout", shout, true)
	}})
	db, err := sql.Open("shouting", ":memory:")
	check(err)
	db.SetMaxOpenConns(1)
	_, err = db.Exec("create table birds (name text, span real)")
	check(err)
	for i := range 1000 {
		_, err = db.Exec("insert into birds values (?, ?)", []string{"gannet", "tern", "auk"}[i%3], float64(i)/8)
		check(err)
	}
	rows, err := db.Query("select shout(name, 2), count(*), avg(span) from birds group by name order by name")
	check(err)
	for rows.Next() {
		var name string
		var count int
		var span float64
		check(rows.Scan(&name, &count, &span))
		fmt.Println(name, count, span)
	}
	check(rows.Err())
}
