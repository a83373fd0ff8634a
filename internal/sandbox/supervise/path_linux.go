package supervise

import (
	"errors"
	"path"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// errMustFail marks a call that the kernel is sure to refuse.
var errMustFail = errors.New("the call must fail")

// futile is the error for a call that the kernel would refuse now, and might not a moment later.
type futile struct {
	errno unix.Errno
	real  string // real is the path that is missing or taken.
}

func (f futile) Error() string { return f.real + ": " + f.errno.Error() }

// maxLinks is the kernel's limit for one path.
const maxLinks = 40

// place is a file or a name in the caller's view of the file system.
type place struct {
	// real is its real path. It is empty for what has no name, such as a pipe or a deleted file.
	real string

	// via is a path by which this process reaches it. It starts at one of the caller's links
	// in /proc, so that it passes through the caller's mounts and not this process's.
	via string

	// kind is its S_IFMT bits, or 0 if it is missing or was not examined.
	kind uint32
}

func (p place) child(name string) place {
	child := place{via: p.via + "/" + name}
	if p.real != "" {
		child.real = path.Join(p.real, name)
	}
	return child
}

// ending says how a call treats the last part of its path.
type ending int

const (
	asName   ending = iota // The call adds or removes the name in its folder.
	asLink                 // The call acts on the file, which may be a link.
	asTarget               // The call follows a link.
)

// walk resolves one path as the kernel will for the caller.
type walk struct {
	call  *Call
	root  place // root is empty until it is needed.
	links int
}

// resolve starts from a descriptor of the caller's, or AT_FDCWD. Only the last part may be missing.
func (w *walk) resolve(dirfd int, name string, end ending) (place, error) {
	if name == "" {
		return place{}, errMustFail
	}
	var from place
	if name[0] != '/' {
		var err error
		if from, err = w.descriptor(dirfd); err != nil {
			return place{}, err
		}
	}
	return w.from(from, name, end)
}

func (w *walk) from(dir place, name string, end ending) (place, error) {
	var err error
	if name[0] == '/' {
		if dir, err = w.top(); err != nil {
			return place{}, err
		}
	}
	trimmed := strings.TrimRight(name, "/")
	folders, last := path.Split(trimmed)
	endsInSlash := trimmed != name
	endsInDots := last == "" || last == "." || last == ".."
	switch {
	case end == asName && endsInDots:
		return place{}, errMustFail
	case end != asName && (endsInSlash || endsInDots):
		return w.descend(dir, trimmed)
	}
	if dir, err = w.descend(dir, folders); err != nil {
		return place{}, err
	}
	if end == asName && !endsInSlash {
		return dir.child(last), nil
	}
	found, err := w.step(dir, last, end == asTarget)
	if isFile := found.kind != 0 && found.kind != unix.S_IFDIR; endsInSlash && isFile {
		return place{}, errMustFail
	}
	return found, err
}

// descend follows a path, all of whose parts must be folders or links to folders.
func (w *walk) descend(dir place, folders string) (place, error) {
	folders = strings.Trim(folders, "/")
	if isLong := strings.Contains(folders, "/"); isLong && !strings.Contains(folders, "..") {
		switch err := w.call.plain.check(dir, folders); {
		case err == nil:
			dir, folders = dir.child(folders), ""
		case errors.Is(err, unix.ENOENT):
			return place{}, futile{unix.ENOENT, dir.child(folders).real}
		}
	}
	for name := range strings.SplitSeq(folders, "/") {
		if name == "" || name == "." {
			continue
		}
		var err error
		if dir, err = w.step(dir, name, true); err != nil {
			return place{}, err
		}
		if dir.kind == 0 {
			return place{}, futile{unix.ENOENT, dir.real}
		}
		if dir.kind != unix.S_IFDIR {
			return place{}, errMustFail
		}
	}
	dir.kind = unix.S_IFDIR
	return dir, nil
}

// step looks up one name in a folder.
func (w *walk) step(dir place, name string, follow bool) (place, error) {
	if name == ".." {
		root, err := w.top()
		if err != nil {
			return place{}, err
		}
		if dir.real == root.real {
			name = "."
		}
	}
	found := dir.child(name)
	var st unix.Stat_t
	switch err := unix.Lstat(found.via, &st); {
	case errors.Is(err, unix.ENOENT):
		return found, nil
	case errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES), len(name) > unix.NAME_MAX:
		return place{}, errMustFail
	case err != nil:
		return place{}, err
	}
	found.kind = st.Mode & unix.S_IFMT
	if follow && found.kind == unix.S_IFLNK {
		return w.follow(dir, name)
	}
	return found, nil
}

