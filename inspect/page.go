package inspect

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// reportVersion is that of every command's JSON.
const reportVersion = 1

const (
	minWidth = 80
	maxWidth = 120
)

// Report is the result of a command.
type Report interface{ layOut(*page) }

// writeText prints a report for a terminal that many columns wide. A width of zero is a file or a pipe, where no name is cut.
func writeText(out io.Writer, report Report, width int) error {
	p := &page{width: min(max(width, minWidth), maxWidth), room: math.MaxInt}
	if width > 0 {
		p.room = max(width, minWidth)
	}
	report.layOut(p)
	_, err := out.Write(p.text.Bytes())
	return err
}

// writeJSON prints a report for a program.
func writeJSON(out io.Writer, report Report) error {
	encoder := json.NewEncoder(escaper{out})
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}

// escaper escapes the control characters that JSON allows, as it may go to a terminal. Each write must be whole characters.
type escaper struct{ out io.Writer }

func (e escaper) Write(data []byte) (int, error) {
	for rest := data; ; {
		i := bytes.IndexFunc(rest, func(r rune) bool { return r > '~' && !unicode.IsPrint(r) })
		if i < 0 {
			_, err := e.out.Write(rest)
			return len(data), err
		}
		r, size := utf8.DecodeRune(rest[i:])
		text := slices.Clip(rest[:i])
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
		if _, err := e.out.Write(text); err != nil {
			return 0, err
		}
		rest = rest[i+size:]
	}
}

// printable spells out every character that a terminal would act on rather than show.
func printable(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}

// page is the only way to the terminal, so nothing that a user wrote gets there raw.
type page struct {
	// Sentences wrap at width. A table may take all the room.
	width, room int
	text        bytes.Buffer
}

func (p *page) line(text string) {
	p.text.WriteString(strings.TrimRight(printable(text), " ") + "\n")
}

// wrap writes text after a label, and goes on beneath the label's end. It breaks no word, so that a path can be copied.
func (p *page) wrap(label, text string) {
	indent := utf8.RuneCountInString(label)
	line, used := label, indent
	for i, word := range strings.Fields(text) {
		word = printable(word)
		size := utf8.RuneCountInString(word)
		if i > 0 && used+1+size > p.width {
			p.line(line)
			line, used = strings.Repeat(" ", indent), indent
		} else if i > 0 {
			line, used = line+" ", used+1
		}
		line, used = line+word, used+size
	}
	p.line(line)
}

func (p *page) paragraphs(texts []string) {
	for _, text := range texts {
		p.line("")
		p.wrap("", text)
	}
}
