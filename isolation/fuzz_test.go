package isolation

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"gpushare.io/gpushare/test/must"
)

func FuzzAGrantThatIsAcceptedCanBeWrittenAgain(f *testing.F) {
	f.Add(oneCard().encode())
	f.Add(oneCard().encode()[:100])
	f.Fuzz(func(t *testing.T, data []byte) {
		grant, err := decodeGrant(data)
		if err != nil {
			return
		}
		again, err := decodeGrant(grant.encode())
		if diff := cmp.Diff(grant, again); err != nil || diff != "" {
			t.Errorf("error %v, grant (-read +written):\n%s", err, diff)
		}
	})
}

// A container can write anything to its ledger, and cut it anywhere.
func FuzzAnyLedgerGivesAnErrorOrFiguresThatMakeSense(f *testing.F) {
	const header = "LDGR\x01\x00\x00\x00"
	f.Add([]byte(header), uint32(1<<20))
	f.Add([]byte(header+"\xff\xff\xff\xff"), uint32(2000))
	f.Add(append([]byte(header), bytes.Repeat([]byte{0xff}, 1000)...), uint32(1<<20))
	f.Add(append([]byte(header), bytes.Repeat([]byte{2, 0, 0, 0}, 250)...), uint32(1<<20))
	f.Fuzz(func(t *testing.T, content []byte, size uint32) {
		fence := newFence(t, oneCard())
		file, err := os.OpenFile(fence.ledger.Name(), os.O_RDWR|os.O_TRUNC, 0)
		must.Succeed(t, err)
		defer file.Close()
		_, err = file.Write(content)
		must.Succeed(t, errors.Join(err, file.Truncate(int64(size))))
		must.Succeed(t, unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})) // Every slot is alive.

		ledger, err := fence.ReadLedger()
		reports, reportsErr := fence.AppendReports(nil)
		if (err == nil) != (reportsErr == nil) || len(reports) > ledger.Processes || ledger.Processes > MaxProcesses {
			t.Errorf("%d processes (%v) make %d reports (%v)", ledger.Processes, err, len(reports), reportsErr)
		}
		for _, card := range ledger.Cards {
			if card.UUID != oneCard().Cards[0].UUID || card.Denied < 0 || card.Managed < 0 || card.Charged < card.Managed {
				t.Errorf("got %+v", card)
			}
		}
		for _, report := range reports {
			if report.Process < 1 || report.Process > MaxProcesses || report.Cards[1] != (CardReport{}) {
				t.Errorf("got %+v", report)
			}
		}
	})
}
