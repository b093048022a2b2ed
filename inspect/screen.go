package inspect

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"
)

// Screen is where reports go.
type Screen struct {
	Out  io.Writer
	JSON bool
	// Size returns the columns and rows of a terminal, and zeros for anything else.
	Size func() (width, height int)
}

// Show prints one report.
func (s Screen) Show(report Report) error {
	if s.JSON {
		return writeJSON(s.Out, report)
	}
	width, _ := s.Size()
	return writeText(s.Out, report, width)
}

// Watch shows a report again and again, with a pause between, until ctx ends.
// Only a first failure ends it: a later one is shown in the report's place.
func (s Screen) Watch(ctx context.Context, pause time.Duration, read func(context.Context) (Report, error)) error {
	for first := true; ; first = false {
		report, err := read(ctx)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Being interrupted is how a watch ends.
		case err != nil && first:
			return err
		case err != nil:
			report = failure{reportVersion, Plainly(err)}
		}
		if err := s.redraw(report); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

// redraw replaces what a terminal shows, in one write so that it does not flicker. Anything else gets one report after another.
func (s Screen) redraw(report Report) error {
	width, height := s.Size()
	if s.JSON {
		return s.Show(report)
	}
	var text bytes.Buffer
	if err := writeText(&text, report, width); err != nil {
		return err
	}
	if height < 3 {
		_, err := fmt.Fprintf(s.Out, "%s\n", &text)
		return err
	}
	lines := slices.Collect(bytes.Lines(text.Bytes()))
	if shown := height - 2; len(lines) >= height {
		lines = append(lines[:shown], fmt.Appendf(nil, "and %d more lines\n", len(lines)-shown))
	}
	const homeAndClear = "\x1b[H\x1b[J"
	_, err := fmt.Fprintf(s.Out, "%s%s", homeAndClear, bytes.Join(lines, nil))
	return err
}

type failure struct {
	Version int    `json:"version"`
	Error   string `json:"error"`
}

func (f failure) layOut(p *page) { p.wrap("", "Cannot read the cluster, and will try again: "+f.Error) }
