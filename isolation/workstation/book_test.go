package workstation

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/fit"
	"gpushare.io/gpushare/isolation"
	"gpushare.io/gpushare/test/must"
)

func reserve(t *testing.T, book Book, request Request) *Booking {
	t.Helper()
	booking, err := book.Reserve(request, host())
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, booking.Close()) })
	return booking
}

func TestBookAdmitsExactlyWhatFits(t *testing.T) {
	showAllCards(t)
	book := Book{StateDir: t.TempDir()}
	rapid.Check(t, func(t *rapid.T) {
		var live []*Booking
		defer func() {
			for _, booking := range live {
				must.Succeed(t, booking.Close())
			}
		}()
		fits := func(card api.Card, command api.ContainerRequest) bool {
			share, memory := command.Share, command.MemoryOn(card.Memory)
			for _, booking := range live {
				if held := booking.Grant.Cards[0]; held.UUID == card.UUID {
					share, memory = share+held.Share, memory+held.Memory
				}
			}
			return share <= 100 && memory <= card.Memory
		}
		for range 10 {
			if len(live) > 0 && rapid.IntRange(0, 3).Draw(t, "end one") == 0 {
				i := rapid.IntRange(0, len(live)-1).Draw(t, "which")
				must.Succeed(t, live[i].Close())
				live = slices.Delete(live, i, i+1)
			}
			command := api.ContainerRequest{
				GPUs:   1,
				Share:  rapid.SampledFrom([]int{1, 25, 50, 75, 100}).Draw(t, "share"),
				Memory: rapid.SampledFrom([]int64{0, 20 << 30, 60 << 30}).Draw(t, "memory"),
			}
			roomy := slices.DeleteFunc(host().Cards, func(card api.Card) bool { return !fits(card, command) })
			booking, err := book.Reserve(ask(command), host())
			if _, short := errors.AsType[fit.Shortage](err); short && len(roomy) == 0 {
				continue
			}
			must.Succeed(t, err)
			live = append(live, booking)
			if chosen := booking.Grant.Cards[0].UUID; !slices.ContainsFunc(roomy, func(card api.Card) bool { return card.UUID == chosen }) {
				t.Fatalf("booked %+v on %s, which has no room for it", command, chosen)
			}
		}
	})
}

func TestBookFollowsLinksAmongVisibleCards(t *testing.T) {
	t.Setenv(envCUDADevices, "2,0,1")
	got := reserve(t, Book{StateDir: t.TempDir()}, ask(api.ContainerRequest{GPUs: 2, Share: 100})).Grant.Cards
	want := []isolation.CardGrant{{UUID: "GPU-cd56", Share: 100, Memory: 24 << 30}, {UUID: "GPU-ab34", Share: 100, Memory: 80 << 30}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBookSaysWhyACardCannotBeShared(t *testing.T) {
	found := host()
	found.Cards[0].WholeOnly = "is older than Volta"
	_, err := Book{StateDir: t.TempDir()}.Reserve(ask(api.ContainerRequest{GPUs: 1, Share: 25}, "0"), found)
	if err == nil || !strings.Contains(err.Error(), "GPU-ab12: is older than Volta") {
		t.Errorf("got %v, want the card's reason", err)
	}
}

func TestBookReadsOtherUsersRecords(t *testing.T) {
	const full = `{"version":1,"pid":42,"cards":[{"uuid":"GPU-ab12","share":90,"memory":1073741824}]}`
	for name, test := range map[string]struct {
		record  string
		running bool
		want    string
	}{
		"a running command counts":      {full, true, "GPU-ab12: process 42 has 90 shares and 1Gi"},
		"one that has ended does not":   {full, false, ""},
		"a newer version is not passed": {`{"version":2}`, true, "has version 2"},
		"nor is a cut record":           {full[:30], true, "unexpected EOF"},
		"unless it has ended":           {full[:30], false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			book := Book{StateDir: t.TempDir()}
			dir := filepath.Join(book.StateDir, userDirPrefix+"other", "booking")
			must.Succeed(t, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, recordName), []byte(test.record), 0o644))
			if test.running {
				file, err := openRecord(dir)
				must.Succeed(t, err)
				defer file.Close()
				must.Succeed(t, lock(file, unix.LOCK_EX))
			}
			booking, err := book.Reserve(ask(api.ContainerRequest{GPUs: 1, Share: 25}, "0"), host())
			if test.want == "" {
				must.Succeed(t, err)
				must.Succeed(t, booking.Close())
			} else if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want an error with %q", err, test.want)
			}
		})
	}
}

func TestBookLeavesALinkInPlaceOfItsDirectoryAlone(t *testing.T) {
	book, elsewhere := Book{StateDir: t.TempDir()}, t.TempDir()
	kept := filepath.Join(elsewhere, "kept")
	must.Succeed(t, os.Mkdir(kept, 0o755), os.Symlink(elsewhere, book.userDir()))
	_, err := book.Reserve(ask(api.ContainerRequest{GPUs: 1, Share: 25}, "0"), host())
	if err == nil || !strings.Contains(err.Error(), "is not a directory of yours") {
		t.Errorf("got %v, want a refusal", err)
	}
	_, err = os.Stat(kept)
	must.Succeed(t, err)
}

func TestRosterFollowsTheBook(t *testing.T) {
	book := Book{StateDir: t.TempDir()}
	leaving, err := book.Reserve(ask(api.ContainerRequest{GPUs: 1, Share: 25}, "0"), host())
	must.Succeed(t, err)
	whole := reserve(t, book, ask(api.ContainerRequest{GPUs: 1, Share: 100}, "1"))
	r, err := newRoster(book.userDir(), slog.Default())
	must.Succeed(t, err)
	defer func() { must.Succeed(t, r.close()) }()
	governed := func(booking *Booking) bool { return r.governor.Usage(filepath.Base(booking.Dir)) != nil }

	must.Succeed(t, r.update())
	if !governed(leaving) || governed(whole) {
		t.Errorf("the share is governed: %t; the whole card: %t", governed(leaving), governed(whole))
	}
	must.Succeed(t, leaving.Close())
	arriving := reserve(t, book, ask(api.ContainerRequest{GPUs: 1, Share: 25}, "0"))
	must.Succeed(t, r.update())
	if governed(leaving) || !governed(arriving) {
		t.Errorf("the ended command is governed: %t; the new one: %t", governed(leaving), governed(arriving))
	}
}