func (w *walk) follow(dir place, name string) (place, error) {
	w.links++
	if w.links > maxLinks {
		return place{}, errMustFail
	}
	var fs unix.Statfs_t
	inProc := unix.Statfs(dir.via, &fs) == nil && fs.Type == unix.PROC_SUPER_MAGIC
	if inProc && (name == "self" || name == "thread-self") {
		return w.self(name), nil
	}
	link := dir.child(name).via
	target, err := w.readlink(link)
	if err != nil {
		return place{}, err
	}
	// Such a link leads straight to an open file, whatever its text says.
	if isMagic := inProc && (target[0] == '/' || strings.Contains(target, ":")); isMagic {
		return w.opened(link, target).withKind()
	}
	return w.from(dir, target, asTarget)
}

// self stands in for the links of /proc that would otherwise lead to this process.
func (w *walk) self(name string) place {
	thread := strconv.Itoa(w.call.Thread)
	folder := "/proc/" + thread
	if name == "thread-self" {
		folder += "/task/" + thread
	}
	return place{real: folder, via: folder, kind: unix.S_IFDIR}
}

// withKind fills in the kind of an open file.
func (p place) withKind() (place, error) {
	var st unix.Stat_t
	err := unix.Stat(p.via, &st)
	p.kind = st.Mode & unix.S_IFMT
	return p, err
}

// top gives the caller's root, which chroot may have moved.
func (w *walk) top() (root place, err error) {
	if w.root.via == "" {
		w.root, err = w.procLink("root")
	}
	return w.root, err
}

func (w *walk) descriptor(fd int) (place, error) {
	if fd == unix.AT_FDCWD {
		return w.procLink("cwd")
	}
	return w.procLink("fd/" + strconv.Itoa(fd))
}

func (w *walk) procLink(entry string) (place, error) {
	link := w.call.proc(entry)
	target, err := w.readlink(link)
	if err != nil {
		return place{}, err
	}
	return w.opened(link, target), nil
}

// opened gives the place of an open file, from its link in /proc and that link's text.
func (w *walk) opened(link, target string) place {
	isPath := target[0] == '/'
	// The kernel adds this suffix once the name is gone, but a name may also end that way.
	isDeleted := strings.HasSuffix(target, " (deleted)") && !sameFile(link, w.call.proc("root")+target)
	if !isPath || isDeleted {
		return place{via: link}
	}
	return place{real: target, via: link}
}

func sameFile(a, b string) bool {
	var first, second unix.Stat_t
	if unix.Stat(a, &first) != nil || unix.Stat(b, &second) != nil {
		return false
	}
	return first.Dev == second.Dev && first.Ino == second.Ino
}

// readlink never gives an empty target.
func (w *walk) readlink(link string) (string, error) {
	n, err := unix.Readlink(link, w.call.buffer[:])
	switch {
	case errors.Is(err, unix.ENOENT), err == nil && n == 0:
		return "", errMustFail
	case err != nil:
		return "", err
	}
	return string(w.call.buffer[:n]), nil
}

// folder gives a path to the folder that holds a place which was resolved [asName].
func (p place) folder() string { return p.via[:strings.LastIndexByte(p.via, '/')] }

func (p place) exists() bool {
	var st unix.Stat_t
	return unix.Lstat(p.via, &st) == nil
}

func (p place) missing() bool {
	var st unix.Stat_t
	return errors.Is(unix.Lstat(p.via, &st), unix.ENOENT)
}

// onOtherMounts reports whether two paths are known to lie on different mounts.
func onOtherMounts(a, b string) bool {
	mount := func(via string) (id uint64, known bool) {
		var st unix.Statx_t
		err := unix.Statx(unix.AT_FDCWD, via, unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &st)
		return st.Mnt_id, err == nil && st.Mask&unix.STATX_MNT_ID != 0
	}
	first, firstKnown := mount(a)
	second, secondKnown := mount(b)
	return firstKnown && secondKnown && first != second
}

// plainPath remembers the last path that led to a folder through no link, since a program
// that unpacks files makes several in each. Only a removal or a rename can put a link there.
type plainPath struct {
	from    place
	folders string
	checked time.Time
}

// plainFor bounds how long a change by someone who is not watched can go unnoticed.
const plainFor = 2 * time.Millisecond

func (p *plainPath) forget() { *p = plainPath{} }

func (p *plainPath) check(dir place, folders string) error {
	if p.from == dir && p.folders == folders && time.Since(p.checked) < plainFor {
		return nil
	}
	err := checkPlain(dir, folders)
	if err == nil {
		*p = plainPath{dir, folders, time.Now()}
	}
	return err
}

// checkPlain succeeds if a path leads to a folder through no link. It saves a system call for each part.
func checkPlain(dir place, folders string) error {
	const flags = unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC
	start, err := unix.Open(dir.via, flags, 0)
	if err != nil {
		return err
	}
	defer unix.Close(start)
	fd, err := unix.Openat2(start, folders, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
