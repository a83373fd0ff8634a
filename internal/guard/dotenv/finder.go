package dotenv

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/platform/textfile"
)

// These bound a search, which goes through the nearest folders first.
const (
	maxFolders  = 10_000
	maxEntries  = 200_000 // This counts the entries in all the folders.
	maxNames    = 20_000
	maxInFolder = 5000
	maxFiles    = 128
	maxFileSize = 256 << 10
	maxValues   = 256 << 10 // This counts the bytes of all the secrets.

	// nearFolders are checked for new files every time, and the others only when a text speaks of a .env file.
	nearFolders = 32

	// promptFolders are all that a prompt waits for, unless it speaks of a .env file.
	promptFolders = 1000

	// farDelay keeps the first search of the other folders from competing with a turn's first request.
	farDelay = 50 * time.Millisecond
)

// Finder keeps up with the secrets in a workspace's .env files. It is safe for concurrent use.
type Finder struct {
	dir string

	mu      sync.Mutex
	folders []*entry // The nearest folder comes first.
	files   []*entry
	tracked map[string]bool // This has the paths of the folders and the files.
	names   map[string]bool // This has the names in the folders, without their extensions.

	searched int         // This many of the folders have been listed at least once.
	entries  int         // Those folders held this many names.
	later    *time.Timer // This lists the far folders, if no call does so first.

	found []redact.Variable
	known map[redact.Variable]bool
	size  int // This is the total length of the values that were found.
}

// entry is a folder or a file, and how it stood when it was last read.
type entry struct {
	path string
	read fs.FileInfo // This is nil if the entry must be read again.
}

// NewFinder returns a finder for a workspace, which also gives the secrets among some other variables. It reads nothing yet.
func NewFinder(dir string, others []redact.Variable) *Finder {
	f := &Finder{dir: dir, folders: []*entry{{path: dir}}, tracked: map[string]bool{}, names: map[string]bool{}, known: map[redact.Variable]bool{}}
	f.add(others)
	return f
}

// Variables gives every variable that has held a secret so far, in the order in which they were found.
// The texts are about to be masked, and any .env file that they name is read, however deep it lies.
func (f *Finder) Variables(texts ...string) []redact.Variable {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.search(texts, maxFolders)
	return slices.Clip(f.found)
}

// Nearby is [Finder.Variables] for a prompt. A prompt of plain words does not wait for a search of a large
// workspace: the far folders are then searched a little later, while the model answers.
func (f *Finder) Nearby(texts ...string) []redact.Variable {
	f.mu.Lock()
	defer f.mu.Unlock()
	reach := nearFolders
	if slices.ContainsFunc(texts, mayHoldSecret) {
		reach = promptFolders
	}
	f.search(texts, reach)
	if f.searched < len(f.folders) && f.later == nil {
		f.later = time.AfterFunc(farDelay, func() { f.Variables() })
	}
	return slices.Clip(f.found)
}

// mayHoldSecret reports whether a text has anything but plain words and the marks that end them.
func mayHoldSecret(text string) bool {
	for word := range strings.FieldsSeq(text) {
		if !redact.IsPlain(strings.TrimRight(word, ".,?")) {
			return true
		}
	}
	return false
}

// IsOrdinary reports whether a secret is also the name of something in the workspace, or the value of
// an ordinary variable, as when a database, its user and its password are all named after the project.
func (f *Finder) IsOrdinary(secret string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.names[secret] || strings.Contains(f.dir, secret)
}

// search lists the folders within reach that it has not listed yet. It also reads what
// has changed in the near folders, or in all of them if a text speaks of a .env file.
func (f *Finder) search(texts []string, reach int) {
	checked := nearFolders
	for _, text := range texts {
		if f.trackNamed(text) {
			checked, reach = maxFolders, maxFolders
		}
	}
	for _, folder := range f.folders[:min(checked, f.searched)] {
		if folder.changed() {
			f.list(folder)
		}
	}
	for ; f.searched < min(reach, len(f.folders)); f.searched++ { // Listing a folder may add more folders.
		if folder := f.folders[f.searched]; folder.changed() {
			f.entries += f.list(folder)
		}
		if f.entries >= maxEntries {
			f.folders = f.folders[:f.searched+1]
		}
	}
	for _, file := range f.files {
		if file.changed() {
			// Some password managers make .env a pipe. That is never opened, since it would ask for its secrets.
			f.add(Parse(textfile.ReadFile(file.path, maxFileSize)))
		}
	}
}

