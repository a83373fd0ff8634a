package skill

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
)

const (
	fileName   = "SKILL.md"
	maxFile    = 256 << 10
	maxDepth   = 3    // Collections sort their skills into folders.
	maxFolders = 2000 // This bounds the search of one place.
)

// Place is a folder of skills.
type Place struct {
	Dir     string
	Project string // Links must stay under this root. It is "" for the user's own skills.
}

// Entry is the outcome of reading one skill's folder.
type Entry struct {
	Skill
	Path string
	Line int   // This is the line that Err is about, if any.
	Err  error // This says why the skill cannot load.
}

// Problem says where and why an entry cannot load.
func (e Entry) Problem() string {
	if e.Line > 0 {
		return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
	}
	return fmt.Sprintf("%s: %v", e.Path, e.Err)
}

// Find reads the skills in some places, and sorts them by name. Of two skills with the same name, the first stays.
// Closed gives the real paths that tools and commands are kept from, and is called only if there is a skill.
func Find(files sandbox.Files, places []Place, closed func() []string) []Entry {
	f := finder{files: files, closed: closed, seen: map[string]bool{}, names: map[string]bool{}}
	for _, f.place = range places {
		f.room = maxFolders
		f.visit(f.place.Dir, 0)
	}
	slices.SortStableFunc(f.entries, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return f.entries
}

type finder struct {
	files  sandbox.Files
	closed func() []string

	place Place
	room  int // This many more folders of the place may be searched.

	seen    map[string]bool // This has the real paths of folders, since several links may lead to the same folder.
	names   map[string]bool
	entries []Entry
}

func (f *finder) visit(path string, depth int) {
	real, children, err := f.list(path)
	switch {
	case depth == 0 && errors.Is(err, fs.ErrNotExist):
		return
	case errors.Is(err, fs.ErrNotExist):
		err = errors.New("it is a link to nothing")
	}
	if err != nil {
		f.add(Entry{Path: path, Err: err})
		return
	}
	if i := slices.IndexFunc(children, func(c fs.DirEntry) bool { return isSkillFile(c.Name()) }); i >= 0 {
		e := Entry{Path: filepath.Join(path, children[i].Name()), Err: errors.New("a skill needs a folder of its own")}
		if depth > 0 {
			e.Skill, e.Err = f.read(e.Path, real)
			f.add(e)
			return
		}
		f.add(e)
	}
	for _, child := range children {
		if depth == maxDepth || child.Type().IsRegular() || skipped(child.Name()) {
			continue
		}
		f.room--
		if f.room == -1 {
			f.add(Entry{Path: f.place.Dir, Err: fmt.Errorf("only its first %d folders were searched", maxFolders)})
		}
		if f.room >= 0 {
			f.visit(filepath.Join(path, child.Name()), depth+1)
		}
	}
}

// list gives nothing for a file, or for a folder that it has listed before.
func (f *finder) list(path string) (real string, children []fs.DirEntry, err error) {
	if real, err = f.files.Resolve(path); err != nil || f.seen[real] {
		return real, nil, err
	}
	file, err := f.files.Open(real)
	if err != nil {
		return real, nil, err
	}
	defer file.Close()
	if err := f.stays(real); err != nil {
		return real, nil, err
	}
	dir, ok := file.(fs.ReadDirFile)
	if info, err := file.Stat(); err != nil || !ok || !info.IsDir() {
		return real, nil, err
	}
	f.seen[real] = true
	children, err = dir.ReadDir(-1)
	slices.SortFunc(children, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
	return real, children, err
}

// stays refuses a link out of the project, by which a clone could put any of the
// user's files into a request.
func (f *finder) stays(real string) error {
	if f.place.Project != "" && !sandbox.Holds(f.place.Project, real) {
		return errors.New("it is a link to somewhere outside the project")
	}
	return nil
}

func (f *finder) read(path, dir string) (Skill, error) {
	real, err := f.files.Resolve(path)
	if err = cmp.Or(err, f.stays(real)); err != nil {
		return Skill{}, err
	}
	if isSkillFile(filepath.Base(real)) {
		dir = filepath.Dir(real) // Dotfile managers link a folder file by file.
	} else if sandbox.Within(real, f.closed()) || isCredential(real) {
		return Skill{}, errors.New("it is a link to a file that may hold credentials")
	}
	if i := slices.IndexFunc(f.closed(), func(closed string) bool { return sandbox.Holds(dir, closed) }); i >= 0 {
		return Skill{}, fmt.Errorf("its folder holds %s, which is private", f.closed()[i])
	}
	file, err := f.files.Open(real)
	if err != nil {
		return Skill{}, err
	}
	defer file.Close()
	text, cut, err := textfile.Read(file, maxFile)
	if cut {
		err = fmt.Errorf("it is over %d KiB; move the details to other files in its folder", maxFile>>10)
	}
	if err != nil {
		return Skill{}, err
	}
	s, err := parse(text, filepath.Base(filepath.Dir(path)))
	s.Files = folder{f.files, dir}
	if !sandbox.Within(dir, f.closed()) {
		s.Dir = dir
	}
	return s, err
}

func (f *finder) add(e Entry) {
	switch key := strings.ToLower(e.Name); {
	case e.Err != nil:
		at, _ := errors.AsType[lineError](e.Err)
		e.Line, e.Skill = at.line, Skill{Name: filepath.Base(e.Path)}
		if isSkillFile(e.Name) {
			e.Name = filepath.Base(filepath.Dir(e.Path))
		}
	case f.names[key]:
		return
	default:
		f.names[key] = true
	}
	f.entries = append(f.entries, e)
}

func isSkillFile(name string) bool { return strings.EqualFold(name, fileName) }
