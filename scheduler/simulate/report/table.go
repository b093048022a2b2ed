package report

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// Table is rows of text under a title.
type Table struct {
	Title  string
	Header []string
	Rows   [][]string
}

// Write prints the table with its columns aligned.
func (t Table) Write(out io.Writer) error {
	columns := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(columns, "%s\n\n%s\n", t.Title, strings.Join(t.Header, "\t"))
	for _, row := range t.Rows {
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	return columns.Flush()
}
