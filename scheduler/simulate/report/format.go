// Package report shows the results of simulations: as a table or JSON, as a plot, and as progress while they run.
package report

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// Format is how a result is printed. It is a flag value, and its zero value is a table.
type Format struct {
	json bool
}

// Set reads "table" or "json".
func (f *Format) Set(text string) error {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "table":
		f.json = false
	case "json":
		f.json = true
	default:
		return errors.New("give table or json")
	}
	return nil
}

func (f *Format) String() string {
	if f.json {
		return "json"
	}
	return "table"
}

// Type names the flag's value in help text.
func (*Format) Type() string { return "table|json" }

// Write prints a result that marshals to JSON and can lay itself out as a table.
func (f *Format) Write(out io.Writer, result interface{ Table() Table }) error {
	if !f.json {
		return result.Table().Write(out)
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
