package workstation

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

const stragglerPoll = 100 * time.Millisecond

// Keep returns when the booking in dir has ended and its files are gone. Until then it governs the
// user's commands whenever no other keeper does.
func Keep(dir string, log *slog.Logger) error {
	userDir := filepath.Dir(dir)
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := governInTurn(ctx, userDir, log); err != nil && !errors.Is(err, fs.ErrNotExist) {
			log.Error("This command cannot divide GPU time; memory limits and caps still hold", "error", err)
		}
	}()
	err := awaitEnd(dir)
	stop()
	<-stopped
	book := Book{StateDir: filepath.Dir(userDir)}
	return errors.Join(err, withLock(book.StateDir, book.sweep))
}

func awaitEnd(dir string) error {
	record, err := openRecord(dir)
	if errors.Is(err, fs.ErrNotExist) { // It ended, and another process swept it away.
		return nil
	} else if err != nil {
		return err
	}
	defer record.Close()
	// Other users cannot see the processes that outlive the command, so this lock stands for them.
	booking, err := os.Open(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer booking.Close()
	if err := errors.Join(lock(booking, unix.LOCK_EX), lock(record, unix.LOCK_SH)); err != nil {
		return err
	}
	for holdsMemory(dir) {
		time.Sleep(stragglerPoll)
	}
	return nil
}

// governInTurn governs from when it gets the lock on the user's directory until ctx ends.
func governInTurn(ctx context.Context, userDir string, log *slog.Logger) error {
	dir, err := os.Open(userDir)
	if err != nil {
		return err
	}
	locked := make(chan error, 1)
	go func() { locked <- lock(dir, unix.LOCK_EX) }()
	select {
	case <-ctx.Done():
		return nil // Nothing interrupts a flock, but the process is about to end.
	case err := <-locked:
		defer dir.Close()
		if err != nil {
			return err
		}
		return govern(ctx, userDir, log)
	}
}
