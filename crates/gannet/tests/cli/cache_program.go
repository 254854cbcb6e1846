// A GOCACHEPROG helper that keeps its entries in the directory named by its argument.
package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	check(os.MkdirAll(os.Args[1], 0o777))
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	check(out.Encode(map[string]any{"KnownCommands": []string{"get", "put", "close"}}))
	for {
		var request struct {
			ID, BodySize       int
			Command            string
			ActionID, OutputID []byte
		}
		if in.Decode(&request) != nil {
			return
		}
		path := filepath.Join(os.Args[1], hex.EncodeToString(request.ActionID))
		if request.Command == "put" {
			var body []byte
			if request.BodySize > 0 {
				check(in.Decode(&body))
			}
			if sum := sha256.Sum256(body); len(body) != request.BodySize || !bytes.Equal(sum[:], request.OutputID) {
				panic("the body is not the one that was announced")
			}
			check(os.WriteFile(path, body, 0o666))
		}
		_, err := os.Stat(path)
		check(out.Encode(map[string]any{"ID": request.ID, "Miss": err != nil, "DiskPath": path}))
	}
}
