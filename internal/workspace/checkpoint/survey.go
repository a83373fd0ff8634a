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

// survey is the stat pass. It reads no file, and marks as stale those whose
// stamps have changed and the folders above them.
type survey struct {
	*Workspace
	ctx   context.Context
	stop  context.CancelCauseFunc
	began time.Time
	spare chan struct{} // a token for each goroutine that may be started

	entries, bytes atomic.Int64
}

// place is a folder that is being surveyed.
type place struct {
	fd    int
	path  string
	only  string // below it; "" for everything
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

// maxSurvey is for a slow disk or mount, where the limits on size would take too long to reach.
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
		if s.entry(at, name, c, was); c.Kind == File {
			bytes += c.Size
		} else if c.Kind == Folder {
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
	if at.only != "" || old.Kind == Folder && n.stamp.vouches(old.stamp) {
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
		names, n.stamp = append(names, first), stamp{} // others may have come and gone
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
		n.stale = n.Entry != old.Entry || !n.stamp.vouches(old.stamp)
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

	// A verdict stands while we run, so that a changed .gitignore cannot hide what a call did.
	role := RoleOf(at.path)
	switch known := s.fresh && (old.Kind == Folder || old.Kind == Ignored); {
	case role.Role != NotGit:
	case known:
		n.ignored = old.ignored || old.Kind == Ignored
	default:
		n.ignored = withinIgnored || above.rules().untrackedAndIgnored(at.path)
	}
	if n.ignored && (generated(n.name) || s.fresh && old.Kind == Ignored) {
		*n = omitted
		return
	}
	var err error
	if at.fd, err = unix.Openat(above.fd, n.name, folderFlags, 0); err == nil {
		defer unix.Close(at.fd)
		room := Limits{MaxIgnoredEntries, MaxIgnoredBytes}
		if s.fresh && old.Kind == Folder { // the call that makes it grow must not hide its other changes there
			room = Limits{10 * room.Entries, 4 * room.Bytes}
		}
		if n.ignored && !withinIgnored && only == "" && !small(at.fd, &room) {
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
		s.stop(err) // it says nothing of the folder
	} else if err != nil {
		*n = node{item: item{n.name, Entry{Kind: Unreadable}}}
	}
}

// longHistory reports whether a folder of git's is to be left out for the size of its objects. A scan for an undo
// can do without those alone. One for a copy on another machine cannot, and so takes far more, or none of the repository.
func (s *survey) longHistory(at place, role GitPath, old *node) (_ Kind, tooLong bool) {
	kind, room := Ignored, Limits{s.Limits.Entries / 4, MaxHistory}
	judged := role.Name == "objects" || role.Name == "lfs"
	if s.Shared {
		kind, room.Bytes = Git, s.Limits.Bytes/2
		judged = role.Role != NotGit && path.Base(at.path) == ".git"
	}
	if !judged || s.fresh && old.Kind != Absent { // a verdict stands while we run
		return kind, judged && old.Kind == kind
	}
	return kind, !small(at.fd, &room)
}
