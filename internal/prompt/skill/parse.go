package skill

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// These bound the characters of a name and of a description, as the Agent Skills format does.
const (
	maxName        = 64
	maxDescription = 1024
)

// lineError is a fault in one line of a SKILL.md.
type lineError struct {
	line   int
	reason string
}

func (e lineError) Error() string { return e.reason }

// parse reads a SKILL.md. If the file gives no name, its folder's name is used.
func parse(text, folder string) (Skill, error) {
	if before, _, found := strings.Cut(text, "\x00"); found {
		return Skill{}, lineError{strings.Count(before, "\n") + 1, "it is not text; save it as UTF-8"}
	}
	fields, body, err := split(strings.Split(strings.ReplaceAll(text, "\r", "\n"), "\n"))
	if err != nil {
		return Skill{}, err
	}
	s := Skill{Body: strings.TrimSpace(body)}

	name := fields["name"]
	s.Name = strings.ReplaceAll(cmp.Or(name.value(), oneLine(folder)), " ", "-")
	if s.Name == "" || utf8.RuneCountInString(s.Name) > maxName || strings.ContainsAny(s.Name, `<>"`) {
		return s, lineError{max(name.line, 1), fmt.Sprintf(`the name %.80q must have 1 to %d characters, and none of <>"`, s.Name, maxName)}
	}

	opening, _, _ := strings.Cut(s.Body, "\n")
	s.Description = shorten(cmp.Or(fields["description"].prose(), oneLine(strings.TrimLeft(opening, "# "))), maxDescription)
	if s.Description == "" {
		return s, lineError{1, "it has neither a description nor instructions"}
	}

	switch manual := fields["disable-model-invocation"]; strings.ToLower(manual.value()) {
	case "true", "yes", "on", "1":
		s.Manual = true
	case "false", "no", "off", "0", "":
	default:
		return s, lineError{manual.line, fmt.Sprintf("disable-model-invocation is %.40q, and must be true or false", manual.value())}
	}
	return s, nil
}

// split parts the front matter, if there is any, from the body.
func split(lines []string) (map[string]field, string, error) {
	start := 0
	for start < len(lines)-1 && oneLine(lines[start]) == "" {
		start++
	}
	if !isFence(oneLine(lines[start])) {
		return nil, strings.Join(lines, "\n"), nil
	}
	margin := indent(lines[start])
	for end := start + 1; end < len(lines); end++ {
		if indent(lines[end]) <= margin && isFence(strings.TrimSpace(lines[end])) {
			return gather(lines[start+1:end], start+2), strings.Join(lines[end+1:], "\n"), nil
		}
	}
	return nil, "", lineError{start + 1, "the front matter that starts here has no closing ---"}
}

func isFence(line string) bool { return len(line) >= 3 && strings.Trim(line, "-") == "" }

func indent(line string) int { return len(line) - len(strings.TrimLeftFunc(line, unicode.IsSpace)) }

// field is what follows a key, as it was written.
type field struct {
	line  int
	lines []string
}

// gather cuts front matter into its top-level fields. Much of what people write
// is not valid YAML as a whole, and a fault in one field must not cost the others.
func gather(lines []string, first int) map[string]field {
	fields, current, margin := map[string]field{}, "", -1
	for i, line := range lines {
		key, rest, found := strings.Cut(line, ":")
		key = strings.ToLower(strings.Trim(strings.TrimSpace(key), `"'`))
		switch {
		case strings.HasPrefix(line, "#"):
		case found && !strings.Contains(key, " ") && (margin < 0 || indent(line) <= margin):
			current, margin = strings.ReplaceAll(key, "_", "-"), max(margin, indent(line))
			fields[current] = field{first + i, []string{strings.TrimSpace(rest)}}
		case current != "":
			f := fields[current]
			f.lines = append(f.lines, strings.TrimSpace(line))
			fields[current] = f
		}
	}
	return fields
}

// value reads a field as a YAML scalar or, failing that, as it stands.
func (f field) value() string {
	// The lines have lost their indentation, of which a block's header may give the width.
	if len(f.lines) > 0 && isBlockHeader(f.lines[0]) {
		return oneLine(strings.Join(f.lines[1:], " "))
	}
	var v struct{ V string }
	if yaml.Unmarshal([]byte("v: "+strings.Join(f.lines, "\n  ")), &v) == nil {
		return oneLine(v.V)
	}
	text := f.literal()
	if n := len(text); n > 1 && text[0] == text[n-1] && strings.ContainsAny(text[:1], `"'`) {
		return text[1 : n-1] // The value is quoted, and has the same quotes inside.
	}
	return text
}

func isBlockHeader(line string) bool {
	return line != "" && strings.ContainsAny(line[:1], "|>") && strings.Trim(line[1:], "+-123456789") == ""
}

// prose is [field.value] for a sentence, in which "issue #12" starts no comment.
func (f field) prose() string {
	if text := f.literal(); text != "" && !strings.ContainsAny(text[:1], `"'|>`) {
		return text
	}
	return f.value()
}

func (f field) literal() string { return oneLine(strings.Join(f.lines, " ")) }

func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r == '\uFEFF' || r == '\u200B'
	}), " ")
}

func shorten(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return fmt.Sprintf("%.*s…", limit-1, text)
}
