package charset

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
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
	folders sync.Map // The map holds, for each folder's real path, the []rule that apply there.
}

// NewProject returns a Project that has read nothing yet.
func NewProject(files sandbox.Files) *Project { return &Project{files: files} }

// These are the settings that name an encoding.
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
	value   string // An empty value unsets the setting.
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

// rules gives the rules that apply in a folder. The rules of folders above a repository do not apply in the repository.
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
		case section != "" && key == editor:
			if value == "unset" {
				value = ""
			}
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

// declarations holds the patterns with which a file names its own encoding. Each pattern captures the name.
var declarations = sync.OnceValue(func() (d struct{ xml, html, css, editor, script *regexp.Regexp }) {
	d.xml = regexp.MustCompile(`\A<\?xml\s[^>]*\bencoding\s*=\s*["']([\w.:-]+)`)
	d.html = regexp.MustCompile(`(?i)<(?:meta\s|%@)[^>]*\b(?:charset|pageEncoding)\s*=\s*["']?([\w.:-]+)`)
	d.css = regexp.MustCompile(`\A@charset ["']([\w.:-]+)`)
	d.editor = regexp.MustCompile(`\A(?:.*\n)?.*(?:-\*-.*\b(?:en)?coding:[ \t]*|\bvim?:.*\b(?:fileencoding|fenc)=)([\w.-]+)`)
	d.script = regexp.MustCompile(`\A(?:.*\n)??[ \t\f]*[#%].*?coding[:=][ \t]*([\w.-]+)`)
	return d
})

// declared gives the name of the encoding that the start of a file declares, or "".
func declared(path string, head []byte) string {
	head = head[:min(len(head), 2048)]
	if !mayDeclare(head) {
		return ""
	}
	d := declarations()
	forms := []*regexp.Regexp{d.xml, d.css, d.editor}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".html", ".htm", ".xhtml", ".shtml", ".php", ".jsp", ".asp", ".aspx":
		forms = append(forms, d.html)
	case ".py", ".pyw", ".pyi", ".pyx", ".rb", ".rake", ".gemspec", ".erl", ".hrl":
		forms = append(forms, d.script)
	default:
		if bytes.HasPrefix(head, []byte("#!")) {
			forms = append(forms, d.script)
		}
	}
	for _, form := range forms {
		match := form.FindSubmatch(head)
		if match == nil {
			continue
		}
		name := string(match[1])
		for _, lineEnding := range []string{"-unix", "-dos", "-mac"} { // Emacs adds these suffixes.
			name = strings.TrimSuffix(name, lineEnding)
		}
		// A declaration that can be read as ASCII is not in UTF-16, and a comment may use the word for something else.
		e := named(name, "")
		isComment := form == d.editor || form == d.script
		if !e.wide && (e.Kind == Text || namesASCII(name) || !isComment) {
			return name
		}
	}
	return ""
}

// mayDeclare is a quick test for the words of a declaration, since a search tests many files.
func mayDeclare(head []byte) bool {
	const lowerCaseBit = 0x20
	lower := make([]byte, len(head))
	for i, b := range head {
		lower[i] = b | lowerCaseBit
	}
	return bytes.Contains(lower, []byte("coding")) || bytes.Contains(lower, []byte("charset")) || bytes.Contains(lower, []byte("fenc"))
}
