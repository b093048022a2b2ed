package progress

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"strconv"
)

// Print writes each value of a metric in a log on a line of its own, or only the last one. It fails if there is none.
func Print(out io.Writer, log io.Reader, name string, onlyLast bool) error {
	lines := bufio.NewWriter(out)
	var last float64
	err := readAll(flushingReader{log, lines}, name, func(value float64) {
		if last = value; !onlyLast {
			fmt.Fprintln(lines, formatValue(value))
		}
	})
	if err == nil && onlyLast {
		fmt.Fprintln(lines, formatValue(last))
	}
	return cmp.Or(err, lines.Flush())
}

// flushingReader shows the values so far before it waits for more of a log that is still being written.
type flushingReader struct {
	log   io.Reader
	lines *bufio.Writer
}

func (f flushingReader) Read(buffer []byte) (int, error) {
	if err := f.lines.Flush(); err != nil {
		return 0, err
	}
	return f.log.Read(buffer)
}

// formatValue uses an exponent only where the digits would be too many to read.
func formatValue(value float64) string {
	if size := math.Abs(value); size != 0 && (size < 1e-9 || size >= 1e15) {
		return strconv.FormatFloat(value, 'e', -1, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}
