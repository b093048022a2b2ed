package gang

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/placement"
)

type nodesByMember map[types.UID]sets.Set[string]

// bounds narrow the nodes of some members, by what kube-scheduler has said of them.
type bounds struct {
	avoid, only nodesByMember
}

// kind is members that are alike in all that placing them depends on.
type kind struct {
	pods []*book.Pod
	// only is nil if any node may do.
	avoid, only sets.Set[string]
	// rooms are those that admit them and have a slot, and slots how many they have together.
	rooms []*room
	slots int
	// accepts remembers its answer for each model of card.
	accepts map[string]bool
}

func kindsOf(members []*book.Pod, within bounds) []*kind {
	var kinds []*kind
	for _, pod := range members {
		avoid, only := within.avoid[pod.UID], within.only[pod.UID]
		i := slices.IndexFunc(kinds, func(k *kind) bool {
			return alike(k.pods[0], pod) && k.avoid.Equal(avoid) && k.only.Equal(only) && (k.only == nil) == (only == nil)
		})
		if i < 0 {
			i, kinds = len(kinds), append(kinds, &kind{avoid: avoid, only: only, accepts: map[string]bool{}})
		}
		kinds[i].pods = append(kinds[i].pods, pod)
	}
	return kinds
}

func alike(a, b *book.Pod) bool {
	x, y := &a.Object.Spec, &b.Object.Spec
	return a.Needs.Host == b.Needs.Host && maps.Equal(a.Extended, b.Extended) && slices.Equal(a.Exclusive, b.Exclusive) &&
		maps.Equal(x.NodeSelector, y.NodeSelector) && reflect.DeepEqual(a.Needs.Request, b.Needs.Request) &&
		reflect.DeepEqual(x.Affinity, y.Affinity) && reflect.DeepEqual(x.Tolerations, y.Tolerations)
}

// plan puts the members in the rooms at the least cost, and then on the fewest nodes. It returns the places that it found,
// which are fewer than the members if the gang does not fit.
func plan(rooms []*room, members []*book.Pod, within bounds) []place {
	kinds := kindsOf(members, within)
	for _, k := range kinds {
		k.survey(rooms, len(members))
	}
	// The kind with the least choice goes first.
	slices.SortStableFunc(kinds, func(a, b *kind) int {
		return cmp.Or(cmp.Compare(a.slots, b.slots), cmp.Compare(b.pods[0].Needs.Share(), a.pods[0].Needs.Share()))
	})
	if len(kinds) > 1 {
		chooseHome(kinds, members)
	}
	for _, k := range kinds {
		k.place()
	}
	var places []place
	for _, r := range rooms {
		places = append(places, r.places...)
	}
	return places
}

// suits reports whether the node admits the kind and has a card of a model that it accepts.
func (k *kind) suits(node *book.Node) bool {
	pod := k.pods[0]
	return (!pod.UsesGPU() || slices.ContainsFunc(node.Cards(), func(card fit.Card) bool {
		if _, known := k.accepts[card.Model]; !known {
			k.accepts[card.Model] = pod.Needs.Request.Models.Allow(card.Model)
		}
		return k.accepts[card.Model]
	})) && node.Admits(pod)
}

func (k *kind) survey(rooms []*room, most int) {
	pod := k.pods[0]
	for _, r := range rooms {
		if name := r.node.Name(); r.node.Closed(pod) != nil || k.avoid.Has(name) || (k.only != nil && !k.only.Has(name)) {
			continue
		}
		if slots := len(r.slots(pod, most)); slots > 0 && r.node.Admits(pod) {
			k.rooms, k.slots = append(k.rooms, r), k.slots+slots
		}
	}
}

// chooseHome marks the fullest node that seems to have room for members of every kind together,
// so that the first kind does not take one that just fits itself.
func chooseHome(kinds []*kind, members []*book.Pod) {
	var whole placement.Pod
	var cards int
	for _, pod := range members {
		whole.Host = whole.Plus(pod.Needs.Host)
		cards += pod.Needs.Request.Widest().GPUs
	}
	largest := slices.MaxFunc(members, func(a, b *book.Pod) int {
		return cmp.Compare(a.Needs.Request.Widest().Share, b.Needs.Request.Widest().Share)
	})
	var best *room
	for _, r := range kinds[0].rooms {
		if r.home {
			return
		}
		if (best == nil || r.stock.FreeShare() < best.stock.FreeShare()) && r.stock.HostFits(&whole) && len(r.openCards(largest)) >= cards &&
			!slices.ContainsFunc(kinds[1:], func(k *kind) bool { return !slices.Contains(k.rooms, r) }) {
			best = r
		}
	}
	if best != nil {
		best.home = true
	}
}

// offer is a room's slots of one cost.
type offer struct {
	room  *room
	slots int
}

func (k *kind) place() {
	byCost := map[float64][]offer{}
	for _, r := range k.rooms {
		for _, cost := range r.slots(k.pods[0], len(k.pods)) {
			if offers := byCost[cost]; len(offers) > 0 && offers[len(offers)-1].room == r {
				offers[len(offers)-1].slots++
			} else {
				byCost[cost] = append(offers, offer{r, 1})
			}
		}
	}
	left := k.pods
	for _, cost := range slices.Sorted(maps.Keys(byCost)) {
		for offers := byCost[cost]; len(left) > 0 && len(offers) > 0; {
			best := slices.MinFunc(offers, func(a, b offer) int { return betterOffer(a, b, len(left)) })
			offers = slices.DeleteFunc(offers, func(o offer) bool { return o == best })
			left = left[best.room.fill(left[:min(best.slots, len(left))]):]
		}
	}
}

// betterOffer prefers a node that the gang is on already, then one that takes more of the pods, then the fuller one.
func betterOffer(a, b offer, pods int) int {
	if a.room.home != b.room.home {
		if a.room.home {
			return -1
		}
		return 1
	}
	if order := cmp.Compare(min(b.slots, pods), min(a.slots, pods)); order != 0 {
		return order
	}
	return cmp.Compare(a.room.stock.FreeShare(), b.room.stock.FreeShare())
}
