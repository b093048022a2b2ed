package isolation

// #include "layout.h"
import "C"

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Fence is the grant and the ledger of one container, in a directory of their own.
type Fence struct {
	dir    string
	grant  Grant
	ledger *os.File
	// closing keeps the ledger's descriptor from being closed, and used again, in the middle of a read.
	closing sync.RWMutex
}

// Create writes the grant and an empty ledger into dir. It replaces a fence that is already there;
// processes that still use the old one keep it.
func Create(dir string, grant Grant) (*Fence, error) {
	if err := grant.validate(); err != nil {
		return nil, fmt.Errorf("invalid grant: %w", err)
	}
	// A container may run as any user, so its ledger is writable by all. The private directory
	// keeps the host's users out; the container reaches the file through a bind mount.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	header := C.struct_file_header{magic: C.LEDGER_MAGIC, version: C.LAYOUT_VERSION}
	if err := replaceFile(filepath.Join(dir, C.LEDGER_FILE), bytesOf(&header), C.sizeof_struct_ledger, 0o666); err != nil {
		return nil, err
	}
	if err := replaceFile(filepath.Join(dir, C.GRANT_FILE), grant.encode(), C.sizeof_struct_grant, 0o644); err != nil {
		return nil, err
	}
	return Open(dir)
}

// Open returns the fence that Create made in dir.
func Open(dir string) (*Fence, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, C.GRANT_FILE)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	grant, err := decodeGrant(data)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	ledger, err := os.Open(filepath.Join(dir, C.LEDGER_FILE))
	if err != nil {
		return nil, err
	}
	return &Fence{dir: dir, grant: grant, ledger: ledger}, nil
}

// Grant returns the limits that the fence holds.
func (f *Fence) Grant() Grant {
	grant := f.grant
	grant.Cards = slices.Clone(grant.Cards)
	return grant
}

// Close releases the fence's files and leaves them on disk, where they stay in force.
func (f *Fence) Close() error {
	f.closing.Lock()
	defer f.closing.Unlock()
	return f.ledger.Close()
}

// replaceFile does not sync: a container's start waits for it, and no container outlives the host.
func replaceFile(path string, start []byte, size int64, mode fs.FileMode) (err error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	// Writing to a hole in a mapped file kills the writer if the disk is full.
	if err := unix.Fallocate(int(file.Fd()), 0, 0, size); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Errorf("making room for %s: %w", path, err)
	}
	_, err = file.Write(start)
	return errors.Join(err, file.Truncate(size), file.Chmod(mode))
}
