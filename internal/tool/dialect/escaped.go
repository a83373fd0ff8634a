package dialect

import (
	"bytes"
	"encoding/json"
	"path"
	"slices"
	"strings"
)

// entities are those that some servers leave in a call which they have parsed out of XML.
var entities = []string{"&amp;", "&", "&lt;", "<", "&gt;", ">", "&quot;", `"`, "&apos;", "'", "&#39;", "'"}

// unescapeCommand restores a command such as "a &amp;&amp; b". It takes a command to be escaped only if none of
// the characters that escaping replaces is left, and an entity stands where the shell would not take it as text.
func unescapeCommand(args *object) {
	if !bytes.Contains(args.get("command"), []byte(";")) {
		return
	}
	command, _ := args.text("command")
	isQuoted, isComment, isExposed := false, false, false
	for i := 0; i < len(command); i++ {
		switch c := command[i]; {
		case c == '<' || c == '>' || c == '"':
			return
		case c == '&':
			if !startsWithEntity(command[i:]) {
				return
			}
			isExposed = isExposed || !isQuoted && !isComment
		case isComment:
			isComment = c != '\n'
		case c == '\'':
			isQuoted = !isQuoted
		case isQuoted:
		case c == '\\':
			i++
		case c == '#':
			isComment = i == 0 || strings.ContainsAny(command[i-1:i], " \t\n")
		}
	}
	if isExposed {
		args.set("command", encode(strings.NewReplacer(entities...).Replace(command)))
	}
}

func startsWithEntity(text string) bool {
	for pair := range slices.Chunk(entities, 2) {
		if strings.HasPrefix(text, pair[0]) {
			return true
		}
	}
	return false
}

// jsonFormats are the extensions of files that hold one JSON value.
var jsonFormats = []string{".json", ".jsonc", ".json5", ".geojson", ".ipynb", ".excalidraw", ".webmanifest", ".babelrc", ".eslintrc", ".prettierrc"}

// quoteJSONContent makes text of a JSON file's content that came as the value itself. Its order and its numbers stay.
func quoteJSONContent(args *object) {
	content := args.get("content")
	if content.Kind() != '{' && content.Kind() != '[' {
		return
	}
	name, _ := args.text("path")
	var text bytes.Buffer
	if slices.Contains(jsonFormats, strings.ToLower(path.Ext(name))) && json.Indent(&text, content, "", "  ") == nil {
		args.set("content", encode(text.String()+"\n"))
	}
}
