package checkpoint

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/workspace/git"
	"github.com/belay/belay/internal/workspace/saved"
)

// Disk reads single paths of a workspace. It is not safe for concurrent use.
type Disk struct {
	Dir    string
	packed map[string]packedRefs // The key is a git folder.
}

type packedRefs struct {
	as   Status
	refs map[string]string
}

// Status is a [Version] that has not been read, with what else tells whether a file has been touched.
type Status struct {
	Version
	Links   uint64
	Changed int64 // This is the file's ctime, in nanoseconds.
}

// HasStamp reports whether this is a file with a stamp's size and time. The inode does not count, since a folder may have been copied.
func (s Status) HasStamp(stamp Stamp) bool {
	return s.Kind == File && s.Stamp.Size == stamp.Size && s.Stamp.Modified == stamp.Modified
}

// Real gives the real path of a path in the workspace.
func (d *Disk) Real(path string) string { return d.Dir + "/" + path }

// Stat gives the status of a path, and does not follow a link there. Sockets, pipes and devices count as absent.
func (d *Disk) Stat(path string) (Status, error) { return Stat(d.Real(path)) }

// Stat is [Disk.Stat] for a real path.
func Stat(real string) (Status, error) {
	var st unix.Stat_t
	switch err := unix.Lstat(real, &st); {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return Status{}, nil
	case errors.Is(err, unix.EACCES):
		return Status{Version: Version{Entry: Entry{Kind: Unreadable}}}, nil
	case err != nil:
		return Status{}, &fs.PathError{Op: "stat", Path: real, Err: err}
	}
	s := Status{Links: uint64(st.Nlink), Changed: st.Ctim.Nano()} //nolint:unconvert // it is narrower on some systems
	s.Stamp.Inode = st.Ino
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		s.Entry = Entry{Kind: File, Mode: modeOf(&st), Size: st.Size}
		s.Stamp.Size, s.Stamp.Modified = st.Size, st.Mtim.Nano()
	case unix.S_IFDIR:
		s.Entry = Entry{Kind: Folder, Mode: modeOf(&st)}
	case unix.S_IFLNK:
		target, err := os.Readlink(real)
		if err != nil {
			return Stat(real) // The link has just been replaced.
		}
		s.Entry = Entry{Kind: Link, Text: target}
	default:
		return Status{}, nil
	}
	return s, nil
}

// Names lists a folder. A folder that has gone is empty.
func (d *Disk) Names(path string) ([]string, error) {
	fd, err := unix.Open(d.Real(path), folderFlags, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil, nil
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	f := os.NewFile(uintptr(fd), path)
	defer f.Close()
	return f.Readdirnames(-1)
}

// Walk visits all that is below a folder, each folder before what it holds, unless visit returns [fs.SkipDir] for it.
func (d *Disk) Walk(dir string, visit func(path string, s Status) error) error {
	names, err := d.Names(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		path := join(dir, name)
		s, err := d.Stat(path)
		if err == nil && s.Kind != Absent {
			err = visit(path, s)
		}
		if err == nil && s.Kind == Folder {
			err = d.Walk(path, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// maxGitFile is above the index and the refs of the largest repositories.
const maxGitFile = 1 << 30

// ReadFile reads one of git's files by its real path, and gives nil if there is none.
func ReadFile(real string) ([]byte, error) {
	f, err := saved.Open(real)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxGitFile))
}

// Ref gives a ref's value as a file of its own would hold it, or nil if there is no such ref.
func (d *Disk) Ref(at GitPath) ([]byte, error) {
	if loose, err := ReadFile(d.Real(at.Dir + "/" + at.Name)); loose != nil || err != nil {
		return loose, err
	}
	refs, err := d.Packed(at.Dir)
	return RefFile(refs[at.Name]), err
}

// RefFile gives the content of a ref that has a value, and nil for none.
func RefFile(value string) []byte {
	if value == "" {
		return nil
	}
	return []byte(value + "\n")
}

// RefValue is the reverse of [RefFile].
func RefValue(file []byte) string { return strings.TrimSpace(string(file)) }

// RefEntry gives the entry of a ref with this content. Its mode does not count.
func RefEntry(file []byte) Entry {
	if file == nil {
		return Entry{}
	}
	return fileOf(file, 0o644)
}

// Packed gives the packed refs of a git folder, which the caller must not change.
func (d *Disk) Packed(gitDir string) (map[string]string, error) {
	path := gitDir + "/packed-refs"
	s, err := d.Stat(path)
	if known := d.packed[gitDir]; err != nil || known.as == s {
		return known.refs, err
	}
	data, err := ReadFile(d.Real(path))
	if err != nil {
		return nil, err
	}
	if d.packed == nil {
		d.packed = map[string]packedRefs{}
	}
	d.packed[gitDir] = packedRefs{s, git.PackedRefs(data)}
	return d.packed[gitDir].refs, nil
}

// SharedIndex gives the way to read the other half of a split index.
func (d *Disk) SharedIndex(gitDir string) func(name string) []byte {
	return func(name string) []byte {
		data, _ := ReadFile(d.Real(gitDir + "/" + name)) // After a failure, the index is reported as damaged.
		return data
	}
}

// Read gives what is at a path, with a file's hash.
func (d *Disk) Read(path string) (Version, error) {
	s, err := d.Stat(path)
	if at := RoleOf(path); err == nil && at.Role == GitRef && (s.Kind == File || s.Kind == Absent) {
		value, err := d.Ref(at)
		return Version{Entry: RefEntry(value)}, err
	}
	if err != nil || s.Kind != File {
		return s.Version, err
	}
	s.Hash, s.Size, err = hashPath(d.Real(path))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Version{}, nil
	case errors.Is(err, fs.ErrPermission):
		return Version{Entry: Entry{Kind: Unreadable}}, nil
	}
	return s.Version, err
}
