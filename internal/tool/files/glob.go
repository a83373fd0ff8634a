package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/walk"
)

const maxPaths = 500

type globInput struct {
	Pattern string `json:"pattern"`
	Path    string `json:"path"`
}

func prepareGlob(in globInput) (tool.Action, error) {
	if in.Pattern == "" {
		return tool.Action{}, errors.New("pattern is empty; give one such as *.go, or * for all files")
	}
	// The folders that a pattern starts with go into the path, where policy
	// judges them. What is left can only match below it.
	root, pattern := cmp.Or(in.Path, "."), in.Pattern
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	anchored := strings.Contains(pattern, "/")
	base, pattern := doublestar.SplitPattern(pattern)
	switch {
	case base == ".":
	case root == "." || filepath.IsAbs(base) || base == "~" || strings.HasPrefix(base, "~/"):
		root = base
	default:
		root = strings.TrimSuffix(root, "/") + "/" + base
	}
	names, err := newNameFilter(pattern, anchored)
	if err != nil {
		return tool.Action{}, err
	}
	return tool.Action{Path: root, Locate: locate, Run: func(ctx context.Context, call tool.Call) (tool.Result, error) {
		return glob(ctx, call, root, names)
	}}, nil
}

func glob(ctx context.Context, call tool.Call, root string, names nameFilter) (tool.Result, error) {
	f, info, err := open(call, root)
	if err != nil {
		return tool.Result{}, err
	}
	_ = f.Close()
	if !info.IsDir() {
		return tool.Result{}, fmt.Errorf("%s is a file; give a folder to search, or use read", root)
	}
	files := sandbox.Snapshot(ctx, call.Sandbox, call.Path)
	anyCase := names.anyCase()
	var anyNamed atomic.Bool
	visit := func(_ context.Context, e walk.Entry) (finding, bool, error) {
		named := names.match(e.Rel)
		switch {
		case e.Ignored:
			return omitted(e, whyIgnored), named || e.IsDir(), nil
		case leadsToFolder(files, e) && !names.tooDeep(e.Rel):
			return finding{path: e.Path, why: whyLink, named: named}, true, nil
		case !named:
			return omitted(e, whyOtherCase), !anyNamed.Load() && anyCase.match(e.Rel), nil
		}
		anyNamed.Store(true)
		return finding{path: e.Path, named: true}, true, nil
	}
	// A pattern that names only folders must not pass for proof that they are absent.
	var mu sync.Mutex
	var folders []string
	skip := func(rel string) bool {
		if names.match(rel) {
			mu.Lock()
			defer mu.Unlock()
			folders = append(folders, filepath.Join(call.Path, rel))
		}
		return names.tooDeep(rel)
	}
	out := findings{limit: maxPaths, noun: "file", askFor: "its folder"}
	for file, err := range walk.Map(ctx, walk.Tree{Files: files, Root: call.Path, Skip: skip, Search: true}, visit) {
		if err != nil {
			out.skip(err)
			continue
		}
		if isGuarded(call, file.path) {
			file.why, file.named = whyGuarded, false
		}
		out.omit(call, file)
		if file.named && !out.add(displayPath(call, file.path), true) {
			break
		}
	}
	switch {
	case out.found > 0:
		out.omitted[whyOtherCase] = omission{}
	case names.malformed != nil:
		return tool.Result{}, names.malformed
	default:
		out.omitFolders(call, folders)
	}
	out.omitLeftOut(call, names.match)
	return out.result(ctx, "No files match.")
}

// nameFilter picks files by their paths below a folder.
type nameFilter struct {
	// patterns are the readings of one glob. Its brackets and braces may be
	// part of a name, as in app/[id]/page.tsx or {{project}}/setup.py.
	patterns []string

	anchored bool // A pattern that is not anchored is for the name alone, at any depth.
	lower    bool // Paths are compared in lower case.

	// malformed is set if the glob makes sense only as a name. It is the error to give if no file has that name.
	malformed error
}

func newNameFilter(pattern string, anchored bool) (nameFilter, error) {
	segments := strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("/{,}", r) })
	if slices.Contains(segments, "..") || strings.HasPrefix(pattern, "/") {
		return nameFilter{}, fmt.Errorf("the glob %q reaches outside the folder searched; give that folder as path", pattern)
	}
	f := nameFilter{anchored: anchored}
	if !doublestar.ValidatePattern(pattern) {
		f.malformed = fmt.Errorf("the glob %q is malformed; close each [ and {, or escape it with a backslash", pattern)
	}
	pattern = asSeen(braced(pattern, anchored))
	folders := strings.LastIndexByte(pattern, '/') + 1
	for _, plain := range []string{"", "[]", "{}", "[]{}", `[]{}\`} {
		inFolders := escaped(pattern[:folders], plain)
		for _, reading := range []string{inFolders + pattern[folders:], inFolders + escaped(pattern[folders:], plain)} {
			if doublestar.ValidatePattern(reading) && !slices.Contains(f.patterns, reading) {
				f.patterns = append(f.patterns, reading)
			}
		}
	}
	return f, nil
}

// braced puts a list of names such as "*.ts, *.tsx" into the braces that make it one glob.
func braced(glob string, anchored bool) string {
	names := strings.FieldsFunc(glob, func(r rune) bool { return r == ',' || r == '|' || r == ' ' })
	isList := len(names) > 1 && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "*.") })
	if anchored || !isList || strings.ContainsAny(glob, "{[") {
		return glob
	}
	return "{" + strings.Join(names, ",") + "}"
}

// escaped makes some characters of a glob stand for themselves.
func escaped(glob, plain string) string {
	var out strings.Builder
	for i := 0; i < len(glob); i++ {
		if strings.IndexByte(plain, glob[i]) >= 0 {
			out.WriteByte('\\')
		} else if glob[i] == '\\' && i+1 < len(glob) {
			out.WriteByte('\\')
			i++
		}
		out.WriteByte(glob[i])
	}
	return out.String()
}

// anyCase returns a filter that takes capitals for small letters.
func (f nameFilter) anyCase() nameFilter {
	lower := nameFilter{anchored: f.anchored, lower: true}
	for _, pattern := range f.patterns {
		lower.patterns = append(lower.patterns, strings.ToLower(pattern))
	}
	return lower
}

func (f nameFilter) match(rel string) bool {
	if !f.anchored {
		rel = rel[strings.LastIndexByte(rel, '/')+1:]
	}
	rel = asSeen(rel)
	if f.lower {
		rel = strings.ToLower(strings.TrimRight(rel, " "))
	}
	return slices.ContainsFunc(f.patterns, func(pattern string) bool {
		// What follows the last special character rules out most paths cheaply.
		suffix := pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
		return strings.HasSuffix(rel, suffix) && doublestar.MatchUnvalidated(pattern, rel)
	})
}

// tooDeep reports whether nothing in a folder can match.
func (f nameFilter) tooDeep(rel string) bool {
	return f.anchored && !slices.ContainsFunc(f.patterns, func(pattern string) bool {
		return strings.Contains(pattern, "**") || strings.Count(rel, "/") < strings.Count(pattern, "/")
	})
}
