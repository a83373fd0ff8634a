package replica

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/listing"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/walk"
)

// A transfer is held in memory at both ends.
const (
	batchBytes = 16 << 20
	batchFiles = 4000
)

var errTooMuch = fmt.Errorf("the remote workspace holds over %d files or %d MiB that git does not ignore", checkpoint.MaxEntries, checkpoint.MaxBytes>>20)

// stamp stands for a remote file's content while it stays the same. The zero stamp matches nothing.
// The stamp of a file that was sent has only its size and the time that it was given, which no other file has.
type stamp struct {
	size, modified, changed int64
	inode                   uint64
}

func stampOf(e listing.Entry) stamp { return stamp{e.Bytes, e.Modified, e.Changed, e.Inode} }

func (s stamp) matches(e listing.Entry) bool {
	return s != stamp{} && (s == stampOf(e) || s == stamp{size: e.Bytes, modified: e.Modified})
}

// refresh brings m.there up to date, and adds the content that is new to the local objects.
func (m *remote) refresh(ctx context.Context) error {
	// This is asked first, since a command may write and end during the listing.
	busy, changes := m.Busy(), m.Changes()
	if changes == m.quiet {
		return nil
	}
	entries, omitted, now, err := m.survey(ctx)
	if err != nil {
		return err
	}
	there, stamps, stale, err := m.compare(entries, omitted)
	for len(stale) > 0 && err == nil {
		batch := firstBatch(stale)
		stale = stale[len(batch):]
		err = fetch(ctx, m, m.Dir(), batch, func(e listing.Entry, data []byte) (err error) {
			entry := checkpoint.Entry{Kind: checkpoint.File, Mode: e.Perm, Size: int64(len(data)), Hash: sha256.Sum256(data)}
			there[e.Path] = entry
			if e.Changed < now-clockTick {
				stamps[e.Path] = stampOf(e)
			}
			if entry.Hash != m.base[e.Path].Hash {
				_, err = m.local.AddFile(ctx, data)
			}
			return err
		})
	}
	if err == nil {
		err = m.fetchGit(ctx)
	}
	if err != nil {
		return err
	}
	for name, e := range there {
		// A file that is too large here was not sent, so the model may think its name free.
		if (e.Kind == checkpoint.Large || m.base[name].Kind == checkpoint.Large) && m.there[name].Kind != e.Kind {
			m.news.Large = append(m.news.Large, name)
		}
	}
	m.there, m.stamps, m.quiet = there, stamps, changes
	if busy {
		m.quiet = -1
	}
	return nil
}

// compare turns a listing into entries, as far as the stamps allow. Stale files are unreadable until they have been fetched.
func (m *remote) compare(entries []listing.Entry, omitted map[string]bool) (there files, stamps map[string]stamp, stale []listing.Entry, _ error) {
	there, stamps = make(files, len(entries)), make(map[string]stamp, len(entries))
	var size int64
	for _, e := range entries {
		_, repeated := there[e.Path]
		if dir := checkpoint.Parent(e.Path); repeated || e.Path == "." || dir != "" && there[dir].Kind != checkpoint.Folder {
			continue
		}
		entry := checkpoint.Entry{Kind: checkpoint.Unreadable}
		switch was := m.there[e.Path]; {
		case omitted[e.Path]:
			entry.Kind = checkpoint.Ignored
		case e.IsDir():
			entry = checkpoint.Entry{Kind: checkpoint.Folder, Mode: e.Perm}
		case e.Type == fs.ModeSymlink:
			entry = checkpoint.Entry{Kind: checkpoint.Link, Text: e.Target}
		case e.Type != 0:
		case e.Bytes > checkpoint.MaxFile:
			entry.Kind = checkpoint.Large
		case was.Kind == checkpoint.File && m.stamps[e.Path].matches(e):
			entry, size = was, size+e.Bytes
			entry.Mode, stamps[e.Path] = e.Perm, stampOf(e)
		default:
			stale, size = append(stale, e), size+e.Bytes
		}
		there[e.Path] = entry
	}
	if len(there) > checkpoint.MaxEntries || size > checkpoint.MaxBytes {
		return nil, nil, nil, errTooMuch
	}
	return there, stamps, stale, nil
}

