package shim_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

func TestEveryPathHoldsTheLimit(t *testing.T) {
	const limit = 4 * gib
	// These are the three layouts of nvidia-uvm's calls.
	for _, version := range []string{"535.288.01", simdriver.RecordedVersion, "595.45.04"} {
		for _, path := range paths {
			t.Run(version+"/"+path, func(t *testing.T) {
				c := newTenant(t, simdriver.NewVersion(t, 1, version), limit)
				step := 256 * mib
				if path == "context" {
					step = contextSize
				}
				full := contextSize + (limit-contextSize)/step*step

				p := c.start()
				p.Expect("via "+path, ok)
				p.Do("fill 256Mi")
				c.expectUse(full)
				p.Expect("info", sizes(limit, limit-full))
				p.Expect("alloc 256Mi", outOfMemory)

				p.Expect("free", ok)
				p.Expect("info", sizes(limit, limit-contextSize))
				c.expectUse(contextSize)
				p.Expect("alloc 256Mi", ok)
				c.expectNeverOver(limit)
			})
		}
	}
}

func TestTheLedgerTellsManagedMemoryAndRefusals(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), 4*gib)
	p := c.start()
	p.Expect("alloc 1Gi", ok)
	p.Expect("alloc 3Gi", outOfMemory)
	p.Expect("via managed", ok)
	p.Expect("alloc 2Gi", ok)
	p.Expect("alloc 1Gi", outOfMemory)
	c.start().Do("info")

	want := isolation.Ledger{Processes: 1, Cards: []isolation.CardUse{
		{UUID: c.driver.UUIDs[0], Charged: contextSize + 3*gib, Managed: 2 * gib, Denied: 2},
	}}
	if diff := cmp.Diff(want, c.ledger()); diff != "" {
		t.Errorf("ledger (-want +got):\n%s", diff)
	}
}

func TestSizesAtTheEdges(t *testing.T) {
	const limit = 4 * gib
	tests := map[string]struct {
		size, answer string
		use          int64
	}{
		"all that is shown as free fits": {"3570Mi", ok, 3570 * mib},
		"one byte more does not":         {fmt.Sprint(3570*mib + 1), outOfMemory, 0},
		"one byte costs a small page":    {"1", ok, 64 << 10},
		"an odd size costs whole pages":  {"4325376", ok, 6 * mib},
		"the largest size does not wrap": {"0xffffffffffffffff", outOfMemory, 0},
		"nor does one with the sign bit": {"0x8000000000000000", outOfMemory, 0},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := newTenant(t, simdriver.New(t, 1), limit)
			c.start().Expect("alloc "+test.size, test.answer)
			c.expectUse(contextSize + test.use)
		})
	}
}

func TestALimitBelowAContextRunsNothing(t *testing.T) {
	c := newTenant(t, simdriver.New(t, 1), contextSize-mib)
	c.start().Expect("alloc 1", outOfMemory)
	c.expectUse(0)
	if denied := c.ledger().Cards[0].Denied; denied != 1 {
		t.Errorf("%d refusals are counted, want 1", denied)
	}
}

func TestEveryTenantOfAFullCardGetsItsShare(t *testing.T) {
	const limit = 10 * gib
	driver := simdriver.New(t, 1)
	for range 8 {
		p := newTenant(t, driver, limit).start()
		p.Expect("info", sizes(limit, limit)) // Whatever the neighbours hold.
		p.Expect(alloc(limit*9/10), ok)
		p.Expect(alloc(limit/10-contextSize), ok)
		p.Expect("info", sizes(limit, 0))
	}
	if used := driver.Usage(t, 0).Memory; used != 80*gib {
		t.Errorf("%d MiB of the card are in use, want all", used/mib)
	}
}

func TestWhatTheDriverRefusesIsRefunded(t *testing.T) {
	driver := simdriver.New(t, 1)
	driver.Start(t).Expect("alloc 78Gi", ok)
	p := newTenant(t, driver, 8*gib).start()
	for _, path := range []string{"plain", "heap", "managed"} {
		p.Expect("via "+path, ok)
		p.Expect("alloc 4Gi", outOfMemory)
		p.Expect("info", sizes(8*gib, 8*gib-contextSize))
	}
}

