package book

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/gpu"
)

// ErrRoomComing is the refusal of a pod whose room is still held by containers that are about to end.
var ErrRoomComing = errors.New("waiting for the containers of a deleted pod to leave the GPU")

// Sync makes the book follow the node's pods: it releases those that have gone, and admits or refuses new ones.
// It reports whether any verdict changed.
func (b *Book) Sync(pods []*corev1.Pod, inventory []api.Card) (changed bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	live := make(map[types.UID]bool, len(pods))
	for _, pod := range pods {
		live[pod.UID] = !api.Ended(pod)
		err = errors.Join(err, b.followLimit(pod))
	}
	for uid, pod := range b.pods {
		// A pod that was deleted by force leaves the API server before its containers leave the card.
		if !live[uid] && b.isIdle(pod) {
			changed, err = true, errors.Join(err, b.remove(uid))
		}
	}

	room := b.room(inventory, live)
	refusals := map[types.UID]error{}
	for _, pod := range b.newcomers(pods) {
		refusal := b.admit(pod, room)
		if refusal != nil {
			refusals[pod.UID] = refusal
		}
		changed = changed || refusal == nil || fmt.Sprint(b.refusals[pod.UID]) != refusal.Error()
	}
	b.refusals = refusals
	b.claimRuns()
	return changed, err
}

// ReleaseLost drops each idle grant that names a card which the node no longer has, as when a VM comes back
// on other hardware. The next Sync admits its pod afresh.
func (b *Book) ReleaseLost(found gpu.Discovery) (err error) {
	// A card that was skipped may only be failing, and then does not tell its UUID.
	if len(found.Cards) == 0 || len(found.Skipped) > 0 {
		return nil
	}
	present := found.UUIDs()
	isLost := func(card cardRecord) bool { return !slices.Contains(present, card.UUID) }
	b.mu.Lock()
	defer b.mu.Unlock()
	for uid, pod := range b.pods {
		if b.isIdle(pod) && slices.ContainsFunc(pod.record.Booked, isLost) {
			slog.Warn("Dropping a grant of a GPU that is gone", "namespace", pod.record.Namespace, "pod", pod.record.Pod)
			err = errors.Join(err, b.remove(uid))
		}
	}
	return err
}

// isIdle reports whether it is known that none of a pod's containers runs.
func (b *Book) isIdle(pod *entry) bool {
	return b.runtimeKnown && !slices.ContainsFunc(pod.containers, (*Container).Running)
}

// room is the node's cards as they are now, and as they will be once the leaving pods are gone.
type room struct{ now, soon []fit.Card }

func (b *Book) room(inventory []api.Card, live map[types.UID]bool) room {
	r := room{fit.Empty(inventory), fit.Empty(inventory)}
	for uid, pod := range b.pods {
		for _, booked := range pod.record.Booked {
			i := slices.IndexFunc(inventory, func(c api.Card) bool { return c.UUID == booked.UUID })
			if i < 0 {
				continue
			}
			r.now[i].Booked = r.now[i].Booked.Plus(booked.load())
			if live[uid] {
				r.soon[i].Booked = r.soon[i].Booked.Plus(booked.load())
			}
		}
	}
	return r
}

// newcomers returns the pods that want a grant, those with the best claim first.
func (b *Book) newcomers(pods []*corev1.Pod) []*corev1.Pod {
	var waiting []*corev1.Pod
	for _, pod := range pods {
		if b.pods[pod.UID] == nil && !api.Ended(pod) && api.AsksForShare(&pod.Spec) {
			waiting = append(waiting, pod)
		}
	}
	claim := func(pod *corev1.Pod) int {
		switch {
		case pod.Status.Phase == corev1.PodRunning:
			return 0
		case pod.Annotations[api.AnnotationPlacement] != "":
			return 1
		}
		return 2
	}
	slices.SortFunc(waiting, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(claim(a), claim(b)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	return waiting
}

func (b *Book) admit(pod *corev1.Pod, room room) error {
	request, err := api.ParsePod(pod.Annotations, &pod.Spec)
	if err != nil {
		return err
	}
	choice, err := choose(pod, request, room.soon)
	if err != nil {
		return fmt.Errorf("the pod does not fit this node: %w", err)
	}
	choice.Book(request, room.soon)
	if fit.Check(request, choice, room.now) != nil {
		return ErrRoomComing
	}
	if err := b.store(pod.UID, newRecord(pod, request, choice, room.now)); err != nil {
		return fmt.Errorf("cannot store the grant: %w", err)
	}
	choice.Book(request, room.now)
	return nil
}

// choose takes the cards that the pod names if it fits there. The annotation may be forged, stale or absent.
func choose(pod *corev1.Pod, request api.Request, cards []fit.Card) (fit.Choice, error) {
	if placement, err := api.ParsePlacement(pod.Annotations); err == nil {
		if choice := fit.Resolve(request, placement, cards); fit.Check(request, choice, cards) == nil {
			return choice, nil
		}
	}
	return fit.Place(request, cards, fit.BestFit)
}
