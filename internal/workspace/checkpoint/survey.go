package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/workspace/walk"
)

// survey is the first part of a scan. It reads no file, and marks as stale the files whose
// stamps have changed and the folders above them.
type survey struct {
	*Workspace
	ctx   context.Context
	stop  context.CancelCauseFunc
	began time.Time
	spare chan struct{} // spare holds a token for each extra goroutine that is running.

	entries, bytes atomic.Int64
}

// place is a folder that is being surveyed.
type place struct {
	fd    int
	path  string
	only  string // If it is set, only this path below the folder is surveyed.
	rules func() rules
}

func (w *Workspace) survey(ctx context.Context, only string, now time.Time) (node, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer time.AfterFunc(maxSurvey, func() { stop(fmt.Errorf("%w: listing its files takes over %v", ErrUncovered, maxSurvey)) }).Stop()
	s := &survey{Workspace: w, ctx: ctx, stop: stop, began: now, spare: make(chan struct{}, 2*workers())}
	var st unix.Stat_t
	fd, err := unix.Open(w.Files.Dir(), folderFlags, 0)
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fstat(fd, &st)
	}
	root := node{item: item{Entry: top(w.root.Hash)}, stamp: stampOf(&st, now)}
	if err == nil {
		top := func() rules { return topRules(walk.Tree{Files: w.Files, Root: w.Files.Dir(), Excludes: w.Excludes()}) }
		err = s.folder(place{fd, "", only, sync.OnceValue(top)}, &root, &w.root)
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return root, fmt.Errorf("%w: %w", ErrUncovered, err)
	} else if err != nil {
		return root, err
	}
	return root, context.Cause(ctx)
}

// maxSurvey bounds the time on a slow disk or mount, where the limits on size would take too long to reach.
const maxSurvey = 20 * time.Second

const folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC

// folder fills in a node's children.
func (s *survey) folder(at place, n, old *node) error {
	names, err := s.names(at, n, old)
	if err != nil {
		return err
	}
	if s.entries.Add(int64(len(names))) > s.Limits.Entries {
		s.stop(fmt.Errorf("%w: it has over %d files and folders", ErrUncovered, s.Limits.Entries))
	}
	first, rest, _ := strings.Cut(at.only, "/")
	n.children = make([]node, len(names))
	var wg sync.WaitGroup
	var bytes int64
	for i, name := range names {
		c, was := &n.children[i], old.child(name)
		if at.only != "" && name != first || s.ctx.Err() != nil {
			*c = *was
			continue
		}
		s.entry(at, name, c, was)
		switch c.Kind {
		case File:
			bytes += c.Size
		case Folder:
			s.spawn(&wg, func() { s.descend(at, rest, n.ignored, c, was) })
		}
	}
	if s.bytes.Add(bytes) > s.Limits.Bytes {
		s.stop(fmt.Errorf("%w: its files take over %d MiB", ErrUncovered, s.Limits.Bytes>>20))
	}
	wg.Wait()
	same := func(a, b node) bool { return a.item == b.item && !a.stale }
	n.stale = old.Kind != Folder || !slices.EqualFunc(n.children, old.children, same)
	return nil
}

func (s *survey) spawn(wg *sync.WaitGroup, work func()) {
	select {
	case s.spare <- struct{}{}:
		wg.Go(func() {
			work()
			<-s.spare
		})
	default:
		work()
	}
}

