package deviceplugin

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	nri "github.com/containerd/nri/pkg/api"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	pluginapi "k8s.io/kubelet/pkg/apis/deviceplugin/v1beta1"
	cdi "tags.cncf.io/container-device-interface/specs-go"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/deviceplugin/guard"
	"gpushare.io/gpushare/test/must"
)

// The end-to-end tests drive the plugin through a real kubelet and runtime. These cover what is hard to bring about there.

type fakeDriver struct{ library string }

func (d fakeDriver) ContainerEdits([]string) (cdi.ContainerEdits, error) {
	return cdi.ContainerEdits{
		Env:    []string{api.EnvVisibleDevices + "=void"},
		Mounts: []*cdi.Mount{{HostPath: d.library, ContainerPath: "/lib/libcuda.so"}},
	}, nil
}

func (fakeDriver) LimitCgroup(string, string, int64) error { return errors.ErrUnsupported }

type filledInformer struct {
	cache.SharedIndexInformer
	store cache.Store
}

func (filledInformer) HasSynced() bool         { return true }
func (f filledInformer) GetStore() cache.Store { return f.store }

func filled[T any](t *testing.T, objects ...T) filledInformer {
	t.Helper()
	store := cache.NewStore(cache.MetaNamespaceKeyFunc)
	for _, object := range objects {
		must.Succeed(t, store.Add(object))
	}
	return filledInformer{store: store}
}

func newPlugin(t *testing.T, pods ...*corev1.Pod) *Plugin {
	t.Helper()
	dir := t.TempDir()
	grants, err := book.Open(filepath.Join(dir, "pods"))
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, grants.Close()) })
	shim, library := filepath.Join(dir, "shim.so"), filepath.Join(dir, "libcuda.so")
	must.Succeed(t, errors.Join(os.WriteFile(shim, nil, 0o600), os.WriteFile(library, nil, 0o600)))
	return &Plugin{Config: Config{
		Cluster: &Cluster{podInformer: filled(t, pods...), nodeInformer: filled(t, &corev1.Node{})},
		Book:    grants, Driver: fakeDriver{library}, HostRoot: "/", KubeletDir: dir, ShimPath: shim, ExemptNamespaces: []string{"kube-system"},
		Cards: func() []api.Card {
			return []api.Card{{UUID: "GPU-a", Memory: 80 << 30}, {UUID: "GPU-b", Memory: 80 << 30}}
		},
	}}
}

func podWith(name corev1.ResourceName, amount string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "job", UID: "uid"},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "main", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{name: resource.MustParse(amount)}},
		}}},
	}
}

// create returns the variables that the hook sets in a container whose image asks for every GPU.
func create(t *testing.T, p *Plugin, namespace string, marks ...guard.Mark) ([]string, error) {
	t.Helper()
	container := &nri.Container{Name: "main", Env: []string{api.EnvVisibleDevices + "=all"}, Annotations: map[string]string{}}
	for _, mark := range marks {
		container.Annotations[string(mark)] = "true"
	}
	adjustment, _, err := hook{p}.CreateContainer(t.Context(), &nri.PodSandbox{Namespace: namespace, Name: "job", Uid: "uid"}, container)
	var env []string
	for _, variable := range adjustment.GetEnv() {
		env = append(env, variable.ToOCI())
	}
	return env, err
}

