package dialect

import (
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
)

// maxLayers bounds how many times over arguments may have been encoded or wrapped.
const maxLayers = 4

// maxBrackets bounds the nesting of text that is mended, since that parser recurses with no limit.
const maxBrackets = 10_000

// parseArguments finds the object in the text of a call's arguments. It never completes
// text that was cut off, since half of a command or a file is not what was meant.
func parseArguments(text string) (args object, ok bool) {
	if text = strings.TrimSpace(text); text == "" {
		return object{}, true
	}
	for layer := range maxLayers {
		if args, ok = parseObject(text); ok {
			args.changed = layer > 0
			return args, true
		}
		if text, ok = peel(text); !ok {
			break
		}
	}
	return object{}, false
}

// peel takes one layer off text that is not an object as it stands.
func peel(text string) (inner string, ok bool) {
	if inner, ok := unquote(jsontext.Value(text)); ok {
		return strings.TrimSpace(inner), true
	}
	if items, ok := decode[[]jsontext.Value](jsontext.Value(text)); ok && len(items) == 1 {
		return string(items[0]), true
	}
	if fenced, ok := strings.CutPrefix(text, "```"); ok {
		inner, isClosed := strings.CutSuffix(strings.TrimPrefix(fenced, "json"), "```")
		return strings.TrimSpace(inner), isClosed
	}
	// Some servers stream an empty object first, and then the arguments.
	if rest, ok := strings.CutPrefix(text, "{}"); ok {
		return strings.TrimSpace(rest), true
	}
	if strings.Count(text, "[")+strings.Count(text, "{") > maxBrackets {
		return "", false
	}
	standard, err := hujson.Standardize([]byte(escapeControls(text)))
	return strings.TrimSpace(string(standard)), err == nil
}

// escapeControls escapes the line ends and tabs that stand as they are within strings.
func escapeControls(text string) string {
	var out strings.Builder
	inString, afterBackslash := false, false
	for _, c := range []byte(text) {
		if inString && !afterBackslash && c < ' ' {
			fmt.Fprintf(&out, `\u%04x`, c)
			continue
		}
		out.WriteByte(c)
		if c == '"' && !afterBackslash {
			inString = !inString
		}
		afterBackslash = inString && c == '\\' && !afterBackslash
	}
	return out.String()
}
