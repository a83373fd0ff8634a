package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
	"github.com/belay/belay/internal/workspace/walk"
)

const (
	maxMatches    = 200
	maxContext    = 20
	maxMatchBytes = 400 // This much of each line is shown.
)

type grepInput struct {
	Pattern    string `json:"pattern"`
	Path       string `json:"path"`
	Glob       string `json:"glob"`
	IgnoreCase bool   `json:"ignore_case"`
	Literal    bool   `json:"literal"`
	Context    int    `json:"context"`
}

// search is a prepared grep.
type search struct {
	root    string
	matcher *matcher
	context int
	names   nameFilter
	exclude bool // If exclude is set, names picks the files to leave out.

	// beyondASCII is set if the pattern has characters whose bytes depend on the encoding.
	beyondASCII bool

	none string // This text is the result if nothing matches.
}

func prepareGrep(in grepInput) (tool.Action, error) {
	m, err := newMatcher(in.Pattern, in.Literal, in.IgnoreCase)
	if err != nil {
		return tool.Action{}, err
	}
	s := search{root: cmp.Or(in.Path, "."), matcher: m, context: min(max(in.Context, 0), maxContext)}
	s.beyondASCII = len(in.Pattern) != utf8.RuneCountInString(in.Pattern) || strings.Contains(in.Pattern, `\p`) || strings.Contains(in.Pattern, `\x`)
	s.none = noMatches(in)
	var pattern string
	pattern, s.exclude = strings.CutPrefix(cmp.Or(in.Glob, "*"), "!")
	if strings.HasSuffix(pattern, "/") {
		pattern += "**"
	}
	if s.names, err = newNameFilter(strings.TrimPrefix(pattern, "./"), strings.Contains(pattern, "/")); err != nil {
		return tool.Action{}, err
	}
	return tool.Action{Path: s.root, Locate: locate, Run: s.run}, nil
}

// noMatches words an empty result, which may come of operators that only the grep program has.
func noMatches(in grepInput) string {
	switch {
	case in.Literal:
	case strings.Contains(in.Pattern, `\|`):
		return `No matches. Here \| is the character |; for alternatives write a|b.`
	case strings.Contains(in.Pattern, `\<`), strings.Contains(in.Pattern, `\>`):
		return `No matches. Here \< and \> are the characters < and >; for the edge of a word write \b.`
	}
	return "No matches."
}

func (s search) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	f, info, err := open(call, s.root)
	if err != nil {
		return tool.Result{}, err
	}
	defer f.Close()
	if !info.IsDir() {
		return s.runFile(ctx, call, f)
	}

	files := sandbox.Snapshot(ctx, call.Sandbox, call.Path)
	project := charset.NewProject(files)
	// Models write a glob from the workspace as often as from the path.
	fromWorkspace := relativePath(call.Sandbox, call.Path) + "/"
	isWanted := func(rel string) bool {
		named := s.names.match(rel) || s.names.anchored && s.names.match(fromWorkspace+rel)
		return named != s.exclude
	}
	var anyWanted atomic.Bool
	visit := func(ctx context.Context, e walk.Entry) (finding, bool, error) {
		if !e.IsDir() && !isWanted(e.Rel) && !leadsToFolder(files, e) {
			return finding{}, false, nil
		}
		switch {
		case isGuarded(call, e.Path):
			return omitted(e, whyGuarded), true, nil
		case e.Ignored:
			return omitted(e, whyIgnored), true, nil
		case !e.Type().IsRegular():
			return omitted(e, whyLink), true, nil
		}
		anyWanted.Store(true)
		f, err := files.Open(e.Path)
		if err != nil {
			return finding{}, false, err
		}
		defer f.Close()
		found, err := s.searchFile(ctx, project, e.Path, f)
		return found, len(found.hits) > 0 || found.why != whyNone, err
	}
	out := findings{limit: maxMatches, noun: "matching line", askFor: "it"}
	for file, err := range walk.Map(ctx, walk.Tree{Files: files, Root: call.Path, Search: true}, visit) {
		if err != nil {
			out.skip(err)
			continue
		}
		out.omit(call, file)
		if !s.show(&out, displayPath(call, file.path), file.hits) {
			break
		}
	}
	out.omitLeftOut(call, isWanted)
	switch {
	case anyWanted.Load():
		return out.result(ctx, s.none)
	case s.names.malformed != nil:
		return tool.Result{}, s.names.malformed
	}
	return out.result(ctx, "No matches, since there was no file to search with that path and glob.")
}

func (s search) runFile(ctx context.Context, call tool.Call, f io.Reader) (tool.Result, error) {
	file, err := s.searchFile(ctx, charset.NewProject(call.Sandbox), call.Path, f)
	if err != nil {
		return tool.Result{}, failure("read", s.root, err)
	}
	if file.why == whyBinary {
		return tool.Result{}, fmt.Errorf("%s is a binary file; search it with bash, such as with grep -a", s.root)
	}
	out := findings{limit: maxMatches, noun: "matching line", askFor: "it"}
	out.omit(call, file)
	s.show(&out, displayPath(call, call.Path), file.hits)
	return out.result(ctx, s.none)
}

// searchText searches the text of the file at a real path.
func (s search) searchText(ctx context.Context, project *charset.Project, path string, f io.Reader) (finding, error) {
	hits, enc, err := searchLines(ctx, project, path, f, s.matcher, s.context)
	switch {
	case errors.Is(err, errBinary):
		return finding{path: path, why: whyBinary}, nil
	case enc.Kind == charset.Unknown && s.beyondASCII:
		return finding{path: path, hits: hits, why: whyEncoding}, err
	}
	return finding{path: path, hits: hits}, err
}

// searchFile searches any file. A notebook is searched as read shows it, so that both tools give the same lines.
func (s search) searchFile(ctx context.Context, project *charset.Project, path string, f io.Reader) (finding, error) {
	if !isNotebook(path) {
		return s.searchText(ctx, project, path, f)
	}
	data, err := io.ReadAll(io.LimitReader(f, maxNotebookSize+1))
	if err != nil {
		return finding{}, err
	}
	inJSON, err := s.searchText(ctx, project, path, io.MultiReader(bytes.NewReader(data), f))
	book, ok := openNotebook(textfile.Decode(data))
	if err != nil || !ok {
		return inJSON, err
	}
	listing, _ := book.listing()
	inCells, err := s.searchText(ctx, project, path, strings.NewReader(listing))
	if len(inCells.hits) == 0 && len(inJSON.hits) > 0 {
		inCells.why = whyOutsideCells
	}
	return inCells, err
}

// show adds a file's lines as grep prints them, and reports whether all fitted.
func (s search) show(out *findings, path string, hits []hit) bool {
	for i, h := range hits {
		mark := "-"
		if h.match {
			mark = ":"
		}
		line := path + mark + strconv.Itoa(h.line) + mark + h.text
		apart := s.context > 0 && out.found > 0 && (i == 0 || hits[i-1].line != h.line-1)
		if apart {
			line = "--\n" + line
		}
		// Context that opens a group is no use once its match has no room.
		if !out.add(line, h.match || apart && out.found == out.limit) {
			return false
		}
	}
	return true
}