func TestAGrantMovesOnlyOffACardThatIsSurelyGone(t *testing.T) {
	other := api.Card{UUID: "GPU-c", Memory: 80 << 30}
	running := []book.Run{{PodUID: "uid", Container: "main", Process: book.Process{ID: "id"}}}
	for name, test := range map[string]struct {
		cards         []api.Card
		skipped       []string
		runs          []book.Run
		runtimeSilent bool
		want          string
	}{
		"the node has come back with another card": {cards: []api.Card{other}, want: "GPU-c"},
		"its container runs":                       {cards: []api.Card{other}, runs: running, want: "GPU-a"},
		"the runtime has not said what runs":       {cards: []api.Card{other}, runtimeSilent: true, want: "GPU-a"},
		"its card is faulty":                       {cards: []api.Card{other, {UUID: "GPU-a", Memory: 80 << 30, Fault: "is lost"}}, want: "GPU-a"},
		"its card may be one that does not answer": {cards: []api.Card{other}, skipped: []string{"GPU 0: cannot reach it"}, want: "GPU-a"},
		"the driver shows no card at all":          {want: "GPU-a"},
	} {
		t.Run(name, func(t *testing.T) {
			pod := podWith(api.ResourceShare, "25")
			pod.Annotations = map[string]string{api.AnnotationPlacement: api.Placement{"main": {"GPU-a"}}.Encode()}
			p := newPlugin(t, pod)
			must.Succeed(t, p.syncBook())
			p.Cards, p.Skipped = func() []api.Card { return test.cards }, test.skipped
			if !test.runtimeSilent {
				p.Book.SetRunning(test.runs)
			}
			must.Succeed(t, p.syncBook())
			got, err := p.Book.Verdict(pod.UID)
			must.Succeed(t, err)
			if diff := cmp.Diff(api.Placement{"main": {test.want}}, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWhoKeepsTheGPUsThatAnImageAsksFor(t *testing.T) {
	void := []string{"NVIDIA_VISIBLE_DEVICES=void"}
	claiming := podWith("cpu", "1")
	claiming.Spec.Containers[0].Resources.Claims = []corev1.ResourceClaim{{Name: "gpu"}}
	for name, test := range map[string]struct {
		namespace string
		pod       *corev1.Pod
		want      []string
	}{
		"not a pod that asked for none": {"team", podWith("cpu", "1"), void},
		"nor for none of NVIDIA's":      {"team", podWith(api.ResourceGPU, "0"), void},
		"nor one that nobody heard of":  {"unknown", podWith("cpu", "1"), void},
		"a pod with a MIG device":       {"team", podWith("nvidia.com/mig-1g.10gb", "1"), nil},
		"a pod with a DRA claim":        {"team", claiming, nil},
		"a pod of an exempt namespace":  {"kube-system", podWith("cpu", "1"), nil},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				env, err := create(t, newPlugin(t, test.pod), test.namespace)
				must.Succeed(t, err)
				if diff := cmp.Diff(test.want, env); diff != "" {
					t.Error(diff)
				}
			})
		})
	}
}

func TestTheHookWaitsForAPodThatTheKubeletSawFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlugin(t)
		if _, err := create(t, p, "team", guard.Asked); err == nil || !strings.Contains(err.Error(), "not heard of this pod") {
			t.Fatalf("got %v", err)
		}
		time.AfterFunc(podWait/2, func() {
			must.Succeed(t, p.Cluster.podInformer.GetStore().Add(podWith(api.ResourceShare, "25")))
			p.Changed()
		})
		env, err := create(t, p, "team", guard.Asked)
		must.Succeed(t, err)
		want := []string{"GPUSHARE_SHARE=25", "GPUSHARE_MEMORY_BYTES=21474836480", "GPUSHARE_GPUS=GPU-a", "NVIDIA_VISIBLE_DEVICES=void"}
		if diff := cmp.Diff(want, env); diff != "" {
			t.Error(diff)
		}
	})
}

func TestAMissingDriverFileFailsWhileTheKubeletStillRetries(t *testing.T) {
	p := newPlugin(t, podWith(api.ResourceShare, "25"))
	p.Driver = fakeDriver{"/gone/libcuda.so"}
	if _, err := create(t, p, "team", guard.Asked); err == nil || !strings.Contains(err.Error(), "/gone/libcuda.so is missing") {
		t.Errorf("got %v", err)
	}
}

func TestAContainerThatMissedTheHookNeverStarts(t *testing.T) {
	p := newPlugin(t)
	if _, err := (&kubeletService{plugin: p}).PreStartContainer(t.Context(), &pluginapi.PreStartContainerRequest{}); err == nil {
		t.Error("the kubelet may go on with no hook")
	}
	if (hook{p}).StartContainer(t.Context(), &nri.PodSandbox{}, &nri.Container{Annotations: map[string]string{string(guard.Asked): "true"}}) == nil {
		t.Error("the runtime may go on with no grant")
	}
}

func TestAFailedCardWithdrawsOnlyItsFreeShares(t *testing.T) {
	p := newPlugin(t, podWith(api.ResourceShare, "25"))
	must.Succeed(t, p.syncBook())
	cards := p.Cards()
	cards[0].Fault = "is lost"
	p.Cards = func() []api.Card { return cards }
	if healthy := p.tokenHealth(t.Context(), nil); len(healthy) != 200 || slices.Index(healthy, false) != 125 {
		t.Errorf("got %v", healthy)
	}
	if diff := cmp.Diff([]bool{true, false, false, true}, withdraw(4, 2, map[string]bool{"3": true})); diff != "" {
		t.Error("a held token was taken before a free one:", diff)
	}
}

