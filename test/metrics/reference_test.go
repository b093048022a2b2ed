// Package metrics keeps the metrics reference, the dashboard and the alerts true to the collectors.
package metrics

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"

	"gpushare.io/gpushare/isolation/backstop"
	"gpushare.io/gpushare/monitor"
	"gpushare.io/gpushare/scheduler/extender"
	"gpushare.io/gpushare/scheduler/gang"
	"gpushare.io/gpushare/scheduler/speculate/mover"
	"gpushare.io/gpushare/test/must"
)

var update = flag.Bool("update", false, "write the reference instead of checking it")

const (
	page   = "../../docs/metrics.md"
	marker = "<!-- `make metrics-doc` writes the rest of this page. -->\n"
)

type section struct {
	title      string
	collectors []prometheus.Collector
}

// sections must have every collector. An end-to-end test fails on a scraped metric that the page lacks.
func sections() []section {
	return []section{
		{"Containers", []prometheus.Collector{monitor.ContainerCollector{}}},
		{"GPUs and nodes", []prometheus.Collector{monitor.CardCollector{}, backstop.New(backstop.Config{}), monitor.ToolkitCollector{}}},
		{"Training progress", []prometheus.Collector{&monitor.Training{}}},
		{"Scheduler", []prometheus.Collector{extender.NewServer().Metrics, gang.NewMetrics(), mover.NewCounter()}},
	}
}

type metric struct {
	name, help string
	labels     []string
}

// A Desc has no accessors, only this text.
var (
	descText  = regexp.MustCompile(`^Desc\{fqName: "(\w+)", help: (".*?"), (?:unit: "\w*", )?constLabels: \{(.*)\}, variableLabels: \{(.*)\}\}$`)
	labelName = regexp.MustCompile(`(?:^|,)(\w+)`)
)

func (s section) metrics(t *testing.T) (metrics []metric) {
	t.Helper()
	descs := make(chan *prometheus.Desc, 1000)
	for _, collector := range s.collectors {
		collector.Describe(descs)
	}
	close(descs)
	for desc := range descs {
		parts := descText.FindStringSubmatch(desc.String())
		if parts == nil {
			t.Fatalf("Cannot read %s", desc)
		}
		help, err := strconv.Unquote(parts[2])
		must.Succeed(t, err)
		m := metric{name: parts[1], help: help}
		for _, label := range labelName.FindAllStringSubmatch(parts[4]+","+parts[3], -1) {
			m.labels = append(m.labels, label[1])
		}
		metrics = append(metrics, m)
	}
	slices.SortFunc(metrics, func(a, b metric) int { return strings.Compare(a.name, b.name) })
	return metrics
}

// markdown names once the labels that all of a section's metrics have.
func (s section) markdown(t *testing.T) string {
	metrics := s.metrics(t)
	shared := slices.Clone(metrics[0].labels)
	for _, m := range metrics {
		shared = slices.DeleteFunc(shared, func(label string) bool { return !slices.Contains(m.labels, label) })
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s\n\n", s.title)
	if len(shared) > 0 {
		fmt.Fprintf(&text, "Each has the labels `%s`.\n\n", strings.Join(shared, "`, `"))
	}
	text.WriteString("| Metric | Meaning |\n|---|---|\n")
	for _, m := range metrics {
		if own := slices.DeleteFunc(m.labels, func(label string) bool { return slices.Contains(shared, label) }); len(own) > 0 {
			m.name += "{" + strings.Join(own, ", ") + "}"
		}
		fmt.Fprintf(&text, "| `%s` | %s |\n", m.name, strings.ReplaceAll(m.help, "|", `\|`))
	}
	return text.String()
}

func TestReferenceIsUpToDate(t *testing.T) {
	introduction, got, found := strings.Cut(read(t, page), marker)
	if !found {
		t.Fatalf("%s lacks the line %q", page, marker)
	}
	var want strings.Builder
	for _, s := range sections() {
		want.WriteString(s.markdown(t))
	}
	if *update {
		must.Succeed(t, os.WriteFile(page, []byte(introduction+marker+want.String()), 0o644))
	} else if diff := cmp.Diff(strings.Split(want.String(), "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("Run `make metrics-doc` (-code +page):\n%s", diff)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must.Succeed(t, err)
	return string(data)
}