func firstBatch(entries []listing.Entry) []listing.Entry {
	var size int64
	for i, e := range entries {
		size += e.Bytes
		if i > 0 && size > batchBytes || i == batchFiles {
			return entries[:i]
		}
	}
	return entries
}

// fetch calls got with the content of some files of a folder, as much of each as was listed.
// It passes over those that have shrunk or gone: whatever changes them is still running.
func fetch(ctx context.Context, m Machine, dir string, entries []listing.Entry, got func(listing.Entry, []byte) error) error {
	var names []byte
	wanted := map[string]listing.Entry{}
	for _, e := range entries {
		names, wanted[e.Path] = fmt.Appendf(names, "./%s\x00", e.Path), e
	}
	// Code 1 is for a file that changed as it was read.
	const script = ` && { tar -c --format=gnu --no-recursion --hard-dereference --ignore-failed-read --null --no-unquote -T - -f - || [ $? = 1 ]; }`
	return fetchArchive(ctx, m, "cd "+sandbox.Quote(dir)+script, names, func(h *tar.Header, content []byte) error {
		name := strings.TrimPrefix(h.Name, "./")
		e, asked := wanted[name]
		delete(wanted, name)
		if !asked || h.Size < e.Bytes {
			return nil
		}
		return got(e, content[:e.Bytes])
	})
}

// fetchArchive runs a script that prints a tar archive, and calls got with each regular file in that.
func fetchArchive(ctx context.Context, m Machine, script string, input []byte, got func(*tar.Header, []byte) error) error {
	data, err := execCompressed(ctx, m, script, input, 8*batchBytes)
	if err != nil {
		return err
	}
	room := int64(len(data)) // A sparse file could claim more than was sent.
	for archive := tar.NewReader(bytes.NewReader(data)); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if h.Typeflag != tar.TypeReg || h.Size > room {
			continue
		}
		room -= h.Size
		content := make([]byte, h.Size)
		if _, err := io.ReadFull(archive, content); err != nil {
			return err
		}
		if err := got(h, content); err != nil {
			return err
		}
	}
}

const (
	maxListing = 64 << 20 // That is some 500,000 files.
	maxPruned  = 16 << 10 // This limit is on the bytes of a script that name pruned folders.

	// A file that changed so shortly before it was listed could change again and keep its times.
	clockTick = 50_000_000
)

// execCompressed runs a script whose output is compressed on its way.
func execCompressed(ctx context.Context, m Machine, script string, input []byte, limit int64) ([]byte, error) {
	packed, err := m.Exec(ctx, "{\n"+script+"\n} | gzip -1", input, limit)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err == nil && int64(len(data)) > limit {
		err = fmt.Errorf("the sandbox sent more than the limit of %d MiB", limit>>20)
	}
	return data, err
}

// neverEntered reports whether list stays out of a folder of this name.
func neverEntered(name string) bool { return name == ".git" || checkpoint.IsGenerated(name) }