func TestLimitsFollowThePhysicalCard(t *testing.T) {
	limits := []int64{2 * gib, 0, 6 * gib}
	tests := map[string]struct {
		hidden string
		order  []int
	}{
		"the first card is used first":       {order: []int{0, 2}},
		"the last card is used first":        {order: []int{2, 0}},
		"the last card is the only one seen": {hidden: "nvidia[01]", order: []int{2}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			driver := simdriver.New(t, 3)
			if test.hidden != "" {
				nodes, err := filepath.Glob(filepath.Join(driver.Root, "dev", test.hidden))
				must.Succeed(t, err)
				for _, node := range nodes {
					must.Succeed(t, os.Remove(node))
				}
			}
			p := newTenant(t, driver, limits...).start()
			for _, card := range test.order {
				p.Expect("use "+driver.UUIDs[card], ok)
				p.Expect("info", sizes(limits[card], limits[card]))
				p.Expect(alloc(limits[card]-contextSize), ok)
				p.Expect("alloc 1", outOfMemory)
				if used := driver.Usage(t, card).Memory; used != limits[card] {
					t.Errorf("card %d has %d MiB in use, want %d", card, used/mib, limits[card]/mib)
				}
			}
		})
	}
}

func TestACardThatWasNotGrantedGivesNothing(t *testing.T) {
	driver := simdriver.New(t, 2)
	p := newTenant(t, driver, 4*gib, 0).start()
	p.Expect("use 1", ok)
	p.Expect("info", sizes(80*gib, 0))
	p.Expect("alloc 1Mi", outOfMemory)
	if status := newCaller(t, p).allocate(1, mib); status != statusNoMemory {
		t.Errorf("an allocation with no context got status %#x", status)
	}
	if used := driver.Usage(t, 1).Memory; used != 0 {
		t.Errorf("%d bytes of the card are in use", used)
	}
}

func TestManagedMemoryCountsWhereverItCanMove(t *testing.T) {
	p := newTenant(t, simdriver.New(t, 2), 8*gib, 2*gib).start()
	p.Expect("via managed", ok)
	p.Expect("alloc 1Gi", ok)
	p.Expect("alloc 3Gi", ok)
	p.Expect("use 1", ok)
	p.Expect("info", sizes(2*gib, 2*gib))
	p.Expect("alloc 2Mi", outOfMemory) // A context there would let all 4 GiB in.

	p.Expect("free-last", ok)
	p.Expect("alloc 2Mi", ok)
	p.Expect("info", sizes(2*gib, gib-contextSize-2*mib))
	p.Expect("use 0", ok)
	p.Expect("alloc 1Gi", outOfMemory)
	p.Expect("info", sizes(8*gib, 7*gib-contextSize-2*mib))
}

func TestADamagedFenceFailsClosed(t *testing.T) {
	newer := func(path string) error {
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		content[4]++
		return os.WriteFile(path, content, 0)
	}
	damages := map[string]func(path string) error{
		"missing": os.Remove,
		"empty":   func(path string) error { return os.Truncate(path, 0) },
		"cut":     func(path string) error { return os.Truncate(path, 100) },
		"newer":   newer,
	}
	for _, file := range []string{"grant", "ledger"} {
		for name, damage := range damages {
			t.Run("the "+file+" is "+name, func(t *testing.T) {
				c := newTenant(t, simdriver.New(t, 2), 4*gib, 4*gib)
				must.Succeed(t, damage(filepath.Join(c.dir, file)))
				p := c.start()
				p.Expect("info", sizes(80*gib, 0))
				p.Expect("alloc 1Mi", outOfMemory)
				if said := p.Stderr(); strings.Count(said, "gets no GPU memory") != 1 {
					t.Errorf("want the reason once, got %q", said)
				}
			})
		}
	}
}
