package files

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
	shell "mvdan.cc/sh/v3/syntax"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
)

// These bound the files that are checked by parsers whose memory grows with nesting or with every word.
const (
	maxShellSize = 64 << 10
	maxTreeSize  = 256 << 10
	maxYAMLSize  = 2 << 20
)

// grammar is a way to check a file's text.
type grammar struct {
	name  string
	limit int
	check func(text string) error
}

// verify first refuses brackets so deep that a parser's stack would take much memory.
func (g grammar) verify(text string) error {
	const maxDepth = 10_000
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth--
		}
		if depth > maxDepth {
			return errors.New("its brackets nest too deeply")
		}
	}
	return g.check(text)
}

// grammarsOf gives the grammars that a file of some name may follow, the strictest first.
func grammarsOf(path string) []grammar {
	strict, lenient := grammar{"JSON", maxFileSize, checkJSON}, grammar{"JSON with comments", maxTreeSize, checkJSONC}
	key := strings.ToLower(filepath.Base(path))
	if ext := filepath.Ext(key); ext != "" && ext != ".lock" {
		key = ext
	}
	switch key {
	case ".json", ".geojson", ".webmanifest", ".har", ".babelrc", ".avsc", ".arb", "composer.lock", "pipfile.lock", "flake.lock":
		if takesComments(path) {
			return []grammar{lenient}
		}
		return []grammar{strict, lenient}
	case ".jsonc", ".code-workspace":
		return []grammar{lenient}
	case ".jsonl", ".ndjson":
		return []grammar{{"JSON Lines", maxFileSize, checkJSONLines}}
	case ".toml", "pipfile", "cargo.lock", "poetry.lock", "uv.lock":
		return []grammar{{"TOML", maxTreeSize, checkTOML}}
	case ".yaml", ".yml":
		return []grammar{{"YAML", maxYAMLSize, checkYAML}}
	case ".xml", ".svg", ".xsd", ".xsl", ".xslt", ".xhtml", ".xaml", ".plist", ".resx", ".csproj", ".vbproj", ".fsproj", ".vcxproj",
		".props", ".targets", ".nuspec", ".storyboard", ".xlf", ".wsdl":
		return []grammar{{"XML", maxFileSize, checkXML}}
	case ".csv":
		return []grammar{{"CSV", maxFileSize, checkCSV}}
	case ".sh", ".bash":
		return []grammar{{"shell", maxShellSize, checkShell}}
	}
	return nil
}

// takesComments reports whether the programs that read a .json file allow comments in it.
func takesComments(path string) bool {
	name, folder := filepath.Base(path), filepath.Base(filepath.Dir(path))
	isCompilers := strings.HasPrefix(name, "tsconfig") || strings.HasPrefix(name, "jsconfig")
	return isCompilers || folder == ".vscode" || folder == ".zed" || strings.HasSuffix(name, "devcontainer.json") || name == ".eslintrc.json"
}

// syntaxNote warns of a change that leaves a structured file broken, unless it was so before.
// The change is made all the same, since it may be the first of several.
func syntaxNote(path, before, after string) string {
	for _, g := range grammarsOf(path) {
		if after == "" || max(len(before), len(after)) > g.limit {
			break
		}
		err := g.verify(after)
		switch {
		case err == nil:
			return ""
		case before == "":
			return fmt.Sprintf(" Warning: it is not valid %s: %.300s", g.name, shown(err.Error()))
		case g.verify(before) == nil:
			return fmt.Sprintf(" Warning: this broke the file, which is no longer valid %s: %.300s", g.name, shown(err.Error()))
		}
	}
	return ""
}

// checkJSON also refuses a name that an object has twice, of which a reader would drop one.
func checkJSON(text string) error {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowInvalidUTF8(true))
	err := decoder.SkipValue()
	if rest := strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"); err == nil && rest != "" {
		return fmt.Errorf("line %d: text after the end of the value", lineAt(text, len(text)-len(rest)))
	}
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("line %d: %w", lineAt(text, int(syntactic.ByteOffset)), syntactic.Err)
	}
	return err
}

func lineAt(text string, offset int) int {
	return 1 + strings.Count(text[:min(offset, len(text))], "\n")
}

func checkJSONC(text string) error {
	_, err := hujson.Parse([]byte(text + "\n")) // The parser wants a last comment to end its line.
	return err
}

func checkJSONLines(text string) error {
	n := 0
	for line := range strings.Lines(text) {
		n++
		if strings.TrimSpace(line) != "" && !jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true)) {
			return fmt.Errorf("line %d is not one JSON value", n)
		}
	}
	return nil
}

func checkTOML(text string) error {
	const maxKeyParts = 1000 // The decoder makes a table for each.
	for line := range strings.Lines(text) {
		if key, _, _ := strings.Cut(line, "="); strings.Count(key, ".") > maxKeyParts {
			return errors.New("a key has too many parts")
		}
	}
	var value map[string]any
	err := toml.Unmarshal([]byte(text), &value)
	if located, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := located.Position()
		return fmt.Errorf("line %d: %w", line, err)
	}
	return err
}

// checkYAML reads nodes, not values, so that it takes any tag and expands no alias.
func checkYAML(text string) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		var root yaml.Node
		if err := decoder.Decode(&root); err != nil {
			return unlessEOF(err)
		}
		if err := repeatedKey(&root); err != nil {
			return err
		}
	}
}

func repeatedKey(node *yaml.Node) error {
	keys := map[string]bool{}
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; isKey && child.Kind == yaml.ScalarNode && child.Value != "<<" {
			if keys[child.Value] {
				return fmt.Errorf("line %d: the key %q is there twice", child.Line, child.Value)
			}
			keys[child.Value] = true
		}
		if err := repeatedKey(child); err != nil {
			return err
		}
	}
	return nil
}

