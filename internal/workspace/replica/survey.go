package replica

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/listing"
	"github.com/belay/belay/internal/workspace/checkpoint"
	"github.com/belay/belay/internal/workspace/walk"
)

const (
	maxListing = 64 << 20 // That is some 500,000 files.
	maxPruned  = 16 << 10 // It bounds the bytes of a script that name pruned folders.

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
