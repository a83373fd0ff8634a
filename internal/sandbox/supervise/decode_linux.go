package supervise

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// operand is a file as a call's arguments name it.
type operand struct {
	dirfd   int
	pathArg int // pathArg is none if the descriptor is the file.
	end     ending
	orDirfd bool // orDirfd says that an empty path means the descriptor itself.
}

// name is the operand of a call that takes only a path.
func name(pathArg int) operand { return operand{dirfd: unix.AT_FDCWD, pathArg: pathArg} }

// nameAt is the operand of a call that takes a descriptor and then a path.
func (c *Call) nameAt(dirArg int) operand { return operand{dirfd: c.int(dirArg), pathArg: dirArg + 1} }

// openFile is the operand of a call that takes a descriptor first, and no path.
func (c *Call) openFile() operand { return operand{dirfd: c.int(0), pathArg: none} }

func (o operand) as(end ending) operand {
	o.end = end
	return o
}

// with applies AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
func (o operand) with(flags int) operand {
	o.end = asTarget
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		o.end = asLink
	}
	o.orDirfd = flags&unix.AT_EMPTY_PATH != 0
	return o
}

func (c *Call) locate(o operand) (place, error) {
	w := walk{call: c}
	return w.locate(o)
}

func (w *walk) locate(o operand) (place, error) {
	if o.pathArg == none || o.orDirfd && w.call.args[o.pathArg] == 0 {
		return w.descriptor(o.dirfd)
	}
	path, err := w.call.text(o.pathArg)
	switch {
	case err != nil:
		return place{}, err
	case path == "" && o.orDirfd:
		return w.descriptor(o.dirfd)
	}
	// This is how glibc changes a mode without following a link, and so how tar does for each folder.
	if number, ok := strings.CutPrefix(path, "/proc/self/fd/"); ok && o.end == asTarget && isNumber(number) {
		file, err := w.procLink("fd/" + number)
		if err != nil {
			return place{}, err
		}
		return file.withKind()
	}
	return w.resolve(o.dirfd, path, o.end)
}

