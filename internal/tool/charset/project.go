package charset

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/belay/belay/internal/platform/textfile"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/workspace/walk"
)

// Project reads what .gitattributes and .editorconfig say about encodings. It keeps
// what it has read, so it is for one call. It is safe for concurrent use.
type Project struct {
	files   sandbox.Files
	folders sync.Map // For each real path, the []rule that hold there.
}

// NewProject returns a Project that has read nothing yet.
func NewProject(files sandbox.Files) *Project { return &Project{files: files} }

// The settings that name an encoding.
const (
	workingTree = "working-tree-encoding"
	displayed   = "encoding"
	editor      = "charset"
)

// rule gives a setting for the files below a folder that match. A later rule overrides an earlier one.
type rule struct {
	dir     string
	match   func(rel string) bool
	setting string
	value   string // empty if the rule unsets it
}

// stated gives the encoding that is stated for a file. Git converts by its own setting,
// so that comes first. A file's declaration comes before rules that cover many files.
func (p *Project) stated(path string, head []byte) Encoding {
	if name := filepath.Base(path); name == ".editorconfig" || name == ".gitattributes" {
		return Encoding{} // Programs read these as UTF-8, whatever they say.
	}
	settings := map[string]string{}
	for _, r := range p.rules(filepath.Dir(path)) {
		if rel, err := filepath.Rel(r.dir, path); err == nil && r.match(filepath.ToSlash(rel)) {
			settings[r.setting] = r.value
		}
	}
	own := declared(path, head)
	switch {
	case settings[workingTree] != "":
		return named(settings[workingTree], ".gitattributes")
	case own != "":
		return named(own, sourceDeclaration)
	case settings[displayed] != "":
		return named(settings[displayed], ".gitattributes")
	case settings[editor] != "":
		e := named(settings[editor], ".editorconfig")
		if e.wide { // Editors know UTF-16 by its mark, and write one.
			e = named(settings[editor]+"-BOM", ".editorconfig")
		}
		return e
	}
	return Encoding{}
}

// rules gives the rules that hold in a folder. Those of folders above a repository do not count in it.
func (p *Project) rules(dir string) []rule {
	if known, ok := p.folders.Load(dir); ok {
		return known.([]rule)
	}
	tree := walk.Tree{Files: p.files}
	var rules []rule
	if f, err := p.files.Open(filepath.Join(dir, ".git")); err == nil {
		_ = f.Close()
	} else if parent := filepath.Dir(dir); parent != dir {
		rules = slices.Clone(p.rules(parent))
	}
	text := func(name string) string { return textfile.Decode([]byte(tree.Text(filepath.Join(dir, name)))) }
	own, isRoot := editorRules(dir, text(".editorconfig"))
	if isRoot {
		rules = slices.DeleteFunc(rules, func(r rule) bool { return r.setting == editor })
	}
	rules = slices.Concat(rules, own, attributeRules(dir, text(".gitattributes")))
	p.folders.Store(dir, rules)
	return rules
}

// attributeRules reads a .gitattributes file.
func attributeRules(dir, text string) (rules []rule) {
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 2 || !strings.Contains(line, displayed) {
			continue
		}
		if quoted, err := strconv.QuotedPrefix(strings.TrimSpace(line)); err == nil && quoted[0] == '"' {
			fields[0], _ = strconv.Unquote(quoted)
		}
		for _, attribute := range fields[1:] {
			setting, value, _ := strings.Cut(strings.TrimLeft(attribute, "-!"), "=")
			if setting == workingTree || setting == displayed {
				rules = append(rules, rule{dir, walk.FilePattern(fields[0]), setting, value})
			}
		}
	}
	return rules
}

// editorRules reads an .editorconfig file, and reports whether it shuts out those above it.
func editorRules(dir, text string) (rules []rule, isRoot bool) {
	section := ""
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "[") && strings.HasSuffix(line, "]") {
			section = line[1 : len(line)-1]
			continue
		}
		key, value, _ := strings.Cut(strings.ToLower(line), "=")
		key = strings.TrimSpace(key)
		value, _, _ = strings.Cut(strings.TrimSpace(value), " ") // Old files have comments after values.
		switch {
		case section == "" && key == "root":
			isRoot = value == "true"
		case section != "" && key == editor && value == "unset":
			rules = append(rules, rule{dir, sectionPattern(section), editor, ""})
		case section != "" && key == editor:
			rules = append(rules, rule{dir, sectionPattern(section), editor, value})
		}
	}
	return rules, isRoot
}

// sectionPattern matches as a section of .editorconfig does. There "**" crosses
// folders wherever it stands, as in "lib/**.js".
func sectionPattern(section string) func(rel string) bool {
	glob := strings.TrimPrefix(section, "/")
	if !strings.Contains(section, "/") {
		glob = "**/" + glob
	}
	pieces := strings.Split(glob, "**")
	for i := 1; i < len(pieces); i++ {
		startsName := pieces[i-1] == "" || strings.HasSuffix(pieces[i-1], "/")
		if startsName && strings.HasPrefix(cmp.Or(pieces[i], "/"), "/") {
			pieces[i] = "**" + pieces[i]
		} else {
			pieces[i] = "{*,*/**/*}" + pieces[i]
		}
	}
	glob = strings.Join(pieces, "")
	return func(rel string) bool {
		matched, _ := doublestar.Match(glob, rel) // A malformed section matches nothing.
		return matched
	}
}
