package inspect

import (
	"bytes"
	"errors"
	"io"
	"math"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"gpushare.io/gpushare/api"
)

// Amount is a part of a GPU, or a sum of such parts.
type Amount struct {
	// Shares are hundredths of a GPU's time.
	Shares int   `json:"shares"`
	Memory int64 `json:"memoryBytes"`
}

func (a Amount) plus(b Amount) Amount { return Amount{a.Shares + b.Shares, a.Memory + b.Memory} }

// reading is one scrape of an agent or a scheduler. A nil reading has no figures.
type reading struct {
	figures map[subject]figures
	// models are by UUID.
	models map[string]string
	driver string
	// unsafe are settings of the container toolkit.
	unsafe []setting
}

// subject is a container on a card, a card, or with no field set the process itself.
type subject struct{ namespace, pod, container, gpu string }

// figures are values by the name of their metric.
type figures map[string]float64

type setting struct{ file, name string }

// The metrics that the commands read, and the parts of their names.
const (
	metricInfo   = ofCard + "info"
	metricUsable = ofCard + "memory_usable_bytes"
	metricShares = ofCard + "share_booked"
	metricBooked = ofCard + "memory_booked_bytes"
	metricDenied = ofContainer + "allocations_denied_total"
	metricUnsafe = "gpushare_toolkit_setting_unsafe"
	metricLeader = "gpushare_scheduler_leader"

	ofCard, ofContainer      = "gpushare_gpu_", "gpushare_container_"
	memoryUsed, computeRatio = "memory_used_bytes", "compute_ratio"
)

func parseReading(data []byte, format expfmt.Format) (*reading, error) {
	r := &reading{figures: map[subject]figures{}, models: map[string]string{}}
	for decoder := expfmt.NewDecoder(bytes.NewReader(data), format); ; {
		var family dto.MetricFamily
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			return nil, err
		}
		for _, metric := range family.GetMetric() {
			r.add(family.GetName(), metric)
		}
	}
}

func (r *reading) add(name string, metric *dto.Metric) {
	label := func(name string) string {
		for _, pair := range metric.GetLabel() {
			if pair.GetName() == name {
				return pair.GetValue()
			}
		}
		return ""
	}
	switch value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue() + metric.GetUntyped().GetValue(); {
	case math.IsNaN(value) || value < 0 || value > 1<<53:
	case name == metricInfo:
		r.models[label("gpu")], r.driver = label("model"), label("driver")
	case name == metricUnsafe && value > 0:
		r.unsafe = append(r.unsafe, setting{label("file"), label("setting")})
	default:
		s := subject{label("namespace"), label("pod"), label("container"), label("gpu")}
		if r.figures[s] == nil {
			r.figures[s] = figures{}
		}
		r.figures[s][name] = value
	}
}

func (r *reading) of(s subject) figures {
	if r == nil {
		return nil
	}
	return r.figures[s]
}

// used is nil while the card does not answer. The prefix is that of a card's metrics or of a container's.
func (f figures) used(prefix string) *Amount {
	memory, ok := f[prefix+memoryUsed]
	if !ok {
		return nil
	}
	return &Amount{sharesOf(f[prefix+computeRatio]), int64(memory)}
}

func sharesOf(ratio float64) int { return int(math.Round(min(ratio, 1) * api.WholeGPU)) }
