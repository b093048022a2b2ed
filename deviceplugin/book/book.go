// Package book is a node's own record of which container holds what of which card.
// It is the last word against overbooking, and it lives on disk, so containers restart without the API server.
package book

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/isolation"
)

// Name identifies a container across its restarts.
type Name struct {
	PodUID    types.UID
	Namespace string
	Pod       string
	Container string
}

// Container is one container's grant, as it was at some moment.
type Container struct {
	Name
	// Init is true for a container that ends before its pod's others start.
	Init  bool
	Cards []isolation.CardGrant
	// Dir is a private directory that lasts as long as the grant.
	Dir string
	// Fence is nil for whole cards that are passed through.
	Fence *isolation.Fence
	// Process is zero unless the container runs.
	Process Process
}

// UUIDs lists the container's cards.
func (c Container) UUIDs() []string {
	uuids := make([]string, len(c.Cards))
	for i, card := range c.Cards {
		uuids[i] = card.UUID
	}
	return uuids
}

// Running reports whether the runtime has started the container and not yet seen it end.
func (c Container) Running() bool { return c.Process.ID != "" }

// Book is safe for concurrent use.
type Book struct {
	dir       string
	observers []Observer

	mu       sync.Mutex
	pods     map[types.UID]*entry
	refusals map[types.UID]error
	// runtimeKnown is false until the runtime has said which containers run.
	runtimeKnown bool
	// unclaimed are the runs that had no grant when the runtime said so, as after a new install.
	unclaimed []Run
}

// entry is one admitted pod.
type entry struct {
	record     record
	containers []*Container
}

// Open reads the book in dir. Only one process may have it open.
func Open(dir string) (*Book, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	b := &Book{dir: dir, pods: map[types.UID]*entry{}}
	for _, folder := range folders {
		uid := types.UID(folder.Name())
		stored, err := readRecord(b.podDir(uid))
		switch {
		case errors.Is(err, errDamaged):
			// The pod's placement annotation still names its cards, so it is admitted again.
			slog.Warn("Dropping a grant", "pod", uid, "error", err)
			err = os.RemoveAll(b.podDir(uid))
		case err == nil:
			err = b.add(uid, stored)
		}
		if err != nil {
			return nil, errors.Join(err, b.Close())
		}
	}
	return b, nil
}

// Close leaves the grants on disk, and in force.
func (b *Book) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var errs []error
	for _, pod := range b.pods {
		errs = append(errs, pod.closeFences())
	}
	return errors.Join(errs...)
}

// Containers returns every container that has a grant.
func (b *Book) Containers() []Container {
	b.mu.Lock()
	defer b.mu.Unlock()
	all := make([]Container, 0, len(b.pods))
	for _, pod := range b.pods {
		for _, container := range pod.containers {
			all = append(all, *container)
		}
	}
	return all
}

// Booked returns what is booked on each card, by UUID.
func (b *Book) Booked() map[string]fit.Load {
	b.mu.Lock()
	defer b.mu.Unlock()
	booked := map[string]fit.Load{}
	for _, pod := range b.pods {
		for _, card := range pod.record.Booked {
			booked[card.UUID] = booked[card.UUID].Plus(card.load())
		}
	}
	return booked
}

// Verdict returns the cards that a pod was granted, or why it was refused, or neither if it has not been seen.
func (b *Book) Verdict(uid types.UID) (api.Placement, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	pod, ok := b.pods[uid]
	if !ok {
		return nil, b.refusals[uid]
	}
	placement := api.Placement{}
	for _, container := range pod.containers {
		placement[container.Container] = container.UUIDs()
	}
	return placement, nil
}

func (b *Book) podDir(uid types.UID) string { return filepath.Join(b.dir, string(uid)) }

func (b *Book) find(uid types.UID, name string) *Container {
	if pod, ok := b.pods[uid]; ok {
		for _, container := range pod.containers {
			if container.Container == name {
				return container
			}
		}
	}
	return nil
}

// add enters a stored pod, with its fences.
func (b *Book) add(uid types.UID, stored record) error {
	pod := &entry{record: stored}
	for _, granted := range stored.Containers {
		container := &Container{
			Name:  Name{PodUID: uid, Namespace: stored.Namespace, Pod: stored.Pod, Container: granted.Name},
			Init:  granted.Init,
			Cards: granted.cardGrants(),
			Dir:   filepath.Join(b.podDir(uid), granted.Name),
		}
		if granted.Fenced {
			var err error
			if container.Fence, err = isolation.Open(container.Dir); err != nil {
				container.Fence, err = isolation.Create(container.Dir, stored.grant(container))
			}
			if err != nil {
				return errors.Join(fmt.Errorf("fencing container %q: %w", granted.Name, err), pod.closeFences())
			}
		}
		pod.containers = append(pod.containers, container)
	}
	b.pods[uid] = pod
	return nil
}

// store enters a new pod. Its record is written last: an agent that is killed half-way on a full disk
// would otherwise leave a grant that the next can neither complete nor start without.
func (b *Book) store(uid types.UID, granted record) error {
	if err := b.add(uid, granted); err != nil {
		return errors.Join(err, os.RemoveAll(b.podDir(uid)))
	}
	if err := granted.write(b.podDir(uid)); err != nil {
		return errors.Join(err, b.remove(uid))
	}
	return nil
}

func (b *Book) remove(uid types.UID) error {
	pod := b.pods[uid]
	delete(b.pods, uid)
	return errors.Join(pod.closeFences(), os.RemoveAll(b.podDir(uid)))
}

func (e *entry) closeFences() error {
	var errs []error
	for _, container := range e.containers {
		if container.Fence != nil {
			errs = append(errs, container.Fence.Close())
		}
	}
	return errors.Join(errs...)
}