// names lists a folder, without reading it if it has not changed.
func (s *survey) names(at place, n, old *node) (names []string, err error) {
	if at.only != "" || old.Kind == Folder && n.stamp.matches(old.stamp) {
		names = make([]string, len(old.children))
		for i := range old.children {
			names[i] = old.children[i].name
		}
	} else {
		fd, err := unix.Openat(at.fd, ".", folderFlags, 0)
		if err != nil {
			return nil, err
		}
		f := os.NewFile(uintptr(fd), at.path)
		defer f.Close()
		if names, err = f.Readdirnames(int(s.Limits.Entries) + 1); err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	if first, _, _ := strings.Cut(at.only, "/"); first != "" {
		names, n.stamp = append(names, first), stamp{} // Other names may have come and gone.
	} else if at.path == "" && s.gitDir != "" {
		names = append(names, s.gitDir)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// entry fills in a node from its status. Sockets, pipes and devices count as absent.
func (s *survey) entry(at place, name string, n, old *node) {
	n.name = name
	var st unix.Stat_t
	err := unix.Fstatat(at.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch kind := st.Mode & unix.S_IFMT; {
	case errors.Is(err, fs.ErrNotExist) || name == draftName:
	case err != nil:
		n.Kind = Unreadable
	case len(s.private) > 0 && s.private[join(at.path, name)]:
		n.Kind = Private
	case kind == unix.S_IFREG && st.Size > MaxFile && RoleOf(join(at.path, name)).Role == NotGit:
		n.Entry = Entry{Kind: Large, Mode: modeOf(&st), Size: st.Size, Text: strconv.FormatInt(st.Mtim.Nano(), 10)}
	case kind == unix.S_IFREG:
		n.Entry, n.stamp = Entry{Kind: File, Mode: modeOf(&st), Size: st.Size}, stampOf(&st, s.began)
		if old.Kind == File {
			n.Hash = old.Hash
		}
		n.stale = n.Entry != old.Entry || !n.stamp.matches(old.stamp)
	case kind == unix.S_IFDIR:
		n.Entry, n.stamp = Entry{Kind: Folder, Mode: modeOf(&st)}, stampOf(&st, s.began)
		n.Text = strconv.FormatInt(st.Mtim.Nano(), 10)
	case kind == unix.S_IFLNK:
		target := make([]byte, max(st.Size+1, 4096))
		if size, err := unix.Readlinkat(at.fd, name, target); err == nil {
			n.Entry = Entry{Kind: Link, Text: string(target[:size])}
		}
	}
}

// descend surveys a folder, unless it is to be left out.
func (s *survey) descend(above place, only string, withinIgnored bool, n, old *node) {
	at := place{path: join(above.path, n.name), only: only}
	at.rules = sync.OnceValue(func() rules { return above.rules().enter(at.path) })
	omitted := node{item: item{n.name, Entry{Kind: Ignored, Text: n.Text}}}
	n.Text = ""

	// A verdict stands while this process runs, so that a changed .gitignore cannot hide what a call did.
	role := RoleOf(at.path)
	switch known := s.fresh && (old.Kind == Folder || old.Kind == Ignored); {
	case role.Role != NotGit:
	case known:
		n.ignored = old.ignored || old.Kind == Ignored
	default:
		n.ignored = withinIgnored || above.rules().untrackedAndIgnored(at.path)
	}
	if n.ignored && (IsGenerated(n.name) || s.fresh && old.Kind == Ignored) {
		*n = omitted
		return
	}
	var err error
	if at.fd, err = unix.Openat(above.fd, n.name, folderFlags, 0); err == nil {
		defer unix.Close(at.fd)
		room := Limits{MaxIgnoredEntries, MaxIgnoredBytes}
		if s.fresh && old.Kind == Folder { // The call that makes a folder grow must not hide its other changes there.
			room = Limits{10 * room.Entries, 4 * room.Bytes}
		}
		if n.ignored && !withinIgnored && only == "" && !fitsIn(at.fd, &room) {
			*n = omitted
			return
		}
		if kind, tooLong := s.longHistory(at, role, old); tooLong {
			*n = node{item: item{n.name, Entry{Kind: kind}}}
			return
		}
		if old.Kind == Folder {
			n.Hash = old.Hash
		}
		err = s.folder(at, n, old)
	}
	if errors.Is(err, fs.ErrNotExist) {
		*n = node{item: item{name: n.name}}
	} else if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		s.stop(err) // The error says nothing about the folder.
	} else if err != nil {
		*n = node{item: item{n.name, Entry{Kind: Unreadable}}}
	}
}

// longHistory reports whether a folder of git's is to be left out for the size of its objects. A scan for an undo
// can do without just the objects. A scan for a copy on another machine cannot, and so takes far more, or none of the repository.
func (s *survey) longHistory(at place, role GitPath, old *node) (_ Kind, tooLong bool) {
	kind, room := Ignored, Limits{s.Limits.Entries / 4, MaxHistory}
	judged := role.Name == "objects" || role.Name == "lfs"
	if s.Shared {
		kind, room.Bytes = Git, s.Limits.Bytes/2
		judged = role.Role != NotGit && path.Base(at.path) == ".git"
	}
	if !judged || s.fresh && old.Kind != Absent { // A verdict stands while this process runs.
		return kind, judged && old.Kind == kind
	}
	return kind, !fitsIn(at.fd, &room)
}

// stamp stands for a file's content, or the names in a folder, while it stays the same.
type stamp struct {
	inode             uint64
	modified, changed int64
}

// stampOf gives no stamp for what changed a moment ago: it could change again
// within the same tick of the file system's clock, and keep its times.
func stampOf(st *unix.Stat_t, now time.Time) stamp {
	tick := 50 * time.Millisecond
	if st.Ctim.Nsec == 0 {
		tick = 2100 * time.Millisecond // FAT keeps times to two seconds.
	}
	if st.Ctim.Nano() > now.Add(-tick).UnixNano() {
		return stamp{}
	}
	return stamp{st.Ino, st.Mtim.Nano(), st.Ctim.Nano()}
}

func (s stamp) matches(old stamp) bool { return s == old && s != stamp{} }

func modeOf(st *unix.Stat_t) fs.FileMode {
	mode := fs.FileMode(st.Mode) & fs.ModePerm
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if st.Mode&(0o1000<<i) != 0 {
			mode |= bit
		}
	}
	return mode
}

// An ignored folder that is larger than this is left out, whatever its name.
const (
	MaxIgnoredEntries = 1000
	MaxIgnoredBytes   = 64 << 20
)

// IsGenerated reports whether a name is among the [Generated].
func IsGenerated(name string) bool { return slices.Contains(Generated(), name) }

// Generated lists the names that tools give to folders that they can make again.
func Generated() []string {
	return []string{
		"node_modules", "bower_components", "vendor", "Pods", "deps", ".venv", "venv", ".tox", ".nox", ".gradle", ".terraform",
		"build", "_build", ".build", "dist", "out", "target", "obj", "coverage", ".next", ".nuxt", ".svelte-kit", ".turbo", "zig-out",
		"__pycache__", ".cache", ".parcel-cache", ".zig-cache", ".mypy_cache", ".pytest_cache", ".ruff_cache",
	}
}

// fitsIn reports whether all that a folder holds fits in what is left of some limits, and takes its size from them.
func fitsIn(dir int, left *Limits) bool {
	fd, err := unix.Openat(dir, ".", folderFlags, 0)
	if err != nil {
		return true
	}
	f := os.NewFile(uintptr(fd), "")
	defer f.Close()
	names, _ := f.Readdirnames(int(left.Entries) + 1)
	left.Entries -= int64(len(names))
	for _, name := range names {
		var st unix.Stat_t
		if left.Entries < 0 || left.Bytes < 0 {
			break
		} else if name == ".git" || IsGenerated(name) || unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			continue
		}
		if st.Mode&unix.S_IFMT != unix.S_IFDIR {
			left.Bytes -= st.Size
		} else if sub, err := unix.Openat(fd, name, folderFlags, 0); err == nil {
			fitsIn(sub, left)
			_ = unix.Close(sub)
		}
	}
	return left.Entries >= 0 && left.Bytes >= 0
}