// changed reports whether an entry has to be read, and then counts it as read.
func (e *entry) changed() bool {
	// The kernel stamps files with a coarse clock, so a change that soon after the last may leave the time as it was.
	const tick = 20 * time.Millisecond
	now, err := os.Stat(e.path)
	if err != nil {
		e.read = nil
		return false
	}
	same := e.read != nil && os.SameFile(e.read, now) && now.ModTime().Equal(e.read.ModTime()) && now.Size() == e.read.Size()
	e.read = now
	if time.Since(now.ModTime()).Abs() < tick {
		e.read = nil
	}
	return !same
}

// list tracks the folders and .env files in a folder, and returns how many names it holds.
func (f *Finder) list(folder *entry) int {
	dir, err := os.OpenFile(folder.path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return 0
	}
	defer dir.Close()
	children, _ := dir.ReadDir(maxInFolder) // What could be read is enough.
	for _, child := range children {
		name := child.Name()
		if len(f.names) < maxNames {
			stem, _, _ := strings.Cut(name, ".")
			f.names[stem] = true
		}
		switch {
		case child.IsDir():
			if len(f.folders) < maxFolders && !isForeign(name) {
				f.track(&f.folders, filepath.Join(folder.path, name))
			}
		case isEnvFile(name) && len(f.files) < maxFiles:
			f.track(&f.files, filepath.Join(folder.path, name))
		}
	}
	return len(children)
}

// isForeign reports whether a folder of this name holds dependencies or builds.
func isForeign(name string) bool {
	return slices.Contains([]string{".git", "node_modules", "vendor", ".venv", "venv", ".env", "target", "__pycache__", ".cache", ".tox", ".gradle"}, name)
}

func (f *Finder) track(list *[]*entry, path string) {
	if !f.tracked[path] {
		f.tracked[path] = true
		*list = append(*list, &entry{path: path})
	}
}

// trackNamed tracks the .env files whose paths are in a text, such as a call's arguments or what grep printed.
// It reports whether the text speaks of such a file. Code with process.env in it does not.
func (f *Finder) trackNamed(text string) (speaks bool) {
	for _, part := range append([]string{".env"}, otherFiles...) {
		speaks = f.trackMentions(text, part) || speaks
	}
	return speaks
}

// trackMentions is trackNamed for the files that have this part in their names.
func (f *Finder) trackMentions(text, part string) (speaks bool) {
	tried := map[string]bool{}
	for len(tried) < maxFiles && len(f.files) < 2*maxFiles {
		var path string
		path, text = nextMention(text, part)
		if path == "" {
			break
		}
		name := filepath.Base(path)
		speaks = speaks || strings.HasPrefix(strings.TrimLeft(name, "*"), part)
		if !isEnvFile(name) || tried[path] {
			continue
		}
		tried[path] = true
		if !filepath.IsAbs(path) {
			path = filepath.Join(f.dir, path)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
			f.track(&f.files, filepath.Clean(path))
		}
	}
	return speaks
}

// nextMention gives the first word of a text that has a part in it, and what follows that.
func nextMention(text, part string) (word, rest string) {
	const edges = " \t\r\n\"'`\\:;,=<>|&()[]{}@"
	i := strings.Index(text, part)
	if i < 0 {
		return "", ""
	}
	start, end := strings.LastIndexAny(text[:i], edges)+1, len(text)
	if n := strings.IndexAny(text[i:], edges); n >= 0 {
		end = i + n
	}
	return text[start:end], text[end:]
}

func (f *Finder) add(variables []redact.Variable) {
	for _, v := range variables {
		switch {
		case f.known[v]:
		case len(v.Secrets()) == 0:
			if namesThing(v.Name) && len(f.names) < 2*maxNames {
				f.names[v.Value] = true
			}
		case f.size+len(v.Value) <= maxValues:
			f.known[v] = true
			f.found = append(f.found, v)
			f.size += len(v.Value)
		}
	}
}

// namesThing reports whether a variable's value is the name of something. Any other may hold a second copy of a secret.
func namesThing(variable string) bool {
	return slices.ContainsFunc([]string{"USER", "NAME", "DB", "DATABASE", "HOST", "ENV"}, func(end string) bool { return strings.HasSuffix(variable, end) })
}
