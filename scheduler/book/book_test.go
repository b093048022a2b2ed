package book_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/scheduler/book"
	"gpushare.io/gpushare/scheduler/objecttest"
	"gpushare.io/gpushare/scheduler/placement"
)

func TestBookedShares(t *testing.T) {
	node := book.NodeOf(objecttest.Node("a", 2).Object())
	pod := func(b *objecttest.PodBuilder) *book.Pod { return book.PodOf(b.Object()) }
	placed, unplaced := pod(objecttest.Pod("placed", 60).On("a", 0)), pod(objecttest.Pod("unplaced", 70).On("a"))

	cases := map[string]struct {
		events func(*book.Book)
		want   []int
	}{
		"a pod seen before its node is counted": {
			func(b *book.Book) { b.SetPod(placed); b.SetPod(unplaced); b.SetNode(node) }, []int{60, 70},
		},
		"a node that comes back finds its pods": {
			func(b *book.Book) { b.SetNode(node); b.SetPod(placed); b.RemoveNode(node); b.SetNode(node) }, []int{60, 0},
		},
		"a guess avoids the cards that other listed pods name": {
			func(b *book.Book) { b.SetNode(node); b.ReplacePods([]*book.Pod{unplaced, placed}) }, []int{60, 70},
		},
		"the agent's choice replaces the guess": {
			func(b *book.Book) {
				b.SetNode(node)
				b.SetPod(unplaced)
				b.SetPod(pod(objecttest.Pod("unplaced", 70).On("a", 1)))
			}, []int{0, 70},
		},
		"a placement on another node's card is guessed instead": {
			func(b *book.Book) { b.SetNode(node); b.SetPod(pod(objecttest.Pod("forged", 70).On("a", 9))) }, []int{70, 0},
		},
		"so is one that cannot be read": {
			func(b *book.Book) {
				b.SetNode(node)
				b.SetPod(pod(objecttest.Pod("forged", 70).On("a").Annotate(api.AnnotationPlacement, "{")))
			}, []int{70, 0},
		},
		"a pod that is being deleted keeps its share": {
			func(b *book.Book) {
				b.SetNode(node)
				b.SetPod(pod(objecttest.Pod("p", 60).On("a", 0).Deleted(time.Unix(1, 0))))
			}, []int{60, 0},
		},
		"a failed pod's share comes back": {
			func(b *book.Book) {
				b.SetNode(node)
				b.SetPod(placed)
				b.SetPod(pod(objecttest.Pod("placed", 60).On("a", 0).With(func(p *corev1.Pod) { p.Status.Phase = corev1.PodFailed })))
			}, []int{0, 0},
		},
		"a list frees a pod whose deletion was missed, though its name is used again": {
			func(b *book.Book) {
				b.SetNode(node)
				b.SetPod(placed)
				b.ReplacePods([]*book.Pod{pod(objecttest.Pod("placed", 10).On("a", 1).With(func(p *corev1.Pod) { p.UID = "new" }))})
			}, []int{0, 10},
		},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			b := book.New(placement.BestFit, time.Now)
			c.events(b)
			var got []int
			for _, card := range b.Node("a").Cards() {
				got = append(got, card.Booked.Share)
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("Shares on each card (-want +got):\n%s", diff)
			}
		})
	}
}

func TestRemovedNodeIsForgottenWithItsLastPod(t *testing.T) {
	b := book.New(placement.BestFit, time.Now)
	node, pod := book.NodeOf(objecttest.Node("a", 1).Object()), book.PodOf(objecttest.Pod("p", 10).On("a", 0).Object())
	b.SetNode(node)
	b.SetPod(pod)
	b.ReplaceNodes(nil)
	b.RemovePod(pod)
	if b.Node("a") != nil {
		t.Error("The node is still in the book")
	}
}

func TestOnlyReplicasAreKeptApart(t *testing.T) {
	for kind, want := range map[string]string{"ReplicaSet": "owner", "StatefulSet": "owner", "Job": ""} {
		if got := book.PodOf(objecttest.Pod("p", 10).OwnedBy(kind, "owner").Object()).Needs.Owner; got != want {
			t.Errorf("A %s's pod is kept apart by %q, want %q", kind, got, want)
		}
	}
}

func TestABookingFollowsItsCardWhenTheNodeLosesAnother(t *testing.T) {
	b, node := book.New(placement.BestFit, time.Now), book.NodeOf(objecttest.Node("a", 2).Object())
	b.SetNode(node)
	b.SetPod(book.PodOf(objecttest.Pod("p", 10).On("a", 1).Object()))
	before := b.Booking("p").Choice()
	node.Inventory.Cards = node.Inventory.Cards[1:]
	b.SetNode(node)
	if diff := cmp.Diff([]fit.Choice{{{1}}, {{0}}}, []fit.Choice{before, b.Booking("p").Choice()}); diff != "" {
		t.Errorf("Its card before and after (-want +got):\n%s", diff)
	}
}
