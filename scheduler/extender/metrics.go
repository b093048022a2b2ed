package extender

import (
	"github.com/prometheus/client_golang/prometheus"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

const metricPrefix = "gpushare_scheduler_"

// Metrics is a [prometheus.Collector]. Its counters outlive terms; its gauges are read from the leader's book at each scrape.
type Metrics struct {
	requests         *prometheus.HistogramVec
	binds            *prometheus.CounterVec
	preempted, wakes prometheus.Counter

	leading                                  func() *Extender
	leader, pending, holds, capacity, booked *prometheus.Desc
}

func newMetrics(leading func() *Extender) *Metrics {
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: metricPrefix + name, Help: help}
	}
	gauge := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(metricPrefix+name, help, labels, nil)
	}
	m := &Metrics{
		requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    metricPrefix + "request_duration_seconds",
			Help:    "Time taken to answer kube-scheduler.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 16),
		}, []string{"verb"}),
		binds:     prometheus.NewCounterVec(counter("binds_total", "Binds: bound, outdated (the place no longer fitted) or failed (the write did)."), []string{"result"}),
		preempted: prometheus.NewCounter(counter("preempted_pods_total", "Pods evicted to make room for more important ones.")),
		wakes:     prometheus.NewCounter(counter("wakes_total", "Times that kube-scheduler was made to try a pod again.")),
		leading:   leading,
		leader:    gauge("leader", "1 on the replica that schedules. Only it has the other gauges."),
		pending:   gauge("pending_pods", "Pods that wait for gpushare's scheduler."),
		holds:     gauge("held_places", "Places kept for pods that are not bound yet.", "state"),
		capacity:  gauge("capacity_shares", "Shares of all healthy GPUs.", "model"),
		booked:    gauge("booked_shares", "Shares of healthy GPUs that are bound or held.", "model"),
	}
	for _, result := range []string{"bound", "outdated", "failed"} {
		m.binds.WithLabelValues(result)
	}
	return m
}

func (m *Metrics) counters() []prometheus.Collector {
	return []prometheus.Collector{m.requests, m.binds, m.preempted, m.wakes}
}

// Describe implements [prometheus.Collector].
func (m *Metrics) Describe(descs chan<- *prometheus.Desc) {
	for _, counter := range m.counters() {
		counter.Describe(descs)
	}
	for _, desc := range []*prometheus.Desc{m.leader, m.pending, m.holds, m.capacity, m.booked} {
		descs <- desc
	}
}

// Collect implements [prometheus.Collector].
func (m *Metrics) Collect(metrics chan<- prometheus.Metric) {
	for _, counter := range m.counters() {
		counter.Collect(metrics)
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...)
	}
	e := m.leading()
	if e == nil {
		gauge(m.leader, 0)
		return
	}
	var t totals
	e.Book.Locked(func() { t = totalsOf(e.Book) })
	gauge(m.leader, 1)
	gauge(m.pending, t.pending)
	for state, count := range t.holds {
		gauge(m.holds, count, book.State(state).String())
	}
	for model, capacity := range t.capacity {
		gauge(m.capacity, capacity, model)
		gauge(m.booked, t.booked[model], model)
	}
}

type totals struct {
	pending          int
	holds            [book.Bound]int
	capacity, booked map[string]int
}

func totalsOf(b *book.Book) totals {
	t := totals{capacity: map[string]int{}, booked: map[string]int{}}
	for pod := range b.AllPending() {
		if !pod.IsPlaceholder() {
			t.pending++
		}
	}
	for hold := range b.Holds() {
		t.holds[hold.State]++
	}
	for node := range b.Nodes() {
		for _, card := range node.Cards() {
			if card.Fault == "" {
				t.capacity[card.Model] += api.WholeGPU
				t.booked[card.Model] += min(card.Booked.Share, api.WholeGPU)
			}
		}
	}
	return t
}
