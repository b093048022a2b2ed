package main

import (
	"strings"
	"testing"
)

func execute(t *testing.T, input, args string) (string, error) {
	t.Helper()
	var out strings.Builder
	root := newRootCommand("gpushare")
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	root.SetErr(t.Output())
	root.SetArgs(strings.Fields(args))
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}
