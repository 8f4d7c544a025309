package compress

import (
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

const benchmarkSize = 4 << 20

func BenchmarkWrite(b *testing.B) {
	for _, set := range datasets(benchmarkSize) {
		b.Run(set.name, func(b *testing.B) {
			w := newWire()
			link := Wrap(w)
			b.SetBytes(benchmarkSize)
			for b.Loop() {
				w.bytes = w.bytes[:0]
				write(b, link, nil, set.data)
			}
			b.ReportMetric(benchmarkSize/float64(len(w.bytes)), "ratio")
		})
	}
}

func BenchmarkRead(b *testing.B) {
	for _, set := range datasets(benchmarkSize) {
		b.Run(set.name, func(b *testing.B) {
			w := &wire{bytes: encode(b, set.data)}
			link, got := Wrap(w), make([]byte, benchmarkSize)
			b.SetBytes(benchmarkSize)
			for b.Loop() {
				w.read = 0
				_, err := io.ReadFull(link, got)
				require.NoError(b, err)
			}
			b.ReportMetric(benchmarkSize/float64(len(w.bytes)), "ratio")
		})
	}
}
