package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// root is the top of the repository.
const root = "../.."

// page is a Markdown file, split into its prose and its fenced blocks.
type page struct {
	path   string // The path is relative to root.
	prose  []line
	blocks []block
}

type line struct {
	number int
	text   string
}

// block is a fenced code block.
type block struct {
	language string
	file     string // This is NAME, if the fence has "file=NAME".
	lines    []line
	start    int // This is the line number of the opening fence.
}

func (b block) text() string {
	var text strings.Builder
	for _, l := range b.lines {
		text.WriteString(l.text + "\n")
	}
	return text.String()
}

func parse(t *testing.T, path, markdown string) page {
	t.Helper()
	p := page{path: path}
	var open *block
	for i, text := range strings.Split(markdown, "\n") {
		info, fence := strings.CutPrefix(strings.TrimSpace(text), "```")
		switch {
		case fence && open == nil:
			language, file, _ := strings.Cut(info, " file=")
			open = &block{language: language, file: file, start: i + 1}
		case fence:
			p.blocks = append(p.blocks, *open)
			open = nil
		case open != nil:
			open.lines = append(open.lines, line{i + 1, text})
		default:
			p.prose = append(p.prose, line{i + 1, text})
		}
	}
	if open != nil {
		t.Fatalf("%s:%d: this block is never closed", path, open.start)
	}
	return p
}

func read(t *testing.T, path string) page {
	t.Helper()
	markdown, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, path, string(markdown))
}

// pages reads the files that match the patterns, each of which must match a file.
func pages(t *testing.T, patterns ...string) []page {
	t.Helper()
	var all []page
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(paths) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		for _, path := range paths {
			all = append(all, read(t, strings.TrimPrefix(path, root+"/")))
		}
	}
	return all
}

func (p page) blocksIn(languages ...string) []block {
	return slices.DeleteFunc(slices.Clone(p.blocks), func(b block) bool { return !slices.Contains(languages, b.language) })
}

var (
	codeSpan    = regexp.MustCompile("`[^`]+`")
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// anchors returns the anchor that GitHub gives each heading.
func (p page) anchors() []string {
	var anchors []string
	for _, l := range p.prose {
		if match := heading.FindStringSubmatch(l.text); match != nil {
			words := notInAnchor.ReplaceAllString(strings.ToLower(match[1]), "")
			anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
		}
	}
	return anchors
}
