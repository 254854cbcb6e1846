// Compress round-trips generated text through codecs that are partly written in assembly.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log"
	"math/rand/v2"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

func main() {
	random := rand.New(rand.NewPCG(1, 2))
	var text []byte
	for range 200_000 {
		text = fmt.Appendf(text, "nest %d egg %x\n", random.IntN(300), random.IntN(20))
	}
	report := func(name string, packed, unpacked []byte, err error) {
		fmt.Printf("%s %d %x %t %v\n", name, len(packed), sha256.Sum256(packed), bytes.Equal(text, unpacked), err)
	}

	packed := s2.EncodeBetter(nil, text)
	unpacked, err := s2.Decode(nil, packed)
	report("s2", packed, unpacked, err)

	decoder, err := zstd.NewReader(nil)
	if err != nil {
		log.Fatal(err)
	}
	for level := zstd.SpeedFastest; level <= zstd.SpeedBestCompression; level++ {
		encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(level))
		if err != nil {
			log.Fatal(err)
		}
		packed := encoder.EncodeAll(text, nil)
		unpacked, err := decoder.DecodeAll(packed, nil)
		report(level.String(), packed, unpacked, err)
	}
}
