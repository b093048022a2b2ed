package gang

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// gang is what the queue remembers of a gang, for as long as it has a live member.
type gang struct {
	key string
	census

	// groupSize is what its PodGroup said, groupErr why it said nothing, and lookUpAt when to ask again.
	groupSize int
	groupErr  error
	lookUpAt  time.Time

	attempt *attempt
	// retryAt ends the pause after a failed attempt, which is longer after each. reviewAt is when to plan come what may.
	retryAt, reviewAt time.Time
	pause             time.Duration
	failure           error
	// avoid has, by member, the nodes that kube-scheduler would not give it.
	avoid    nodesByMember
	calledAt map[types.UID]time.Time
	// absent has the members that kube-scheduler did not bring to an attempt, and has not asked about since.
	absent sets.Set[types.UID]
	// allowed has, by [book.Rules.Key], the nodes that kube-scheduler would give a member with those rules.
	allowed map[string]sets.Set[string]
	claim   claim

	// succeeded has the members that ended well while others ran. They are not missed.
	succeeded sets.Set[types.UID]
	// inherited says that an earlier leader may have started it, and presumed how many members are taken to have succeeded then.
	inherited bool
	presumed  int
	// partialSince is zero unless it holds GPUs while short of members.
	partialSince time.Time
	vacancies    []types.UID

	report report
}

type stage string

const (
	// stageForeign gangs belong to another scheduler.
	stageForeign    stage = "foreign"
	stageUnsized    stage = "unsized"
	stageIncomplete stage = "incomplete"
	stageWaiting    stage = "waiting"
	stageStarting   stage = "starting"
	stageRunning    stage = "running"
)

func (g *gang) stage() stage {
	switch {
	case g.attempt != nil:
		return stageStarting
	case !g.ours:
		return stageForeign
	case g.size() == 0:
		return stageUnsized
	case g.missing() == 0:
		return stageRunning
	case len(g.pending) < g.missing():
		return stageIncomplete
	}
	return stageWaiting
}

// size is zero if it is not known.
func (g *gang) size() int { return cmp.Or(g.marker.Gang.Size, g.groupSize) }

// missing returns how many more members must be placed.
func (g *gang) missing() int { return max(0, g.size()-g.placed-g.done-g.presumed) }

// settled reports whether there is nothing to do until a member changes.
func (g *gang) settled() bool {
	switch g.stage() {
	case stageForeign:
		return true
	case stageUnsized:
		return len(g.pending) == 0 && g.groupErr != nil
	default:
		return len(g.pending) == 0 && g.attempt == nil && g.partialSince.IsZero()
	}
}
