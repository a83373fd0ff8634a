package supervise

import (
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// opening is a call of the open family.
type opening struct {
	flags  int
	inRoot bool // inRoot says that the descriptor is the root for this path.
}

func openingOf(c *Call) (opening, error) {
	switch c.sys {
	case sysOpen:
		return opening{flags: c.int(1)}, nil
	case sysCreat:
		return opening{flags: unix.O_WRONLY | unix.O_CREAT | unix.O_TRUNC}, nil
	case sysOpenat:
		return opening{flags: c.int(2)}, nil
	}
	how, err := c.words(2)
	flags, resolve := how[0], how[2]
	return opening{flags: int(flags), inRoot: resolve&unix.RESOLVE_IN_ROOT != 0}, err
}

func (o opening) has(flags int) bool { return o.flags&flags == flags }

// op is 0 for an open that reaches no content. That includes O_TMPFILE, whose file shows when it is linked.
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
	return sandbox.Read
}

func (o opening) locate(c *Call) (place, error) {
	w := walk{call: c}
	if o.inRoot {
		var err error
		if w.root, err = w.descriptor(c.dirfd(c.file)); err != nil {
			return place{}, err
		}
	}
	switch {
	case o.has(unix.O_CREAT | unix.O_EXCL):
		return w.locate(c.file.as(asName))
	case o.has(unix.O_NOFOLLOW):
		return w.locate(c.file.as(asLink))
	}
	return w.locate(c.file.as(asTarget))
}

func decodeOpen(c *Call) (attempt, error) {
	o, err := openingOf(c)
	if err != nil || o.op() == 0 {
		return attempt{}, err
	}
	file, err := o.locate(c)
	if err != nil || file.real == "" {
		return attempt{}, err
	}
	op := o.op()
	switch holdsBytes := file.kind == 0 || file.kind == unix.S_IFREG; {
	case op == sandbox.Create && file.kind != 0: // O_CREAT alone opens a file that is there for reading.
		op = sandbox.Read
	case holdsBytes, op == sandbox.Read:
	case file.kind == unix.S_IFDIR, file.kind == unix.S_IFLNK:
		return attempt{}, errMustFail
	default:
		op = sandbox.OpenSpecial
	}
	return attempt{Write: sandbox.Write{Op: op, Path: file.real}, file: file, exclusive: o.has(unix.O_CREAT | unix.O_EXCL)}, nil
}

// openInstead never creates or empties a file.
func openInstead(c *Call, path string) unix.Errno {
	o, err := openingOf(c)
	if err != nil {
		return unix.EFAULT
	}
	const kept = unix.O_ACCMODE | unix.O_NONBLOCK | unix.O_APPEND | unix.O_DIRECTORY
	fd, err := unix.Open(path, o.flags&kept|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return errnoOf(err)
	}
	defer unix.Close(fd)
	return c.hand(fd, o.has(unix.O_CLOEXEC))
}

// ownsInterruption reports whether a call could have been interrupted with no filter there:
// because the filter does not trap it, or because it may wait, as an open of a named pipe does.
func ownsInterruption(c *Call, trapsSockets bool) bool {
	switch c.sys {
	case sysOther:
		return true
	case sysFcntl:
		return c.int(1) != unix.F_SETOWN
	case sysSendto:
		return c.int(5) == 0
	case sysConnect:
		return !trapsSockets
	case sysOpen, sysOpenat, sysOpenat2, sysCreat:
		o, err := openingOf(c)
		if err != nil {
			return false
		}
		file, _ := o.locate(c)
		return file.kind == unix.S_IFIFO && !o.has(unix.O_NONBLOCK)
	}
	return false
}
