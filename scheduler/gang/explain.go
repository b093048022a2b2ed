package gang

import (
	"fmt"
	"slices"
	"time"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/scheduler/book"
)

const (
	// quietTime keeps a gang whose members are still being made from having an event for each.
	quietTime = time.Second
	// noticePeriod is how often the figures of a gang that goes on waiting are brought up to date.
	noticePeriod = 5 * time.Minute
	// maxNoticed bounds the members that get each event. With more than crowd gangs waiting, only the oldest member does.
	maxNoticed, crowd = 16, 20
)

// Notice is an event for some members of a gang that waits.
type Notice struct {
	Pods    []*book.Pod
	Message string
}

// report is what was last said of a gang. It is cleared when the gang changes.
type report struct {
	text string
	due  time.Time
}

func (r *round) announce(g *gang) {
	switch stage := g.stage(); {
	case r.options.Silent || stage == stageRunning || stage == stageForeign || (stage == stageStarting && !g.attempt.deadline.IsZero()):
	case g.report.due.IsZero():
		g.report.due = r.now.Add(quietTime)
	case !r.now.Before(g.report.due) && r.hasTime():
		g.report = report{due: r.now.Add(noticePeriod)}
		most := maxNoticed
		if len(r.unsettled) > crowd {
			most = 1
		}
		if pods := slices.Concat(g.pending, g.holders); len(pods) > 0 {
			r.actions.Notices = append(r.actions.Notices, Notice{pods[:min(len(pods), most)], r.describe(g)})
		}
	}
}

// describe says what the gang waits for. The text stays the same between notices, as each new one costs kube-scheduler a write.
func (q *Queue) describe(g *gang) string {
	if g.report.text == "" {
		g.report.text = fmt.Sprintf("gang %q %s", g.marker.Gang.Name, q.reason(g))
	}
	return g.report.text
}

func (q *Queue) reason(g *gang) string {
	switch g.stage() {
	case stageUnsized:
		if g.groupErr == nil {
			return "waits for its PodGroup to be read"
		}
		return fmt.Sprintf("has no size: %v; create its PodGroup, or annotate the pods with %s", g.groupErr, api.AnnotationGangSize)
	case stageIncomplete:
		exist := g.size() - g.missing() + len(g.pending) + g.barred
		if exist >= g.size() {
			return fmt.Sprintf("waits for the scheduling gates of %d of its members", g.barred)
		}
		return fmt.Sprintf("is incomplete: %d of %d members exist", exist, g.size())
	case stageWaiting:
		if g.failure != nil && q.book.Now().Before(g.retryAt) {
			return fmt.Sprintf("will be tried again in %s: %v", g.pause, g.failure)
		}
		return q.shortage(g)
	case stageStarting:
		if g.attempt.deadline.IsZero() {
			return "waits for the pods that are leaving its places"
		}
	}
	return "is starting"
}

func (q *Queue) shortage(g *gang) string {
	members := g.smallest()
	rooms := q.rooms(g, members, q.present(g))
	need, free, kinds := gpus(members), 0, kindsOf(members, bounds{})
	for _, room := range rooms {
		most := 0
		for _, k := range kinds {
			if pod := k.pods[0]; pod.UsesGPU() && room.node.Closed(pod) == nil && room.node.Admits(pod) {
				most = max(most, len(room.openCards(pod)))
			}
		}
		free += most
	}
	text := fmt.Sprintf("needs %d %s, %d %s free", need, plural(need, "GPU", "GPUs"), free, plural(free, "is", "are"))
	if slices.ContainsFunc(members, func(pod *book.Pod) bool { return pod.UsesGPU() && pod.Needs.Request.Widest().Share < api.WholeGPU }) {
		text += " enough (members never share one)"
	}
	if free >= need {
		placed := len(plan(rooms, members, bounds{}))
		if placed == len(members) {
			return "fits, and waits for its turn"
		}
		fit := fmt.Sprintf("only %d of %d members find a node that admits them, with all their GPUs, CPU, memory and other resources", placed, len(members))
		if text += ", but " + fit; need == 0 {
			text = "does not fit: " + fit
		}
	}
	if q.claimant == g {
		text += "; cards are kept for it as they come free"
	}
	return text
}

// gpus returns how many cards the members need at least.
func gpus(members []*book.Pod) (cards int) {
	for _, pod := range members {
		cards += max(pod.Needs.Request.Widest().GPUs, (pod.Needs.Share()+api.WholeGPU-1)/api.WholeGPU)
	}
	return cards
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}
