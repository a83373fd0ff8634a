package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/sandbox"
)

// Change is a difference at one path, which counts from the workspace and has slashes.
// Only a path in git's own folder may lead out, by "..". A folder's entries have no hash: what it holds has changes of its own.
type Change struct {
	Path          string
	Before, After Entry
}

// Name is the path, with a slash at the end if it is a folder's.
func (c Change) Name() string {
	if kind := cmp.Or(c.After.Kind, c.Before.Kind); kind == Folder || kind == Ignored {
		return c.Path + "/"
	}
	return c.Path
}

// Precious reports whether the change is to something that was left out and that no tool can make again.
func (c Change) Precious() bool {
	ignoredData := c.Before.Kind == Ignored && !IsGenerated(path.Base(c.Path)) && RoleOf(c.Path).Role == NotGit
	return c.Before.Kind == Large || ignoredData
}

// onlyOneFolder reports whether a folder is at the path either before or after the change, but not at both times.
func (c Change) onlyOneFolder() bool { return (c.Before.Kind == Folder) != (c.After.Kind == Folder) }

// ComparePaths orders changes by their paths.
func ComparePaths(a, b Change) int { return strings.Compare(a.Path, b.Path) }

// Opposites swaps, in place, what is before and after each change.
func Opposites(changes []Change) []Change {
	for i, c := range changes {
		changes[i].Before, changes[i].After = c.After, c.Before
	}
	return changes
}

func top(tree Hash) Entry { return Entry{Kind: Folder, Hash: tree} }

// Diff lists what differs between two trees, each folder before what it holds.
func (o *Objects) Diff(ctx context.Context, before, after Hash) (changes []Change, err error) {
	err = o.diff(ctx, "", top(before), top(after), &changes)
	return changes, err
}

func (o *Objects) diff(ctx context.Context, path string, before, after Entry, changes *[]Change) error {
	if before.Shallow() != after.Shallow() {
		*changes = append(*changes, Change{path, before.Shallow(), after.Shallow()})
	}
	// A folder that came to be left out has not lost its files.
	if before.Hash == after.Hash || before.Kind.LeftOut() || after.Kind.LeftOut() {
		return nil
	}
	old, err := o.list(ctx, path, before)
	if err != nil {
		return err
	}
	now, err := o.list(ctx, path, after)
	for err == nil && len(old)+len(now) > 0 {
		var a, b item
		switch {
		case len(now) == 0 || len(old) > 0 && old[0].name < now[0].name:
			a, old, b.name = old[0], old[1:], old[0].name
		case len(old) == 0 || now[0].name < old[0].name:
			b, now = now[0], now[1:]
		default:
			a, old, b, now = old[0], old[1:], now[0], now[1:]
		}
		if a.Entry != b.Entry {
			err = o.diff(ctx, join(path, b.name), a.Entry, b.Entry, changes)
		}
	}
	return err
}

// Find gives the entry at a path or, if a folder above it is left out, that folder's.
func (o *Objects) Find(ctx context.Context, tree Hash, path string) (Entry, error) {
	e, at := top(tree), ""
	for rest := path; rest != "" && !e.Kind.LeftOut(); {
		items, err := o.list(ctx, at, e)
		name, _, _ := strings.Cut(rest, "/")
		i, found := slices.BinarySearchFunc(items, name, byName)
		if name == ".." { // The name of a git folder outside the workspace is the whole way there.
			i = slices.IndexFunc(items, func(it item) bool { return sandbox.Holds(it.name, rest) })
			found = i >= 0
		}
		if err != nil || !found {
			return Entry{}, err
		}
		e, at = items[i].Entry, join(at, items[i].name)
		rest = strings.TrimPrefix(path[len(at):], "/")
	}
	return e, nil
}

// Outside reports whether a path leads out of the workspace.
func Outside(path string) bool { return path == ".." || strings.HasPrefix(path, "../") }

// Show gives a path that can stand in JSON and on one line.
func Show(path string) string {
	if utf8.ValidString(path) && !strings.ContainsFunc(path, unicode.IsControl) && !strings.HasPrefix(path, `"`) {
		return path
	}
	return Quote(path)
}

// Some joins names, but only the first thirty.
func Some(names []string) string {
	const most = 30
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Quote gives a path as git does: as it is if it is plain, else in quotes with escapes.
func Quote(path string) string {
	plain := func(c rune) bool { return c >= ' ' && c < 0x7f && c != '"' && c != '\\' }
	if !strings.ContainsFunc(path, func(c rune) bool { return !plain(c) }) {
		return path
	}
	b := []byte{'"'}
	for _, c := range []byte(path) {
		if plain(rune(c)) {
			b = append(b, c)
		} else {
			b = fmt.Appendf(b, `\%03o`, c)
		}
	}
	return string(append(b, '"'))
}
