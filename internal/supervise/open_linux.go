package supervise

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// opening is a call of the open family.
type opening struct {
	file   operand
	flags  int
	inRoot bool // The descriptor is the root for this path.
}

func openingOf(c *Call) (opening, error) {
	switch c.sys {
	case sysOpen:
		return opening{file: name(0), flags: c.int(1)}, nil
	case sysCreat:
		return opening{file: name(0), flags: unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC}, nil
	case sysOpenat:
		return opening{file: c.nameAt(0), flags: c.int(2)}, nil
	}
	how, err := c.words(2)
	flags, resolve := how[0], how[2]
	return opening{file: c.nameAt(0), flags: int(flags), inRoot: resolve&unix.RESOLVE_IN_ROOT != 0}, err
}

func (o opening) has(flags int) bool { return o.flags&flags == flags }

// op is 0 for an open that changes nothing. That includes O_TMPFILE, whose file shows when it is linked.
func (o opening) op() sandbox.Op {
	modifies := o.flags&(unix.O_WRONLY|unix.O_RDWR|unix.O_TRUNC) != 0
	switch {
	case o.has(unix.O_PATH), o.has(unix.O_TMPFILE):
		return 0
	case o.has(unix.O_CREAT | unix.O_EXCL), o.has(unix.O_CREAT) && !modifies:
		return sandbox.Create
	case o.has(unix.O_CREAT):
		return sandbox.ModifyOrCreate
	case modifies:
		return sandbox.Modify
	}
	return 0
}

func (o opening) locate(c *Call) (place, error) {
	w := walk{call: c}
	if o.inRoot {
		var err error
		if w.root, err = w.descriptor(o.file.dirfd); err != nil {
			return place{}, err
		}
	}
	switch {
	case o.has(unix.O_CREAT | unix.O_EXCL):
		return w.locate(o.file.as(asName))
	case o.has(unix.O_NOFOLLOW):
		return w.locate(o.file.as(asLink))
	}
	return w.locate(o.file.as(asTarget))
}

func decodeOpen(c *Call) (attempt, error) {
	o, err := openingOf(c)
	if err != nil || o.op() == 0 {
		return attempt{}, err
	}
	file, err := o.locate(c)
	holdsNoBytes := file.kind != 0 && file.kind != unix.S_IFREG
	if err != nil || file.real == "" || holdsNoBytes {
		return attempt{}, err
	}
	return attempt{Write: sandbox.Write{Op: o.op(), Path: file.real}, file: file, exclusive: o.has(unix.O_CREAT | unix.O_EXCL)}, nil
}

// ownsInterruption reports whether a call could have been interrupted with no filter there:
// because the filter does not trap it, or because it opens a named pipe, and so may wait.
func ownsInterruption(c *Call) bool {
	if isOpen := sysOpen <= c.sys && c.sys <= sysCreat; !isOpen {
		return c.sys == sysOther
	}
	o, err := openingOf(c)
	if err != nil {
		return false
	}
	if isTrapped := c.sys == sysOpenat2 || o.flags&writeFlags != 0; !isTrapped {
		return true
	}
	file, _ := o.locate(c)
	return file.kind == unix.S_IFIFO && !o.has(unix.O_NONBLOCK)
}
