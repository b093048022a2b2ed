package book_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/deviceplugin/book"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
)

var cards = []api.Card{{UUID: "GPU-a", Model: "H100", Memory: 80 << 30}, {UUID: "GPU-b", Model: "H100", Memory: 80 << 30}}

func pod(name string, share int64, placedOn ...string) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Resources: corev1.ResourceRequirements{
			Limits: corev1.ResourceList{api.ResourceShare: *resource.NewQuantity(share, resource.DecimalSI)},
		}}}},
	}
	if len(placedOn) > 0 {
		p.Annotations = map[string]string{api.AnnotationPlacement: api.Placement{"main": placedOn}.Encode()}
	}
	return p
}

func run(name string) book.Run {
	return book.Run{PodUID: types.UID(name), Container: "main", Process: book.Process{ID: "id-" + name}}
}

func open(t *testing.T, dir string) *book.Book {
	t.Helper()
	b, err := book.Open(dir)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, b.Close()) })
	b.SetRunning(nil)
	return b
}

func sync(t rapid.TB, b *book.Book, pods ...*corev1.Pod) {
	t.Helper()
	_, err := b.Sync(pods, cards)
	must.Succeed(t, err)
}

// wantVerdict compares with the pod's cards, or with the text of its refusal.
func wantVerdict(t *testing.T, b *book.Book, name, want string) {
	t.Helper()
	placement, refusal := b.Verdict(types.UID(name))
	got := strings.Join(placement["main"], ",")
	if refusal != nil {
		got = refusal.Error()
	}
	if got != want {
		t.Errorf("pod %s: got %q, want %q", name, got, want)
	}
}

func TestOnlyAPlacementThatFitsIsBelieved(t *testing.T) {
	b := open(t, t.TempDir())
	// The unplaced pod sorts first by name, and must still not take the placed one's card.
	pods := []*corev1.Pod{pod("a-unplaced", 50), pod("b-honest", 60, "GPU-a")}
	sync(t, b, pods...)
	sync(t, b, append(pods, pod("c-forged", 50, "GPU-a"), pod("d-late", 45, "GPU-b"))...)
	wantVerdict(t, b, "a-unplaced", "GPU-b")
	wantVerdict(t, b, "b-honest", "GPU-a")
	wantVerdict(t, b, "c-forged", "GPU-b")
	wantVerdict(t, b, "d-late", "the pod does not fit this node: needs 45 shares on one GPU, the freest has 40 free (5 short)")
}

func TestADeletedPodHoldsItsCardUntilItsContainersEnd(t *testing.T) {
	b := open(t, t.TempDir())
	sync(t, b, pod("old", 100, "GPU-a"))
	_, err := b.Started(run("old"))
	must.Succeed(t, err)
	next := pod("next", 100, "GPU-a")
	b.Stopped("old", "main", "an-earlier-run")
	sync(t, b, next)
	wantVerdict(t, b, "next", book.ErrRoomComing.Error())
	b.Stopped("old", "main", "id-old")
	sync(t, b, next)
	wantVerdict(t, b, "next", "GPU-a")
}

func TestNothingIsReleasedBeforeTheRuntimeHasSpoken(t *testing.T) {
	dir := t.TempDir()
	sync(t, open(t, dir), pod("job", 25))
	b, err := book.Open(dir)
	must.Succeed(t, err)
	sync(t, b)
	wantVerdict(t, b, "job", "GPU-a")
	b.SetRunning(nil)
	sync(t, b)
	wantVerdict(t, b, "job", "")
}

func TestAContainerThatRanBeforeItsPodWasAdmittedIsKnownToRun(t *testing.T) {
	b := open(t, t.TempDir())
	b.SetRunning([]book.Run{run("runs"), run("ends")})
	b.Stopped("ends", "main", "id-ends")
	sync(t, b, pod("runs", 25), pod("ends", 25))
	got := map[string]string{}
	for _, container := range b.Containers() {
		got[container.Pod] = container.Process.ID
	}
	if diff := cmp.Diff(map[string]string{"runs": "id-runs", "ends": ""}, got); diff != "" {
		t.Error(diff)
	}
}

func store(t *testing.T, record string) string {
	t.Helper()
	dir := t.TempDir()
	must.Succeed(t, os.Mkdir(filepath.Join(dir, "job"), 0o700))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "job", "pod.json"), []byte(record), 0o600))
	return dir
}

// Nodes hold this text. Every later release must read it.
const recordV1 = `{"version":1,"namespace":"team","pod":"job","computeLimit":40,"latencyCritical":true,` +
	`"containers":[{"name":"main","fenced":true,"cards":[{"uuid":"GPU-b","share":25,"memory":1073741824}]}],` +
	`"booked":[{"uuid":"GPU-b","share":25,"memory":1073741824}]}`

func TestRecordVersion1GivesAGrantWithNoAPIServer(t *testing.T) {
	granted, err := open(t, store(t, recordV1)).Prepare("job", "main")
	must.Succeed(t, err)
	want := isolation.Grant{Cards: []isolation.CardGrant{{UUID: "GPU-b", Share: 25, Memory: 1 << 30}}, ComputeLimit: 40, LatencyCritical: true}
	if diff := cmp.Diff(want, granted.Fence.Grant()); diff != "" {
		t.Error(diff)
	}
}

