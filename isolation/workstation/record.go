package workstation

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"gpushare.io/gpushare/isolation"
)

// A booking's directory holds its record, which every user can read, and its fence, which is private.
const (
	recordName    = "booking.json"
	fenceName     = "fence"
	recordVersion = 1
	maxRecordSize = 64 << 10
)

// record is what one command has booked. The command holds an exclusive lock on the file.
type record struct {
	Version int          `json:"version"`
	PID     int          `json:"pid"`
	Cards   []bookedCard `json:"cards"`
}

type bookedCard struct {
	UUID   string `json:"uuid"`
	Share  int    `json:"share"`
	Memory int64  `json:"memory"`
}

// createRecord returns the file, locked.
func createRecord(dir string, cards []isolation.CardGrant) (*os.File, error) {
	booked := record{Version: recordVersion, PID: os.Getpid()}
	for _, card := range cards {
		booked.Cards = append(booked.Cards, bookedCard(card))
	}
	file, err := os.Create(filepath.Join(dir, recordName))
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Chmod(0o644), lock(file, unix.LOCK_EX), json.NewEncoder(file).Encode(booked)); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// openRecord does not wait on, or follow, whatever else another user may have left under that name.
func openRecord(dir string) (*os.File, error) {
	return os.OpenFile(filepath.Join(dir, recordName), os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOFOLLOW, 0)
}

// readLiveRecord returns nil if the booking in dir has ended, or if dir is not one that we made.
func readLiveRecord(dir string) (*record, error) {
	file, err := openRecord(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if ended, err := tryLock(file, unix.LOCK_SH); err != nil || ended && !holdsMemory(dir) {
		return nil, err
	}
	var booked record
	if err := json.NewDecoder(io.LimitReader(file, maxRecordSize)).Decode(&booked); err != nil {
		return nil, fmt.Errorf("reading %s: %w", file.Name(), err)
	}
	if booked.Version != recordVersion {
		return nil, fmt.Errorf("%s has version %d, and this gpushare reads version %d: wait for that command to end",
			file.Name(), booked.Version, recordVersion)
	}
	return &booked, nil
}

// holdsMemory finds the processes that outlive a command and did not inherit its lock, as Python's
// workers do not. A whole card has no fence to ask.
func holdsMemory(dir string) bool {
	fence, err := isolation.Open(filepath.Join(dir, fenceName))
	if err != nil {
		return errors.Is(err, fs.ErrPermission) && isKept(dir)
	}
	defer fence.Close()
	ledger, err := fence.ReadLedger()
	return err == nil && ledger.Processes > 0
}

// isKept tells whether the keeper of another user's booking is still waiting for its end.
func isKept(dir string) bool {
	booking, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer booking.Close()
	free, err := tryLock(booking, unix.LOCK_SH)
	return err == nil && !free
}