func TestCardsThatAnotherPluginOffersAreNotOffered(t *testing.T) {
	holder := podWith(api.ResourceGPU, "1")
	p := newPlugin(t)
	if p.offeredCards([]*corev1.Pod{holder})[0].Fault != "" {
		t.Error("a pod that cannot start closed the node")
	}
	holder.Status.Phase = corev1.PodRunning
	if p.offeredCards([]*corev1.Pod{holder})[0].Fault == "" {
		t.Error("a card that may be held is offered")
	}
	p.Cluster.node().Status.Allocatable = holder.Spec.Containers[0].Resources.Limits
	if p.offeredCards(nil)[1].Fault == "" {
		t.Error("a card is offered twice")
	}
}

func TestPublishedMemoryCoversWhatPodsHold(t *testing.T) {
	pod := podWith(api.ResourceShare, "25")
	pod.Spec.Containers[0].Resources.Limits[api.ResourceMemory] = resource.MustParse("60Gi")
	pod.Status.StartTime = new(metav1.Now())
	if got := memoryToPublish([]api.Card{{Memory: 40 << 30}}, []*corev1.Pod{pod}); got.String() != "60Gi" {
		t.Errorf("with a card lost: %v", got)
	}
	if got := memoryToPublish(nil, nil); got != nil {
		t.Errorf("with nothing: %v", got)
	}
}

func TestLeavingWaitsForBoundPods(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPlugin(t, podWith(api.ResourceShare, "25"))
		const kubeletDelay = 5 * time.Second
		time.AfterFunc(kubeletDelay, func() {
			admitted := podWith(api.ResourceShare, "25")
			admitted.Status.StartTime = new(metav1.Now())
			must.Succeed(t, p.Cluster.podInformer.GetStore().Update(admitted))
		})
		start := time.Now()
		p.leave(t.Context())
		if waited := time.Since(start).Round(time.Second); waited != kubeletDelay {
			t.Errorf("waited %v of pretend time", waited)
		}
	})
}

// Its cards were free for others from the moment that the book saw the pod gone and nothing running.
func TestAContainerWhosePodWasDeletedAfterItsCreationNeverStarts(t *testing.T) {
	pod := podWith(api.ResourceShare, "100")
	p := newPlugin(t, pod)
	p.Book.SetRunning(nil)
	_, err := create(t, p, "team", guard.Asked)
	must.Succeed(t, err)
	must.Succeed(t, errors.Join(p.Cluster.podInformer.GetStore().Delete(pod), p.syncBook()))

	created := &nri.Container{Name: "main", Annotations: map[string]string{string(guard.Asked): "true", string(guard.Granted): "GPU-a"}}
	if (hook{p}).StartContainer(t.Context(), &nri.PodSandbox{Uid: "uid"}, created) == nil {
		t.Errorf("it may start, and the book holds %v", p.Book.Booked())
	}
}

func TestAContainerThatLostItsTokensWithItsPodIsNotCreated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		placement := api.Placement{"main": {"GPU-a"}}.Encode()
		sandbox := &nri.PodSandbox{Uid: "uid", Annotations: map[string]string{api.AnnotationPlacement: placement}}
		for name, refused := range map[string]bool{"main": true, "logger": false} {
			if _, _, err := (hook{newPlugin(t)}).CreateContainer(t.Context(), sandbox, &nri.Container{Name: name}); (err != nil) != refused {
				t.Errorf("creating %s: got %v", name, err)
			}
		}
	})
}

func TestTheHookHangsUpOnARuntimeThatIgnoresIt(t *testing.T) {
	for name, test := range map[string]struct {
		// created has an entry for each container that the kubelet asks leave for.
		created []bool
		want    error
	}{
		"the container reaches the hook":                 {[]bool{true}, context.DeadlineExceeded},
		"it never does":                                  {[]bool{false}, errIgnored},
		"one does, and the kubelet gives up on the next": {[]bool{true, false}, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := newPlugin(t, podWith(api.ResourceShare, "25"))
				p.hooked.Store(true)
				for _, created := range test.created {
					_, err := (&kubeletService{plugin: p}).PreStartContainer(t.Context(), &pluginapi.PreStartContainerRequest{})
					must.Succeed(t, err)
					if created {
						_, err = create(t, p, "team", guard.Asked)
						must.Succeed(t, err)
					}
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
				defer cancel()
				if err := p.awaitSilence(ctx); !errors.Is(err, test.want) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
