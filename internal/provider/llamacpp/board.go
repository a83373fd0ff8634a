package llamacpp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/platform/retry"
	"github.com/belay/belay/model"
)

// maxWaiting is how many sessions may queue for one server's slots.
const maxWaiting = 64

var waiting = model.Progress{Stage: "waiting for a slot"}

// board shares out a server's slots among processes. It is a folder with a file
// for each slot and a ticket for each session that waits. A file is held by a
// flock, which the kernel frees when its process dies.
type board struct {
	dir   string
	slots int
}

// take waits for a slot, in order of arrival, and returns its locked file.
func (b board) take(ctx context.Context, session string, show func(model.Progress)) (slot *os.File, number int, err error) {
	if err := os.MkdirAll(b.queue(), 0o700); err != nil {
		return nil, 0, err
	}
	switch b.ahead("", maxWaiting) {
	case 0:
		if slot, number, err = b.try(session); slot != nil || err != nil {
			return slot, number, err
		}
	case maxWaiting:
		return nil, 0, &model.Error{Class: model.RateLimit, Message: fmt.Sprintf(
			"llama-server is busy: every slot is taken and %d sessions are waiting; give it more slots with --parallel", maxWaiting)}
	}
	ticket, name, err := b.join()
	if err != nil {
		return nil, 0, err
	}
	defer unlock(ticket)
	defer os.Remove(filepath.Join(b.queue(), name))
	show(waiting)
	for slot == nil && err == nil {
		if !retry.Pause(ctx, pollEvery) {
			return nil, 0, ctx.Err()
		}
		if b.ahead(name, 1) == 0 {
			slot, number, err = b.try(session)
		}
	}
	return slot, number, err
}

// try locks the slot that the session used last, or else the slot that has rested
// longest. It returns no file if all are held.
func (b board) try(session string) (*os.File, int, error) {
	numbers, notes := make([]int, b.slots), make([]note, b.slots)
	for i := range numbers {
		numbers[i], notes[i] = i, b.read(i)
	}
	slices.SortStableFunc(numbers, func(i, j int) int { return notes[i].time.Compare(notes[j].time) })
	for i, number := range slices.Backward(numbers) {
		if notes[number].session == session {
			numbers = slices.Insert(slices.Delete(numbers, i, i+1), 0, number)
			break
		}
	}
	for _, number := range numbers {
		if f, err := lock(b.path(number), os.O_CREATE, unix.LOCK_EX); !errors.Is(err, unix.EWOULDBLOCK) {
			return f, number, err
		}
	}
	return nil, 0, nil
}

func (b board) path(number int) string { return filepath.Join(b.dir, strconv.Itoa(number)) }
func (b board) queue() string          { return filepath.Join(b.dir, "queue") }

// join puts a ticket in the queue. The ticket is locked first, or it would pass for a dead process's.
func (b board) join() (ticket *os.File, name string, err error) {
	if ticket, err = os.CreateTemp(b.dir, "ticket"); err != nil {
		return nil, "", err
	}
	name = fmt.Sprintf("%020d-%s", time.Now().UnixNano(), filepath.Base(ticket.Name()))
	if err = unix.Flock(int(ticket.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = os.Rename(ticket.Name(), filepath.Join(b.queue(), name))
	}
	if err != nil {
		_ = os.Remove(ticket.Name())
		unlock(ticket)
	}
	return ticket, name, err
}

// ahead counts the tickets before the named ticket, up to a limit, and removes those of dead processes.
func (b board) ahead(name string, limit int) (n int) {
	tickets, _ := os.ReadDir(b.queue()) // They are sorted by name, and so by arrival.
	for _, t := range tickets {
		if t.Name() == name || n == limit {
			break
		}
		path := filepath.Join(b.queue(), t.Name())
		if f, err := lock(path, 0, unix.LOCK_SH); err == nil {
			_ = os.Remove(path)
			unlock(f)
		} else if errors.Is(err, unix.EWOULDBLOCK) {
			n++
		}
	}
	return n
}

// note is what a slot's file says of its last request. It only guides choices, so
// a note that is lost or torn costs no more than a cache miss.
type note struct {
	session    string
	unfinished bool
	time       time.Time
}

func (b board) read(number int) (n note) {
	var nanos int64
	text, _ := os.ReadFile(b.path(number))
	line, _, _ := strings.Cut(string(text), "\n")
	if _, err := fmt.Sscanf(line, "%q %t %d", &n.session, &n.unfinished, &nanos); err != nil {
		return note{}
	}
	n.time = time.Unix(0, nanos)
	return n
}

// write leaves what follows the first line, so that a reader never finds the file empty.
func (n note) write(slot *os.File) {
	_, _ = slot.WriteAt(fmt.Appendf(nil, "%q %t %d\n", n.session, n.unfinished, time.Now().UnixNano()), 0)
}

func lock(path string, create, how int) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|create, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how|unix.LOCK_NB); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// unlock does not rely on Close: a child between fork and exec shares the lock.
func unlock(f *os.File) {
	_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
	f.Close()
}
