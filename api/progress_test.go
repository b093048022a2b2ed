package api

import (
	"strings"
	"testing"
)

func TestParseMetric(t *testing.T) {
	for text, want := range map[string]Metric{
		"loss":                  {"loss", Falling},
		" MAX : val_loss ":      {"val_loss", Rising},
		`"lm   loss"`:           {"lm loss", Falling},
		"eval/WER":              {"eval/WER", Falling},
		"Acc@1":                 {"Acc@1", Rising},
		"power":                 {"power", Unknown},
		"":                      {},
		"true":                  {},
		"min:":                  {},
		"loss:min":              {},
		"loss,accuracy":         {},
		"lo\x1bss":              {},
		strings.Repeat("x", 65): {},
	} {
		if got, err := ParseMetric(text); got != want || (err != nil) != (want == Metric{}) {
			t.Errorf("ParseMetric(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
}
