package governor

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// doorbell wakes the governor when a report changes, or when its time is up. It uses inotify directly
// because fsnotify does not offer IN_OPEN, an event that costs a process no disk write.
//
// It is woken hundreds of times a second, so it keeps Go's monitor thread asleep, which would take
// several times the governor's own CPU: it waits in Go's poller, with a timer of the kernel's, and
// makes raw system calls, none of which can block.
type doorbell struct {
	inotify, timer int
	// either is readable when one of the two is.
	either *os.File
	poller syscall.RawConn
	buffer [256 * unix.SizeofInotifyEvent]byte
	rings  rings
}

// bell is one watched file.
type bell int32

// everyBell stands for rings that the kernel has dropped.
const everyBell bell = -1

type rings []bell

func (r rings) include(b bell) bool {
	return slices.Contains(r, b) || slices.Contains(r, everyBell)
}

func newDoorbell() (*doorbell, error) {
	d := &doorbell{inotify: -1, timer: -1}
	if err := d.open(); err != nil {
		_ = d.close() // It fails for what was never opened.
		return nil, err
	}
	return d, nil
}

func (d *doorbell) open() (err error) {
	if d.inotify, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return fmt.Errorf("starting inotify (is fs.inotify.max_user_instances used up?): %w", err)
	}
	if d.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK); err != nil {
		return fmt.Errorf("making a timer: %w", err)
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return fmt.Errorf("making an epoll: %w", err)
	}
	readable := &unix.EpollEvent{Events: unix.EPOLLIN}
	setUp := errors.Join(
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, d.inotify, readable),
		unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, d.timer, readable),
		unix.SetNonblock(epoll, true), // Go polls only such files.
	)
	d.either = os.NewFile(uintptr(epoll), "doorbell")
	d.poller, err = d.either.SyscallConn()
	return errors.Join(setUp, err)
}

func (d *doorbell) watch(path string) (bell, error) {
	// Whoever has changed the cap closes the file that it wrote.
	watch, err := unix.InotifyAddWatch(d.inotify, path, unix.IN_OPEN|unix.IN_CLOSE_WRITE)
	if err != nil {
		return 0, fmt.Errorf("watching %s: %w", path, err)
	}
	return bell(watch), nil
}

func (d *doorbell) forget(b bell) error {
	// The kernel has already dropped the watch of a file that is gone.
	if _, err := unix.InotifyRmWatch(d.inotify, uint32(b)); err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("ending a watch: %w", err)
	}
	return nil
}

// interrupt ends the present wait, or else the next.
func (d *doorbell) interrupt() error {
	return d.either.SetReadDeadline(time.Unix(1, 0))
}

// wait returns the bells that rang, which are valid until the next call.
func (d *doorbell) wait(limit time.Duration) (rings, error) {
	timeout := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(limit, 1)))} // Zero would stop the timer.
	if _, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(d.timer), 0, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0); errno != 0 {
		return nil, fmt.Errorf("setting a timer: %w", errno)
	}
	d.rings = d.rings[:0]
	err := d.poller.Read(func(uintptr) bool {
		// Events on files carry no name, so they all have one size.
		for event := range slices.Chunk(d.drain(d.inotify), unix.SizeofInotifyEvent) {
			d.rings = append(d.rings, bell(binary.NativeEndian.Uint32(event)))
		}
		return len(d.rings) > 0 || len(d.drain(d.timer)) > 0
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = d.either.SetReadDeadline(time.Time{})
	}
	return d.rings, err
}

// drain returns what is ready to be read. These files fail only when nothing is.
func (d *doorbell) drain(fd int) []byte {
	n, _, errno := unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&d.buffer)), uintptr(len(d.buffer)))
	if errno != 0 {
		return nil
	}
	return d.buffer[:n]
}

func (d *doorbell) close() error {
	err := errors.Join(d.either.Close(), unix.Close(d.inotify), unix.Close(d.timer))
	d.inotify, d.timer = -1, -1
	return err
}