// list gives what is below some folders of dir, each folder before what it holds, and the machine's time.
// It does not enter folders that are pruned or never entered, and lists what it cannot read as irregular.
func list(ctx context.Context, m Machine, dir string, roots, pruned []string) (entries []listing.Entry, now int64, _ error) {
	closed := "-name .git -o -name " + strings.Join(checkpoint.Generated(), " -o -name ")
	for _, name := range pruned {
		if len(closed) < maxPruned && !strings.ContainsAny(name, `*?[\`) {
			closed += " -o -path " + sandbox.Quote("./"+name)
		}
	}
	format := listing.Format("%p")
	script := fmt.Sprintf(`cd %s && date +%%s.%%N && xargs -0 bash -c %s bash`, sandbox.Quote(dir), sandbox.Quote(fmt.Sprintf(
		`find "$@" -ignore_readdir_race -mindepth 1 ! -type l \( ! -readable -o -type d ! -executable \) -printf %s -prune -o -printf %s \( %s \) -prune`,
		strings.Replace(format, "%y", "u", 1), format, closed)))
	input := []byte("./" + strings.Join(roots, "\x00./"))
	data, err := execCompressed(ctx, m, script, input, maxListing)
	if err != nil && ctx.Err() == nil { // The find command fails if a folder goes while it runs.
		data, err = execCompressed(ctx, m, script, input, maxListing)
	}
	if err != nil {
		return nil, 0, err
	}
	clock, data, _ := bytes.Cut(data, []byte("\n"))
	entries, err = listing.Parse(data)
	return entries, listing.Nanoseconds(string(clock)), err
}

// survey lists the machine's workspace. It keeps out of the folders that a scan would leave out.
func (m *remote) survey(ctx context.Context) (entries []listing.Entry, omitted map[string]bool, now int64, _ error) {
	omitted = map[string]bool{}
	var pruned []string
	for _, side := range []files{m.base, m.there} {
		for name, e := range side {
			// A file may shrink, and a folder be opened again.
			if e.Kind == checkpoint.Ignored || m.base[name].Kind.LeftOut() {
				omitted[name] = true
				if !neverEntered(path.Base(name)) {
					pruned = append(pruned, name)
				}
			}
		}
	}
	ours, theirs := ignorer(walk.Tree{Files: m.local.Files, Root: m.local.Files.Dir()}), ignorer(walk.Tree{Files: m, Root: m.Dir()})
	newRules := false
	ignored := func(dir string) bool {
		return m.base[dir].Kind != checkpoint.Folder && (ours(dir) || newRules && theirs(dir))
	}
	for roots := []string{""}; len(roots) > 0; {
		found, clock, err := list(ctx, stamping{m}, m.Dir(), roots, pruned)
		if err != nil {
			return nil, nil, 0, err
		}
		entries, roots = append(entries, found...), nil
		if len(entries) > 5*checkpoint.MaxEntries {
			return nil, nil, 0, errTooMuch
		}
		if now == 0 {
			now = clock
		}
		newRules = newRules || slices.ContainsFunc(found, func(e listing.Entry) bool { return e.Name() == ".gitignore" && !m.stamps[e.Path].matches(e) })
		for _, e := range found {
			switch {
			case omitted[e.Path] || !neverEntered(e.Name()):
			case e.Name() == ".git" || e.IsDir() && ignored(e.Path):
				omitted[e.Path] = true
			case e.IsDir():
				roots = append(roots, e.Path)
			}
		}
	}
	for _, dir := range bulky(entries, m.base) {
		omitted[dir] = omitted[dir] || ignored(dir)
	}
	return entries, omitted, now, nil
}

// bulky lists the new folders that hold more than a scan takes of an ignored folder.
func bulky(entries []listing.Entry, base files) (dirs []string) {
	held := map[string]checkpoint.Limits{}
	for _, e := range entries {
		for dir := checkpoint.Parent(e.Path); dir != "" && base[dir].Kind != checkpoint.Folder; dir = checkpoint.Parent(dir) {
			held[dir] = checkpoint.Limits{Entries: held[dir].Entries + 1, Bytes: held[dir].Bytes + min(e.Bytes, checkpoint.MaxBytes)}
		}
	}
	for dir, sum := range held {
		if sum.Entries > checkpoint.MaxIgnoredEntries || sum.Bytes > checkpoint.MaxIgnoredBytes {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// ignorer gives a test of whether git ignores a folder below a tree's root, or a folder above that. It reads each ignore file once.
func ignorer(tree walk.Tree) func(dir string) bool {
	within := map[string]walk.Ignore{}
	var rules func(dir string) walk.Ignore
	rules = func(dir string) walk.Ignore {
		if _, known := within[dir]; !known && dir == "" {
			within[dir] = tree.Ignore()
		} else if !known {
			within[dir] = rules(checkpoint.Parent(dir)).Enter(path.Join(tree.Root, dir))
		}
		return within[dir]
	}
	return func(dir string) bool {
		for ; dir != ""; dir = checkpoint.Parent(dir) {
			if rules(checkpoint.Parent(dir)).Match(path.Join(tree.Root, dir), true) {
				return true
			}
		}
		return false
	}
}