func TestACutRecordIsDroppedAndANewerOneRefused(t *testing.T) {
	wantVerdict(t, open(t, store(t, recordV1[:50])), "job", "")
	if _, err := book.Open(store(t, `{"version":2}`)); err == nil || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v", err)
	}
}

// News makes the agent sync again and send an event. A refusal that named a random temporary file would do so without end.
func TestAGrantThatCannotBeStoredIsNewsOnlyOnce(t *testing.T) {
	b := open(t, t.TempDir())
	// Having no descriptors fails in the same place, and needs no root.
	var limit syscall.Rlimit
	must.Succeed(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { must.Succeed(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	for _, want := range []bool{true, false} {
		if changed, err := b.Sync([]*corev1.Pod{pod("p", 25)}, cards); changed != want || err != nil {
			t.Errorf("got %v and %v, want %v", changed, err, want)
		}
	}
	if _, refusal := b.Verdict("p"); !errors.Is(refusal, syscall.EMFILE) {
		t.Errorf("the refusal is %v", refusal)
	}
}

func TestASpoiltLedgerIsRenewedForTheNextRun(t *testing.T) {
	b := open(t, store(t, recordV1))
	granted, err := b.Prepare("job", "main")
	must.Succeed(t, err)
	must.Succeed(t, os.Truncate(filepath.Join(granted.Dir, "ledger"), 0))
	granted, err = b.Prepare("job", "main")
	must.Succeed(t, err)
	_, err = granted.Fence.ReadLedger()
	must.Succeed(t, err)
}

func TestTheBookNeverOverbooksOrLeaks(t *testing.T) {
	tempDir := t.TempDir
	rapid.Check(t, func(t *rapid.T) {
		dir := tempDir()
		b, err := book.Open(dir)
		must.Succeed(t, err)
		b.SetRunning(nil)
		pods, running, made := map[string]*corev1.Pod{}, map[string]book.Run{}, 0
		pick := func(t *rapid.T) string { return fmt.Sprint("pod", rapid.IntRange(0, made).Draw(t, "pod")) }
		t.Repeat(map[string]func(*rapid.T){
			"bind": func(t *rapid.T) {
				made++
				name, named := fmt.Sprint("pod", made), rapid.SliceOfN(rapid.SampledFrom([]string{"GPU-a", "GPU-b", "GPU-x"}), 0, 2)
				pods[name] = pod(name, rapid.SampledFrom([]int64{20, 45, 70, 100, 200}).Draw(t, "share"), named.Draw(t, "placement")...)
			},
			"delete": func(t *rapid.T) { delete(pods, pick(t)) },
			"start": func(t *rapid.T) {
				name := pick(t)
				if _, err := b.Started(run(name)); !errors.Is(err, book.ErrNoGrant) {
					running[name] = run(name)
				}
			},
			"stop": func(t *rapid.T) {
				name := pick(t)
				b.Stopped(types.UID(name), "main", "id-"+name)
				delete(running, name)
			},
			"restart": func(t *rapid.T) {
				before := b.Booked()
				must.Succeed(t, b.Close())
				b, err = book.Open(dir)
				must.Succeed(t, err)
				b.SetRunning(slices.Collect(maps.Values(running)))
				if diff := cmp.Diff(before, b.Booked()); diff != "" {
					t.Fatal(diff)
				}
			},
			"": func(t *rapid.T) {
				sync(t, b, slices.Collect(maps.Values(pods))...)
				checkBook(t, b, dir, pods, len(running))
			},
		})
		must.Succeed(t, b.Close())
	})
}

func checkBook(t *rapid.T, b *book.Book, dir string, pods map[string]*corev1.Pod, running int) {
	granted, stillRunning := map[string]fit.Load{}, 0
	for _, container := range b.Containers() {
		if container.Running() {
			stillRunning++
		} else if pods[container.Pod] == nil {
			t.Fatalf("%s has leaked", container.Pod)
		}
		for _, card := range container.Cards {
			granted[card.UUID] = granted[card.UUID].Plus(fit.Load{Share: card.Share, Memory: card.Memory})
			if !granted[card.UUID].Within(fit.Load{Share: 100, Memory: 80 << 30}) {
				t.Fatalf("%s is overbooked: %v", card.UUID, granted)
			}
		}
	}
	folders, err := os.ReadDir(dir)
	must.Succeed(t, err)
	if stillRunning != running || len(folders) != len(b.Containers()) {
		t.Fatalf("%d of %d running containers and %d folders for %d grants", stillRunning, running, len(folders), len(b.Containers()))
	}
}

func TestCgroupNamesOfBothDrivers(t *testing.T) {
	for path, want := range map[string]string{
		"/kubepods/besteffort/pod1/abc":          "abc",
		"kubepods-pod1.slice:cri-containerd:abc": "cri-containerd-abc.scope",
	} {
		if got := book.NewProcess("abc", 1, path).Cgroup; got != want {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestKillSparesAProcessThatMerelyHasThePID(t *testing.T) {
	bystander := exec.CommandContext(t.Context(), "cat")
	input, err := bystander.StdinPipe()
	must.Succeed(t, err)
	must.Succeed(t, bystander.Start())
	must.Succeed(t, book.NewProcess("abc", bystander.Process.Pid, "/kubepods/abc").Kill())
	must.Succeed(t, input.Close())
	must.Succeed(t, bystander.Wait())
}