func checkXML(text string) error {
	decoder := xml.NewDecoder(strings.NewReader(shown(unix(text))))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if strings.Contains(text, "<!DOCTYPE") { // Its definition may declare entities.
		decoder.Entity = map[string]string{}
		for _, reference := range strings.Split(text, "&")[1:] {
			name, _, _ := strings.Cut(reference, ";")
			decoder.Entity[name] = ""
		}
	}
	depth, roots := 0, 0
	for {
		token, err := decoder.Token()
		if err != nil {
			return unlessEOF(err)
		}
		isOutside := false
		switch token := token.(type) {
		case xml.StartElement:
			depth++
			if depth == 1 {
				roots++
			}
			isOutside = roots > 1
		case xml.EndElement:
			depth--
		case xml.CharData:
			isOutside = depth == 0 && strings.Trim(string(token), " \t\n\uFEFF") != ""
		}
		if isOutside {
			line, _ := decoder.InputPos()
			return fmt.Errorf("line %d: content outside the root element", line)
		}
	}
}

// checkCSV wants as many fields in each row as in the first, split at the separator that the first line has most of.
func checkCSV(text string) error {
	rows := csv.NewReader(strings.NewReader(text))
	rows.ReuseRecord = true
	header, _, _ := strings.Cut(text, "\n")
	for _, separator := range ";\t|" {
		if strings.Count(header, string(separator)) > strings.Count(header, string(rows.Comma)) {
			rows.Comma = separator
		}
	}
	for {
		if _, err := rows.Read(); err != nil {
			return unlessEOF(err)
		}
	}
}

func checkShell(text string) error {
	_, err := shell.NewParser().Parse(strings.NewReader(text), "")
	return err
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

const unmarkedWide = `looks like UTF-16 with no byte order mark; state that in .editorconfig (such as "charset = utf-16le") or .gitattributes, or convert it with iconv`

// format is a kind of file that plain text cannot stand in for.
type format struct {
	what       string
	magic      string // Such a file starts with these bytes, if it can be written as text.
	extensions []string
}

var formats = []format{
	{"a PDF", "%PDF-", []string{"pdf"}},
	{"an RTF document", `{\rtf`, []string{"rtf"}},
	{"a word processor's document", "", []string{"doc", "docx", "docm", "dotx", "odt", "pages", "epub"}},
	{"a spreadsheet", "", []string{"xls", "xlsx", "xlsm", "xlsb", "ods", "numbers"}},
	{"a presentation", "", []string{"ppt", "pptx", "odp", "vsdx"}},
	{"an image", "", []string{"png", "jpg", "jpeg", "gif", "webp", "bmp", "ico", "icns", "tif", "tiff", "heic", "avif", "psd"}},
	{"a database", "", []string{"sqlite", "sqlite3", "db", "duckdb", "mdb", "accdb"}},
	{"binary data", "", []string{"parquet", "feather", "avro", "npy", "npz", "h5", "onnx", "safetensors", "gguf"}},
	{"an archive", "", []string{"zip", "jar", "war", "whl", "apk", "tar", "gz", "tgz", "bz2", "xz", "zst", "7z", "rar"}},
	{"a recording", "", []string{"mp3", "mp4", "m4a", "wav", "ogg", "flac", "mov", "webm", "mkv", "avi"}},
	{"a font", "", []string{"ttf", "otf", "woff", "woff2"}},
	{"a compiled program", "", []string{"exe", "dll", "dylib", "class", "pyc", "wasm"}},
}

// formatOf gives the format that a file's name promises, or the zero value.
func formatOf(path string) format {
	name := strings.TrimPrefix(filepath.Base(path), ".") // A file of settings such as .pages has no extension.
	ext := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
	if i := slices.IndexFunc(formats, func(f format) bool { return slices.Contains(f.extensions, ext) }); i >= 0 {
		return formats[i]
	}
	return format{}
}

// refuseOtherFormat refuses to change a file that is not plain text, even if all its bytes are.
func refuseOtherFormat(name string, old tool.File, doc document) error {
	const useBash = "change it with a program for that format, or remove it, with bash"
	switch {
	case bytes.HasPrefix(old.Data, []byte("%PDF-")):
		return fmt.Errorf("%s is a PDF, and a change to its text would break it; %s", name, useBash)
	case bytes.HasPrefix(old.Data, []byte("version https://git-lfs.github.com/spec/")):
		return fmt.Errorf("%s is only Git LFS's pointer to its content; fetch that with git lfs pull first", name)
	case doc.file.Kind != charset.Binary:
		return nil
	case charset.LooksWide(old.Data):
		return fmt.Errorf("%s %s", name, unmarkedWide)
	}
	what := "a binary file"
	if known := formatOf(old.Path).what; known != "" {
		what += " (" + known + ")"
	}
	return fmt.Errorf("%s is %s, and only text can be changed; %s", name, what, useBash)
}

// refuseFalseName refuses plain text under a name that promises another format. A file
// that holds plain text already, as an old README.doc does, has made no such promise.
func refuseFalseName(name string, old tool.File, text string) error {
	f := formatOf(old.Path)
	hasMagic := func(content string) bool { return f.magic != "" && strings.HasPrefix(content, f.magic) }
	wasPlain := len(old.Data) > 0 && !hasMagic(string(old.Data[:min(len(old.Data), len(f.magic))]))
	isPlaceholder := text == "" && len(old.Data) == 0
	if f.what == "" || wasPlain || isPlaceholder || hasMagic(text) {
		return nil
	}
	return fmt.Errorf("the name %s promises %s, which no program could open as plain text, so nothing was written; "+
		"make it with a program for that format in bash, or use a name such as .md or .csv", name, f.what)
}
