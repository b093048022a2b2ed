//go:build e2e

package soak

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "gpushare.io/gpushare/test/fixture"
)

// ending is how a job's pods leave.
type ending int

const (
	byItself ending = iota
	deletedWhileRunning
	deletedAtAnyMoment
)

// job is a lone pod or a gang.
type job struct {
	name    string
	members int
	ask     Ask
	// lifetime counts from the start of its work, or from its creation if it is deleted at any moment.
	lifetime time.Duration
	ending   ending
	forced   bool
	// intrudes names the node to which it binds itself, with a forged claim to the first card.
	intrudes string
	// fault, if any, strikes as the job is submitted.
	fault *strike
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

// planJobs returns jobs with just that many pods in all.
func planJobs(random *rand.Rand, prefix string, pods int) []job {
	var jobs []job
	for pods > 0 {
		j := job{
			name: fmt.Sprint(prefix, len(jobs)), members: 1, lifetime: between(random, time.Second, 4*time.Second),
			ask: Ask{GPUs: 1, Share: pick(random, 5, 10, 10, 20, 20, 25, 30, 50), Memory: pick[int64](random, 0, 0, 0, 4, 10, 30) * GiB},
		}
		switch kind := random.IntN(100); {
		case kind < 10:
			j.members = min(pods, pick(random, 2, 3, 4))
		case kind < 15:
			j.ask.GPUs = 2
		case kind < 18:
			j.ask = Ask{GPUs: 1, Share: 100}
		case kind < 21:
			j.intrudes = pick(random, "node1", "node2")
		}
		if random.IntN(4) == 0 {
			j.ending, j.forced = pick(random, deletedWhileRunning, deletedAtAnyMoment), pick(random, false, true)
		}
		jobs, pods = append(jobs, j), pods-j.members
	}
	return jobs
}

// planFaults has each fault strike that many times, in any order, each at some job of its own stretch.
func planFaults(random *rand.Rand, jobs []job, faults []fault, times int) {
	count := len(faults) * times
	stretch := len(jobs) / max(count, 1)
	for i, which := range random.Perm(count) {
		jobs[i*stretch+random.IntN(stretch)].fault = &strike{
			fault: faults[which%len(faults)], node: random.IntN(nodes), outage: between(random, 0, 3*time.Second),
		}
	}
}
