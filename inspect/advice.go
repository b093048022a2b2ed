package inspect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"gpushare.io/gpushare/api"
)

const (
	// headroom is the % added to a peak: samples miss short spikes.
	headroom = 20
	// A suggestion is a round figure.
	shareStep = 5
	// A change of less than this % is not worth a restart.
	worthwhile = 20
	// tooShort is too little time to judge compute at all, and settled enough to trust the peaks.
	tooShort = 10 * time.Second
	settled  = 10 * time.Minute
)

// Advice judges a container's request by its peaks.
type Advice struct {
	Why string `json:"why"`
	// Limits are the container's new totals. There are none if it should stay as it is.
	Limits map[string]string `json:"limits,omitempty"`
	// Annotations go on the pod, with Limits.
	Annotations map[string]string `json:"annotations,omitempty"`
}

// advise sizes a request for cards with that much memory. Unless it may split, several cards stay whole.
// It never raises a share, since idle time is free: only the owner knows what pace the job must be sure of.
func advise(grant Grant, cardMemory int64, maySplit bool) *Advice {
	usage, have := *grant.Usage, grant.Limit
	watched := time.Duration(usage.Seconds * float64(time.Second))
	want, why := have, []string{}
	switch {
	case usage.Denied > 0 && have.Memory >= cardMemory:
		why = append(why, "It was refused memory with all of the GPU's, so it needs larger GPUs or less memory.")
	case usage.Denied > 0:
		want.Memory = min(roundUp(max(2*have.Memory, gibibyte), memoryStep(have.Memory)), cardMemory)
		why = append(why, "It was refused memory, so its need is unknown: if it failed for that, try more.")
	case usage.Peak.Memory == 0:
		return &Advice{Why: "It has not been seen to use its GPU, so there is nothing to size it by."}
	default:
		want.Memory = shrink(have.Memory, usage.Peak.Memory, memoryStep(usage.Peak.Memory))
		// A job that is short of memory may have got no work done.
		if watched >= tooShort && (grant.GPUs == 1 || maySplit) {
			want.Shares = int(shrink(int64(have.Shares), int64(usage.Peak.Shares), shareStep))
		}
		if want.Shares == api.WholeGPU {
			want = have // Nobody else could use the memory.
		}
		why = append(why, judge(want != have, watched))
	}
	if usage.MeanShares > have.Shares+shareStep && watched >= tooShort {
		why = append(why, fmt.Sprintf("It works %d%% of the time, partly in time that neighbours leave idle; only %d%% is guaranteed.", usage.MeanShares, have.Shares))
	}
	advice := &Advice{Why: strings.Join(why, " ")}
	if want != have {
		advice.Limits = map[string]string{
			string(api.ResourceShare):  fmt.Sprint(want.Shares * grant.GPUs),
			string(api.ResourceMemory): api.FormatBytes(want.Memory * int64(grant.GPUs)),
		}
		if grant.GPUs > 1 && maySplit {
			advice.Annotations = map[string]string{api.AnnotationGPUs: fmt.Sprint(grant.GPUs)}
		}
	}
	return advice
}

// evenlySplit reports whether [api.AnnotationGPUs], which binds every container, would leave each on as many cards as it has.
func evenlySplit(request api.Request) bool {
	return !slices.ContainsFunc(request.Containers, func(c api.ContainerRequest) bool { return c.GPUs != request.Containers[0].GPUs })
}

func judge(smaller bool, watched time.Duration) string {
	text := "Its request suits the peaks of the last " + duration.HumanDuration(watched) + "."
	if smaller {
		text = fmt.Sprintf("The request below holds the peaks of the last %s, with %d%% to spare.", duration.HumanDuration(watched), headroom)
	}
	if watched < settled {
		text += " That is a short time: ask again once it has done its heaviest work."
	}
	return text
}

// shrink returns the peak with headroom, if that is much less than the limit.
func shrink(limit, peak, step int64) int64 {
	if enough := roundUp(max((peak*(100+headroom)+99)/100, 1), step); enough*100 <= limit*(100-worthwhile) {
		return enough
	}
	return limit
}

func memoryStep(amount int64) int64 {
	if amount < 4*gibibyte {
		return 256 * mebibyte
	}
	return gibibyte
}

func roundUp(n, step int64) int64 { return (n + step - 1) / step * step }
