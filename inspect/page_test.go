package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/test/must"
)

var update = flag.Bool("update", false, "write the golden files instead of checking them")

// wantPage compares a report, at 80 columns, with the golden file that is named after the test.
func wantPage(t *testing.T, report Report) {
	t.Helper()
	var got strings.Builder
	must.Succeed(t, writeText(&got, report, minWidth))
	for line := range strings.SplitSeq(got.String(), "\n") {
		if utf8.RuneCountInString(line) > minWidth {
			t.Errorf("Too wide: %s", line)
		}
	}
	golden := filepath.Join("testdata", strings.ReplaceAll(strings.TrimPrefix(t.Name(), "Test"), "/", "-")+".txt")
	if *update {
		must.Succeed(t, os.WriteFile(golden, []byte(got.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	must.Succeed(t, err)
	if diff := cmp.Diff(strings.Split(string(want), "\n"), strings.Split(got.String(), "\n")); diff != "" {
		t.Errorf("%s (-want +got):\n%s", golden, diff)
	}
}

func TestUsersTextNeverDrivesTheTerminal(t *testing.T) {
	hostile := rapid.SampledFrom([]string{"\x1b[2J", "\x1b]0;title\a", "\u009b31m", "\r", "\b", "\x7f", "\u202e", "\x9b", "\nok  forged", "\U000e0041", "%s", "é"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.OneOf(hostile, rapid.String()), 1, 4).Draw(t, "text"), "")
		card := Card{UUID: text, Model: text}
		for _, report := range []Report{
			&Overview{Namespace: text, Totals: Totals{Nodes: 1}, Waiting: []Waiting{{Pod: text}}, notes: notes{[]string{text}},
				Nodes: []Node{{Name: text, Problems: []string{text}, GPUs: []GPU{{Card: card, Containers: []Container{{Pod: text, Name: text}}}}}}},
			&Explanation{Pod: text, Reasons: []string{text}, Events: []Event{{Reason: text, Message: text}}, Containers: []Grant{{Name: text, Cards: []Card{card}}}},
			&Diagnosis{Findings: []Finding{{Message: text, Nodes: []string{text}, Fix: text}}},
		} {
			var page, data strings.Builder
			if err := errors.Join(writeText(&page, report, 0), writeJSON(&data, report)); err != nil {
				t.Fatal(err)
			}
			out := page.String() + data.String()
			if !utf8.ValidString(out) || strings.Contains(out, "\nok  forged") || strings.ContainsFunc(out, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
				t.Fatalf("Raw text in %q", out)
			}
		}
	})
}

func TestJSONKeepsWhatItEscapes(t *testing.T) {
	want := failure{reportVersion, "a\u009b\x1b\U000e0041é"}
	var data strings.Builder
	must.Succeed(t, writeJSON(&data, want))
	var got failure
	must.Succeed(t, json.Unmarshal([]byte(data.String()), &got))
	if got != want {
		t.Errorf("Got %+v from %s", got, &data)
	}
}

func TestAnUnreachableClusterIsNamedPlainly(t *testing.T) {
	server := httptest.NewServer(nil)
	server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL})
	must.Succeed(t, err)
	_, err = client.Top(t.Context(), TopOptions{})
	if got := Plainly(err); !strings.HasPrefix(got, "cannot reach the cluster at "+server.Listener.Addr().String()+": dial tcp") {
		t.Errorf("Got %s", got)
	}
}

func TestWatchOutlastsAFailureAndFitsTheTerminal(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var out strings.Builder
	screen, reads := Screen{Out: &out, Size: func() (int, int) { return 80, 4 }}, 0
	must.Succeed(t, screen.Watch(ctx, 0, func(context.Context) (Report, error) {
		switch reads++; reads {
		case 2:
			return nil, errors.New("refused")
		case 4:
			interrupt()
		}
		return &Explanation{Namespace: "n", Pod: "p", State: "runs", Reasons: []string{"a", "b", "c", "d"}}, nil
	}))
	const frame = "Pod n/p runs.\n  - a\nand 3 more lines\n"
	want := []string{"", frame, "Cannot read the cluster, and will try again: refused\n", frame}
	if diff := cmp.Diff(want, strings.Split(out.String(), "\x1b[H\x1b[J")); diff != "" {
		t.Errorf("Frames (-want +got):\n%s", diff)
	}
}
