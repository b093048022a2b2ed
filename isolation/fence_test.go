package isolation

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/test/must"
)

func oneCard() Grant {
	return Grant{Cards: []CardGrant{{UUID: "GPU-a", Share: 25, Memory: 1 << 30}}}
}

func newFence(t *testing.T, grant Grant) *Fence {
	t.Helper()
	fence, err := Create(filepath.Join(t.TempDir(), "fence"), grant)
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, fence.Close()) })
	return fence
}

func TestAGrantReadsBackAsItWasWritten(t *testing.T) {
	card := rapid.Custom(func(t *rapid.T) CardGrant {
		return CardGrant{
			UUID:   rapid.StringMatching(`GPU-[0-9a-f-]{1,43}`).Draw(t, "uuid"),
			Share:  rapid.IntRange(1, 100).Draw(t, "share"),
			Memory: rapid.Int64Min(1).Draw(t, "memory"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := Grant{
			Cards:           rapid.SliceOfNDistinct(card, 1, MaxCards, func(c CardGrant) string { return c.UUID }).Draw(t, "cards"),
			ComputeLimit:    rapid.IntRange(0, 100).Draw(t, "limit"),
			LatencyCritical: rapid.Bool().Draw(t, "critical"),
		}
		got, err := decodeGrant(want.encode())
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("error %v, grant (-want +got):\n%s", err, diff)
		}
	})
}

func TestCreateRefuses(t *testing.T) {
	tests := map[string]struct {
		change func(*Grant)
		want   string
	}{
		"no card":                  {func(g *Grant) { g.Cards = nil }, "1 to 16 cards"},
		"too many cards":           {func(g *Grant) { g.Cards = make([]CardGrant, MaxCards+1) }, "1 to 16 cards"},
		"a card twice":             {func(g *Grant) { g.Cards = append(g.Cards, g.Cards[0]) }, "named twice"},
		"a UUID that would be cut": {func(g *Grant) { g.Cards[0].UUID = strings.Repeat("a", 48) }, "not a GPU UUID"},
		"no memory limit":          {func(g *Grant) { g.Cards[0].Memory = 0 }, "no memory limit"},
		"no share":                 {func(g *Grant) { g.Cards[0].Share = 0 }, "between 1 and 100"},
		"a cap over 100":           {func(g *Grant) { g.ComputeLimit = 101 }, "101"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			grant := oneCard()
			test.change(&grant)
			if _, err := Create(t.TempDir(), grant); err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got error %v, want one with %q", err, test.want)
			}
		})
	}
}

func TestADamagedFileIsAnErrorThatSaysWhy(t *testing.T) {
	tests := map[string]struct {
		damage func([]byte) []byte
		want   string
	}{
		"cut":            {func(b []byte) []byte { return b[:100] }, "cut short"},
		"zeroed":         {func(b []byte) []byte { clear(b); return b }, "empty or in another format"},
		"a newer format": {func(b []byte) []byte { b[4] = 9; return b }, "format version 9"},
	}
	reads := map[string]func(*Fence) error{
		"grant":  func(f *Fence) error { _, err := Open(f.dir); return err },
		"ledger": func(f *Fence) error { _, err := f.ReadLedger(); return err },
	}
	for file, read := range reads {
		for name, test := range tests {
			t.Run("the "+file+" is "+name, func(t *testing.T) {
				fence := newFence(t, oneCard())
				content, err := os.ReadFile(filepath.Join(fence.dir, file))
				must.Succeed(t, err)
				must.Succeed(t, os.WriteFile(filepath.Join(fence.dir, file), test.damage(content), 0))
				if err := read(fence); err == nil || !strings.Contains(err.Error(), test.want) {
					t.Errorf("got error %v, want one with %q", err, test.want)
				}
			})
		}
	}
}

func TestALedgerOfNonsenseGivesFiguresThatMakeSense(t *testing.T) {
	fence := newFence(t, oneCard())
	file, err := os.OpenFile(fence.ledger.Name(), os.O_RDWR, 0)
	must.Succeed(t, err)
	defer file.Close()
	must.Succeed(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})) // Every slot is alive.
	rapid.Check(t, func(t *rapid.T) {
		const header = 8
		pattern := rapid.SliceOfN(rapid.Byte(), 1, 24).Draw(t, "pattern")
		if _, err := file.WriteAt([]byte(strings.Repeat(string(pattern), 1<<16/len(pattern))), header); err != nil {
			t.Fatal(err)
		}
		ledger, err := fence.ReadLedger()
		if err != nil {
			t.Fatal(err)
		}
		if use := ledger.Cards[0]; use.Managed < 0 || use.Charged < use.Managed || use.Denied < 0 {
			t.Fatalf("got %+v", use)
		}
	})
}

func TestAnyContainerUserCanUseTheFenceAndNoHostUserCan(t *testing.T) {
	defer unix.Umask(unix.Umask(0o077))
	fence := newFence(t, oneCard())
	source := filepath.Join(t.TempDir(), ShimName)
	must.Succeed(t, os.WriteFile(source, []byte("shim"), 0o600))
	shim, err := InstallShim(source, t.TempDir())
	must.Succeed(t, err)

	type access struct {
		Mode     fs.FileMode
		ReadOnly bool
	}
	got := map[string]access{}
	for _, mount := range append(fence.Mounts(shim), Mount{Source: fence.dir, Destination: "the host's directory"}) {
		info, err := os.Stat(mount.Source)
		must.Succeed(t, err)
		got[mount.Destination] = access{info.Mode().Perm(), mount.ReadOnly}
	}
	want := map[string]access{
		ContainerShimPath(shim): {0o755, true},
		"/.gpushare/grant":      {0o644, true},
		"/.gpushare/ledger":     {0o666, false},
		"the host's directory":  {0o700, false},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("access (-want +got):\n%s", diff)
	}
}

func TestInstallShimNeverRewritesAFileInUse(t *testing.T) {
	dir := t.TempDir()
	install := func(content string) fs.FileInfo {
		source := filepath.Join(t.TempDir(), ShimName)
		must.Succeed(t, os.WriteFile(source, []byte(content), 0o600))
		path, err := InstallShim(source, dir)
		must.Succeed(t, err)
		info, err := os.Stat(path)
		must.Succeed(t, err)
		return info
	}
	first, second, again := install("one"), install("two"), install("one")
	if first.Name() == second.Name() || !os.SameFile(first, again) {
		t.Errorf("installed %s, then %s, then %s", first.Name(), second.Name(), again.Name())
	}
}

func TestEnvironKeepsTheCallersPreloads(t *testing.T) {
	fence := newFence(t, oneCard())
	for own, want := range map[string]string{"": "LD_PRELOAD=/shim.so", "/own.so": "LD_PRELOAD=/shim.so:/own.so"} {
		t.Setenv("LD_PRELOAD", own)
		if diff := cmp.Diff([]string{want, "GPUSHARE_FENCE=" + fence.dir}, fence.Environ("/shim.so")); diff != "" {
			t.Errorf("variables (-want +got):\n%s", diff)
		}
	}
}
