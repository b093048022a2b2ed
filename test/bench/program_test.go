//go:build e2e

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "gpushare.io/gpushare/test/fixture"
	"gpushare.io/gpushare/test/must"
)

const (
	gpushare = "../../bin/gpushare "
	kubectl  = "../../.tools/bin/kubectl "
)

// shell runs command lines, each that many times.
type shell struct {
	rounds int
	env    []string
}

// time reports a command's median time from start to exit, and its peak memory. Each run must print every phrase.
// The exit status is not judged: doctor rightly fails a cluster that has no scheduler.
func (s shell) time(b *testing.B, name, line string, phrases ...string) {
	b.Helper()
	b.Run(name, func(b *testing.B) {
		// A child of this process would inherit its peak.
		usage := filepath.Join(b.TempDir(), "usage")
		args := append([]string{"time", "-f", "%M", "-o", usage}, strings.Fields(line)...)
		var outputs [][]byte
		reportTime(b, median(timeEach(b, s.rounds, func() error {
			command := exec.CommandContext(b.Context(), "../../.tools/bin/busybox", args...)
			command.Env = s.env
			out, err := command.CombinedOutput()
			if outputs = append(outputs, out); command.ProcessState != nil {
				return nil
			}
			return err
		})), "")
		for _, out := range outputs {
			must.Succeed(b, checkOutput(string(out), phrases))
		}

		text, err := os.ReadFile(usage)
		must.Succeed(b, err)
		words := strings.Fields(string(text))
		kibibytes, err := strconv.ParseFloat(words[len(words)-1], 64)
		must.Succeed(b, err)
		b.ReportMetric(kibibytes/1024, "MiB-peak")
	})
}

// checkOutput keeps a run that left out some of its work from counting as a quick one.
func checkOutput(out string, phrases []string) error {
	words := strings.Join(strings.Fields(out), " ")
	if Contains(words, phrases...) != nil || strings.Contains(words, "se is unknown") {
		return fmt.Errorf("want %q, and no use unknown, in:\n%.3000s", phrases, out)
	}
	return nil
}
