package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestProgress(t *testing.T) {
	const log = "loss: 7.31e-5 acc: 0.5\nloss: nan\n"
	for name, test := range map[string]struct{ flags, want, refusal string }{
		"every value":          {flags: "--metric min:loss", want: "0.0000731\nNaN\n"},
		"the last value":       {flags: "--metric ACC --last -", want: "0.5\n"},
		"no value":             {flags: "--metric val_loss --last", refusal: "Metrics seen: acc, loss"},
		"more than one metric": {flags: "--metric loss,acc", refusal: "one metric"},
		"no such file":         {flags: "--metric loss missing.log", refusal: "missing.log"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := execute(t, log, "progress "+test.flags)
			if got != test.want || (err != nil) != (test.refusal != "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
				t.Errorf("got %q and error %v; want %q and one with %q", got, err, test.want, test.refusal)
			}
		})
	}
}
