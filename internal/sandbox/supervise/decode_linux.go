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
