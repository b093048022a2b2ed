// Package shim_test runs the real shim in real processes, on the simulated driver. Tests judge it by
// that driver's own books.
package shim_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
	"gpushare.io/gpushare/test/simdriver"
)

const (
	mib int64 = 1 << 20
	gib int64 = 1 << 30
	// contextSize is what simgpu's context costs, seen and unseen.
	contextSize = 526 * mib

	ok          = "ok"
	outOfMemory = "out of memory"
)

var paths = []string{
	"plain", "malloc", "short", "xfer", "heap", "pitched", "range", "mapped", "exported", "duplicated", "managed", "context",
}

// tenant stands for one container: a fence, and the processes that start inside it.
type tenant struct {
	t      testing.TB
	driver *simdriver.Driver
	dir    string
	fence  *isolation.Fence
	shim   string
}

// newTenant grants limits[i] of card i, or nothing of it where that is 0.
func newTenant(t testing.TB, driver *simdriver.Driver, limits ...int64) *tenant {
	t.Helper()
	var grant isolation.Grant
	for card, limit := range limits {
		if limit > 0 {
			grant.Cards = append(grant.Cards, isolation.CardGrant{UUID: driver.UUIDs[card], Share: 10, Memory: limit})
		}
	}
	dir := filepath.Join(t.TempDir(), "fence")
	fence, err := isolation.Create(dir, grant)
	must.Succeed(t, err)
	c := &tenant{t: t, driver: driver, dir: dir, fence: fence, shim: simdriver.Shim(t)}
	t.Cleanup(func() { must.Succeed(t, c.fence.Close()) })
	return c
}

func (c *tenant) start() *simdriver.Process {
	c.t.Helper()
	return c.driver.Start(c.t, c.fence.Environ(c.shim)...)
}

func (c *tenant) ledger() isolation.Ledger {
	c.t.Helper()
	ledger, err := c.fence.ReadLedger()
	must.Succeed(c.t, err)
	return ledger
}

// expectUse checks that the ledger and the driver both have this figure for the first card.
func (c *tenant) expectUse(want int64) {
	c.t.Helper()
	if charged, used := c.ledger().Cards[0].Charged, c.driver.Usage(c.t, 0).Memory; charged != want || used != want {
		c.t.Fatalf("the ledger has %d MiB and the driver %d MiB, want %d MiB", charged/mib, used/mib, want/mib)
	}
}

func (c *tenant) expectNeverOver(limit int64) {
	c.t.Helper()
	peak, err := c.driver.Backend.Peak(c.driver.UUIDs[0])
	must.Succeed(c.t, err)
	if peak > limit {
		c.t.Errorf("the card's use reached %d MiB, over the limit of %d MiB", peak/mib, limit/mib)
	}
}

func sizes(total, free int64) string {
	return fmt.Sprintf("total=%d free=%d", total, free)
}

func alloc(bytes int64) string {
	return fmt.Sprint("alloc ", bytes)
}
