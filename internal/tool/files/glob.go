package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
	if out.found > 0 {
		out.omitted[whyOtherCase] = omission{}
	} else if names.malformed != nil {
		return tool.Result{}, names.malformed
	}
	if out.found == 0 {
		out.omitFolders(call, folders)
	}
	out.omitLeftOut(call, names.match)
	return out.result(ctx, "No files match.")
}
