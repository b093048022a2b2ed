package soak

import (
	"fmt"
	"strings"
	"testing"

	. "gpushare.io/gpushare/test/fixture"
)

func TestJudge(t *testing.T) {
	card := func(total, taken int64) string {
		return fmt.Sprintf("GPU-a\nok\ntotal=%d free=0\nallocated=%d\n", total*GiB, taken*GiB)
	}
	for name, test := range map[string]struct {
		output string
		stage  Stage
		fault  string
	}{
		"half a line is nothing yet":    {"GPU-", NotStarted, ""},
		"it holds its limit":            {card(20, 19), Filled, ""},
		"it has finished":               {card(20, 19) + "ok\n", Finished, ""},
		"it has no GPU":                 {"sh: simgpu: not found\n", Started, "asked for 1 GPUs"},
		"it has a second card":          {"GPU-a,GPU-b\n", Started, "asked for 1 GPUs"},
		"it has no limit":               {card(80, 79), Started, "was shown"},
		"it is only shown a limit":      {card(20, 21), Started, "and took"},
		"a neighbour has its memory":    {card(20, 9), Started, "was refused"},
		"the shim complains on the way": {"GPU-a\nok\ngpushare: damaged\nallocated=0\n", Started, "it printed"},
	} {
		t.Run(name, func(t *testing.T) {
			stage, err := Ask{GPUs: 1, Share: 25}.Judge(test.output)
			if stage != test.stage || (err == nil) != (test.fault == "") || !strings.Contains(fmt.Sprint(err), test.fault) {
				t.Errorf("got stage %d and %v, want %d and %q", stage, err, test.stage, test.fault)
			}
		})
	}
}

func TestCheckCards(t *testing.T) {
	first := Tenant{Ask: Ask{Share: 60}, Cards: []string{"0", "1"}}
	for name, test := range map[string]struct {
		ask        Ask
		card       string
		overbooked bool
	}{
		"a card is just full":   {Ask{Share: 40}, "1", false},
		"another card is apart": {Ask{Share: 100}, "2", false},
		"one share too many":    {Ask{Share: 41, Memory: GiB}, "1", true},
		"one byte too many":     {Ask{Share: 1, Memory: 32*GiB + 1}, "0", true},
	} {
		t.Run(name, func(t *testing.T) {
			full, err := CheckCards([]Tenant{first, {Ask: test.ask, Cards: []string{test.card}}})
			if full != 1 || (err != nil) != test.overbooked {
				t.Errorf("got %d full cards and %v", full, err)
			}
		})
	}
}
