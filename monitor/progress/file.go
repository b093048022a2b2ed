package progress

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var recordStart = regexp.MustCompile(`(?m)^\d{4}-\d\d-\d\dT\S+ std(out|err) [FP][ :]`)

// readAll reports each value of a metric in a whole log, of either format. It fails if there is none.
func readAll(log io.Reader, name string, report func(value float64)) error {
	text := bufio.NewReader(transform.NewReader(log, unicode.BOMOverride(encoding.Nop.NewDecoder())))
	// A log that is still being written must not be kept waiting for more than a header.
	_, err := text.Peek(maxHeader)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	start, err := text.Peek(text.Buffered())
	if err != nil {
		return err
	} else if len(start) == 0 {
		return errors.New("the log is empty")
	}
	format := Plain
	if recordStart.Match(start) {
		format = Runtime
	}
	reader := NewReader(name, format, report)
	if _, err := io.Copy(reader, text); err != nil {
		return err
	}
	if reader.end(); !reader.search.found {
		return fmt.Errorf("the log has no value of %q. %s", name, reader.Advice())
	}
	return nil
}
