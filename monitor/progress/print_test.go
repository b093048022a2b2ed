package progress

import (
	"io"
	"strings"
	"testing"
)

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(buffer []byte) (int, error) { return f(buffer) }

func TestAnEmptyLogIsCalledThat(t *testing.T) {
	if err := Print(io.Discard, strings.NewReader(""), "loss", true); err == nil || err.Error() != "the log is empty" {
		t.Errorf("Got %v", err)
	}
}

func TestPrintShowsEachValueBeforeItWaitsForTheNext(t *testing.T) {
	var out strings.Builder
	var shown string
	waiting := readerFunc(func([]byte) (int, error) {
		shown = out.String()
		return 0, io.EOF
	})
	log := io.MultiReader(strings.NewReader(strings.Repeat("starting\n", 10)+"loss: 0.5\nloss: 2e-12\n"), waiting)
	if err := Print(&out, log, "loss", false); err != nil || shown != "0.5\n2e-12\n" {
		t.Errorf("Shown while it waited: %q (%v)", shown, err)
	}
}
