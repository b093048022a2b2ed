package workstation

import (
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gpushare.io/gpushare/api"
	"gpushare.io/gpushare/gpu"
	"gpushare.io/gpushare/isolation"
)

// Command is a program to run on a share.
type Command struct {
	Request Request
	Args    []string
	Book    Book
	// OpenDriver is called once; the driver is closed again before the program starts.
	OpenDriver func() (gpu.Backend, error)
	// KeeperArgs make this executable call [Keep] on the argument that follows them.
	KeeperArgs []string
}

// Exec books the share and replaces this process with the program. It returns only on failure, with
// an [exec.Error] if the fault is the program's.
func (c Command) Exec() error {
	// Under the shim a card looks as small as the limit, and in a container the shim obeys only the pod's grant.
	if _, err := os.Stat(isolation.ContainerDir); err == nil || os.Getenv(api.EnvShare) != "" {
		return errors.New("this process is already on a share, which cannot be divided again: run the command as it is")
	}
	path, err := exec.LookPath(c.Args[0])
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	shim := filepath.Join(filepath.Dir(self), isolation.ShimName)
	if err := checkShim(shim); err != nil {
		return err
	}
	driver, err := c.OpenDriver()
	if err != nil {
		return err
	}
	found, err := driver.Discover()
	if err := errors.Join(err, driver.Close()); err != nil {
		return err
	}
	booking, err := c.Book.Reserve(c.Request, found)
	if err != nil {
		return err
	}
	if err := booking.startKeeper(append([]string{self}, c.KeeperArgs...)); err != nil {
		return errors.Join(err, booking.Close())
	}
	return errors.Join(booking.exec(shim, path, c.Args), booking.Close())
}

// checkShim refuses what the loader would only warn of, before it ran the program with no limit.
func checkShim(path string) error {
	if strings.ContainsAny(path, " :") {
		return fmt.Errorf("%q cannot be preloaded: move gpushare to a path with no space or colon", path)
	}
	library, err := elf.Open(path)
	if err != nil {
		return fmt.Errorf("%s must be beside gpushare, as `make build` leaves it: %w", isolation.ShimName, err)
	}
	return library.Close()
}