func isNumber(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// attempt is a write, with what tells whether it can succeed.
type attempt struct {
	sandbox.Write
	file      place
	exclusive bool // exclusive says that the write fails if the file is there.
}

// failure gives the error that the attempt would get now because its file is missing or taken, if any.
func (a attempt) failure() unix.Errno {
	needsFile := a.Op != sandbox.Create && a.Op != sandbox.ModifyOrCreate
	switch {
	case a.exclusive && a.file.exists():
		return unix.EEXIST
	case needsFile && a.file.missing():
		return unix.ENOENT
	}
	return 0
}

// decode gives the write that a call attempts, with no Op if it would change nothing that has a name.
func decode(c *Call) (attempt, error) {
	switch c.sys {
	case sysOpen, sysOpenat, sysOpenat2, sysCreat:
		return decodeOpen(c)
	case sysTruncate, sysTruncate64:
		return decodeSimple(c, sandbox.Modify, name(0).as(asTarget))

	case sysUnlink, sysRmdir:
		return decodeSimple(c, sandbox.Remove, name(0))
	case sysUnlinkat:
		return decodeSimple(c, sandbox.Remove, c.nameAt(0))

	case sysMkdir, sysMknod:
		return decodeSimple(c, sandbox.Create, name(0))
	case sysMkdirat, sysMknodat:
		return decodeSimple(c, sandbox.Create, c.nameAt(0))
	case sysSymlink:
		return decodeSimple(c, sandbox.Create, name(1))
	case sysSymlinkat:
		return decodeSimple(c, sandbox.Create, c.nameAt(1))

	case sysRename:
		return decodeRename(c, name(0), name(1), 0)
	case sysRenameat:
		return decodeRename(c, c.nameAt(0), c.nameAt(2), 0)
	case sysRenameat2:
		return decodeRename(c, c.nameAt(0), c.nameAt(2), c.int(4))

	case sysLink:
		return decodeLink(c, name(0), name(1), 0)
	case sysLinkat:
		return decodeLink(c, c.nameAt(0), c.nameAt(2), c.int(4))

	case sysChmod:
		return decodeSimple(c, sandbox.Chmod, name(0).as(asTarget))
	case sysFchmod:
		return decodeSimple(c, sandbox.Chmod, c.openFile())
	case sysFchmodat:
		return decodeSimple(c, sandbox.Chmod, c.nameAt(0).as(asTarget))
	case sysFchmodat2:
		return decodeSimple(c, sandbox.Chmod, c.nameAt(0).with(c.int(3)))

	case sysSetxattr, sysRemovexattr:
		return decodeAttribute(c, name(0).as(asTarget), 1)
	case sysLsetxattr, sysLremovexattr:
		return decodeAttribute(c, name(0).as(asLink), 1)
	case sysFsetxattr, sysFremovexattr:
		return decodeAttribute(c, c.openFile(), 1)
	case sysSetxattrat, sysRemovexattrat:
		return decodeAttribute(c, c.nameAt(0).with(c.int(2)), 3)

	case sysUtime, sysUtimes, sysChown:
		return decodeSimple(c, sandbox.Retouch, name(0).as(asTarget))
	case sysLchown:
		return decodeSimple(c, sandbox.Retouch, name(0).as(asLink))
	case sysFchown:
		return decodeSimple(c, sandbox.Retouch, c.openFile())
	case sysFchownat:
		return decodeSimple(c, sandbox.Retouch, c.nameAt(0).with(c.int(4)))
	case sysFutimesat: // With no path, this call and the next act on the descriptor.
		return decodeSimple(c, sandbox.Retouch, c.nameAt(0).with(unix.AT_EMPTY_PATH))
	case sysUtimensat:
		return decodeSimple(c, sandbox.Retouch, c.nameAt(0).with(c.int(3)|unix.AT_EMPTY_PATH))
	}
	return attempt{}, nil
}

func decodeSimple(c *Call, op sandbox.Op, o operand) (attempt, error) {
	file, err := c.locate(o)
	if err != nil || file.real == "" {
		return attempt{}, err
	}
	return attempt{Write: sandbox.Write{Op: op, Path: file.real}, file: file, exclusive: op == sandbox.Create}, nil
}

func decodeAttribute(c *Call, o operand, attributeArg int) (attempt, error) {
	attribute, err := c.text(attributeArg)
	accessLists := []string{"system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"}
	switch {
	case err != nil:
		return attempt{}, err
	case slices.Contains(accessLists, attribute):
		return decodeSimple(c, sandbox.Chmod, o)
	}
	return decodeSimple(c, sandbox.Retouch, o)
}

func decodeRename(c *Call, oldName, newName operand, flags int) (attempt, error) {
	from, err := c.locate(oldName)
	if err != nil {
		return attempt{}, err
	}
	to, err := c.locate(newName)
	if err != nil {
		return attempt{}, err
	}
	inDeletedFolder := from.real == "" || to.real == ""
	if inDeletedFolder || onOtherMounts(from.folder(), to.folder()) {
		return attempt{}, errMustFail
	}
	if flags == unix.RENAME_NOREPLACE && to.exists() {
		return attempt{}, taken(from, to)
	}
	write := sandbox.Write{Op: sandbox.Rename, Path: from.real, To: to.real}
	if flags&unix.RENAME_EXCHANGE != 0 {
		write.Op = sandbox.Exchange
	}
	return attempt{Write: write, file: from}, nil
}

func decodeLink(c *Call, oldName, newName operand, flags int) (attempt, error) {
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	from, err := c.locate(oldName.with(flags))
	if err != nil {
		return attempt{}, err
	}
	to, err := c.locate(newName)
	if err != nil {
		return attempt{}, err
	}
	source := from.via
	if from.kind == unix.S_IFLNK { // A link's mount is its folder's, and not its target's.
		source = from.folder()
	}
	if to.real == "" || onOtherMounts(source, to.folder()) {
		return attempt{}, errMustFail
	}
	if to.exists() {
		return attempt{}, taken(from, to)
	}
	return attempt{Write: sandbox.Write{Op: sandbox.Link, Path: from.real, To: to.real}, file: from}, nil
}

// taken gives the error for a new name that is in use. The kernel checks the old name first.
func taken(from, to place) futile {
	if from.missing() {
		return futile{unix.ENOENT, to.real}
	}
	return futile{unix.EEXIST, to.real}
}
