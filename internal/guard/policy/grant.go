package policy

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Grants are stored in logs and compared as text, so the forms that this file
// writes can be added to but never changed.

// maxGrant is the longest command or arguments that a person is asked to read
// in a grant.
const maxGrant = 1000

func readable(text string) bool {
	return text != "" && len(text) <= maxGrant && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// pathGrant is "read(PATH)" or "write(PATH)", where the suffix follows the path.
func pathGrant(at place, write bool, suffix string) string {
	var b strings.Builder
	b.WriteString(verb(write) + "(")
	for _, c := range []byte(at.anchored()) {
		if strings.IndexByte(`*?[]{}\`, c) >= 0 {
			b.WriteByte('\\')
		}
		b.WriteByte(c)
	}
	if grant := b.String() + suffix + ")"; readable(grant) {
		return grant
	}
	return ""
}

// commandGrant is "exact(COMMAND) in FOLDER".
func commandGrant(command string, dir place) string {
	if !readable(command) || !readable(dir.anchored()) {
		return ""
	}
	return "exact(" + command + ") in " + dir.anchored()
}

// accessGrant is "ACCESS for exact(SCRIPT)".
func accessGrant(access, script string) string {
	if script = strings.Trim(script, " \n"); access == "" || !readable(script) {
		return ""
	}
	return access + " for exact(" + script + ")"
}

// callGrant is "TOOL with ARGUMENTS". Only spacing is dropped from the
// arguments: decoding them could make two numbers, or two repeats of a key, one.
func callGrant(tool string, input json.RawMessage) string {
	if len(input) == 0 {
		input = json.RawMessage("{}")
	}
	var compact bytes.Buffer
	if json.Compact(&compact, input) != nil || !readable(compact.String()) {
		return ""
	}
	return tool + " with " + compact.String()
}
