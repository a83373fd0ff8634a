package files

import (
	"encoding/csv"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"
	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v3"
	shell "mvdan.cc/sh/v3/syntax"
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
	_, err := hujson.Parse([]byte(text + "\n")) // It wants a last comment to end its line.
	return err
}

func checkJSONLines(text string) error {
	n := 0
	for line := range strings.Lines(text) {
		if n++; strings.TrimSpace(line) != "" && !jsontext.Value(line).IsValid(jsontext.AllowInvalidUTF8(true)) {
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
			if depth++; depth == 1 {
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
