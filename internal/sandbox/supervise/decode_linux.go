package supervise

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/sandbox"
)

// operand is a file as a call's arguments name it.
type operand struct {
	dirArg   int // dirArg is none if the path starts at the working folder.
	pathArg  int // pathArg is none if the descriptor is the file.
	flagsArg int // flagsArg is none if the call takes no flags.
	end      ending
	orDirfd  bool // orDirfd says that an empty path means the descriptor itself.
}

// name is the operand of a call that takes only a path.
func name(pathArg int) operand { return operand{dirArg: none, pathArg: pathArg, flagsArg: none} }

// nameAt is the operand of a call that takes a descriptor and then a path.
func nameAt(dirArg int) operand { return operand{dirArg: dirArg, pathArg: dirArg + 1, flagsArg: none} }

// openFile is the operand of a call that takes a descriptor first, and no path.
func openFile() operand { return operand{dirArg: 0, pathArg: none, flagsArg: none} }

func (o operand) flagsIn(arg int) operand {
	o.flagsArg = arg
	return o
}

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
	o.orDirfd = o.orDirfd || flags&unix.AT_EMPTY_PATH != 0
	return o
}

func (c *Call) dirfd(o operand) int { return c.intOr(o.dirArg, unix.AT_FDCWD) }

func (c *Call) locate(o operand) (place, error) { return (&walk{call: c}).locate(o) }

func (w *walk) locate(o operand) (place, error) {
	if o.pathArg == none || o.orDirfd && w.call.args[o.pathArg] == 0 {
		return w.descriptor(w.call.dirfd(o))
	}
	path, err := w.call.text(o.pathArg)
	switch {
	case err != nil:
		return place{}, err
	case path == "" && o.orDirfd:
		return w.descriptor(w.call.dirfd(o))
	}
	// This is how glibc changes a mode without following a link, and so how tar does for each folder.
	if number, ok := strings.CutPrefix(path, "/proc/self/fd/"); ok && o.end == asTarget && isNumber(number) {
		file, err := w.procLink("fd/" + number)
		if err != nil {
			return place{}, err
		}
		return file.withKind()
	}
	return w.resolve(w.call.dirfd(o), path, o.end)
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
	case sysTruncate, sysMkdir, sysChange, sysRetouch:
		return decodeSimple(c, c.op)
	case sysRename:
		return decodeRename(c)
	case sysLink:
		return decodeLink(c)
	case sysAttribute:
		return decodeAttribute(c)
	}
	return attempt{}, nil
}

func decodeSimple(c *Call, op sandbox.Op) (attempt, error) {
	o := c.file
	if o.flagsArg != none {
		o = o.with(c.int(o.flagsArg))
	}
	file, err := c.locate(o)
	if err != nil || file.real == "" {
		return attempt{}, err
	}
	return attempt{Write: sandbox.Write{Op: op, Path: file.real}, file: file, exclusive: op == sandbox.Create}, nil
}

func decodeAttribute(c *Call) (attempt, error) {
	attribute, err := c.text(max(c.file.dirArg, c.file.pathArg, c.file.flagsArg) + 1) // The name follows the file.
	accessLists := []string{"system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl"}
	switch {
	case err != nil:
		return attempt{}, err
	case slices.Contains(accessLists, attribute):
		return decodeSimple(c, sandbox.Chmod)
	}
	return decodeSimple(c, sandbox.Retouch)
}

// locateBoth finds a call's old name, and the new name that follows in the same form.
func (c *Call) locateBoth(oldName operand) (from, to place, err error) {
	newName := name(1)
	if oldName.dirArg != none {
		newName = nameAt(2)
	}
	if from, err = c.locate(oldName); err == nil {
		to, err = c.locate(newName)
	}
	return from, to, err
}

func decodeRename(c *Call) (attempt, error) {
	flags := c.intOr(c.file.flagsArg, 0)
	from, to, err := c.locateBoth(c.file)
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

func decodeLink(c *Call) (attempt, error) {
	flags := c.intOr(c.file.flagsArg, 0)
	if flags&unix.AT_SYMLINK_FOLLOW == 0 {
		flags |= unix.AT_SYMLINK_NOFOLLOW
	}
	from, to, err := c.locateBoth(c.file.with(flags))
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
