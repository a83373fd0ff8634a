package git

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

type pieceKind int

const (
	filler  pieceKind = iota // The piece is a blank line, a comment, or text that git would refuse.
	heading                  // The piece is the name of a section, in brackets.
	setting                  // The piece is a key and its value, which may span lines.
)

// piece is a stretch of a config file. The texts of a file's pieces add up to the file.
type piece struct {
	kind    pieceKind
	text    string
	section string // The piece begins or lies in this section, which is named as in `git config --list`.
	key     string // This is the whole name of a setting, as in `git config --list`.
	value   string
	bare    bool // The setting has no "=", which means true.
}

const blanks = " \t\r"

// parseConfig reads the syntax of git-config(1).
func parseConfig(data []byte) (pieces []piece) {
	text := string(data)
	if rest, marked := strings.CutPrefix(text, "\ufeff"); marked {
		pieces = append(pieces, piece{text: "\ufeff"})
		text = rest
	}
	section := ""
	for text != "" {
		p := piece{section: section}
		start := strings.TrimLeft(text, blanks)
		rest := afterLine(start)
		if name, after, ok := cutHeading(start); ok {
			section = name
			p.kind, p.section = heading, name
			rest = after
		} else if name, after := cutName(start, "-"); name != "" {
			p.kind, p.key = setting, section+"."+name
			value, assigned := strings.CutPrefix(strings.TrimLeft(after, blanks), "=")
			p.bare = !assigned
			if assigned {
				p.value, rest = cutValue(value)
			}
		}
		p.text = text[:len(text)-len(rest)]
		pieces = append(pieces, p)
		text = rest
	}
	return pieces
}

func afterLine(text string) string {
	_, rest, _ := strings.Cut(text, "\n")
	return rest
}

// cutName takes letters, digits and the given marks, and gives them in lower case.
func cutName(text, marks string) (name, rest string) {
	rest = strings.TrimLeftFunc(text, func(r rune) bool {
		letter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		digit := r >= '0' && r <= '9'
		return letter || digit || strings.ContainsRune(marks, r)
	})
	return strings.ToLower(text[:len(text)-len(rest)]), rest
}

// cutHeading reads a section's heading. It takes the end of the line too, unless more is written there.
func cutHeading(text string) (section, rest string, ok bool) {
	if !strings.HasPrefix(text, "[") {
		return "", "", false
	}
	section, rest = cutName(text[1:], "-.")
	if quoted, found := strings.CutPrefix(strings.TrimLeft(rest, blanks), `"`); found {
		var name []byte
		for ; quoted != "" && quoted[0] != '"' && quoted[0] != '\n'; quoted = quoted[1:] {
			if quoted[0] == '\\' && len(quoted) > 1 {
				quoted = quoted[1:]
			}
			name = append(name, quoted[0])
		}
		section += "." + string(name)
		rest = strings.TrimPrefix(quoted, `"`)
	}
	rest, ok = strings.CutPrefix(rest, "]")
	if next, ends := strings.CutPrefix(strings.TrimLeft(rest, blanks), "\n"); ends {
		rest = next
	}
	return section, rest, ok
}

// cutValue reads a value up to the end of its last line.
func cutValue(text string) (value, rest string) {
	var out []byte
	quoted := false
	solid := 0 // Blanks beyond this length are dropped if nothing follows them.
	for text != "" {
		c := text[0]
		text = text[1:]
		switch {
		case c == '\n':
			return string(out[:solid]), text
		case !quoted && (c == '#' || c == ';'):
			return string(out[:solid]), afterLine(text)
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c == '\\' && (strings.HasPrefix(text, "\n") || strings.HasPrefix(text, "\r\n")):
			text = afterLine(text)
		case c == '\\' && text != "":
			out = append(out, unescape(text[0]))
			text = text[1:]
		default:
			out = append(out, c)
		}
		solid = len(out)
	}
	return string(out[:solid]), ""
}

func unescape(c byte) byte {
	if at := strings.IndexByte("ntb", c); at >= 0 {
		return "\n\t\b"[at]
	}
	return c
}

// configValue gives the last value of a key, since git uses the last.
func configValue(pieces []piece, key string) (value string) {
	for _, p := range pieces {
		if p.key == key {
			value = p.value
		}
	}
	return value
}

// joinConfig gives the text of some pieces. It adds a newline to a piece that once ended its file and now does not.
func joinConfig(pieces []piece) []byte {
	out := []byte{}
	for i, p := range pieces {
		out = append(out, p.text...)
		open := p.kind != heading && p.text != "\ufeff" && !strings.HasSuffix(p.text, "\n")
		if open && i < len(pieces)-1 {
			out = append(out, '\n')
		}
	}
	return out
}

// PlainConfig is the least that the config of a repository must say, given the length of its IDs.
func PlainConfig(hexLength int) string {
	if hexLength == 64 {
		return "[core]\n\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n"
	}
	return "[core]\n\trepositoryformatversion = 0\n"
}

// settingLine writes a setting as git does.
func settingLine(name, value string) string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`).Replace(value)
	if strings.ContainsAny(value, "#;\r") || strings.TrimSpace(value) != value {
		escaped = `"` + escaped + `"`
	}
	return "\t" + name + " = " + escaped + "\n"
}

// Setting is one line of `git config --list`. A key that is given no value has the value "true".
type Setting struct{ Key, Value string }

func (p piece) asSetting() Setting {
	if p.bare {
		return Setting{p.key, "true"}
	}
	return Setting{p.key, p.value}
}

// Settings lists what a config file sets, in order. With an error, git may read the
// file otherwise or not at all, and the list is only as much as could be made out.
func Settings(data []byte) (settings []Setting, err error) {
	if slices.Contains(data, 0) { // Git cuts names and values short there.
		err = errors.New("it holds a NUL byte")
	}
	line := 1
	for _, p := range parseConfig(data) {
		if p.kind == setting {
			settings = append(settings, p.asSetting())
		}
		if err == nil && !p.isWellFormed() {
			err = fmt.Errorf("line %d is not in git's syntax", line)
		}
		line += strings.Count(p.text, "\n")
	}
	return settings, err
}

func (p piece) isWellFormed() bool {
	text := strings.Trim(p.text, blanks+"\n")
	switch {
	case p.kind == filler:
		return text == "" || p.text == "\ufeff" || text[0] == '#' || text[0] == ';'
	case p.bare:
		_, rest := cutName(text, "-")
		return p.section != "" && rest == ""
	}
	return p.section != ""
}

// KeepSettings gives a config file without the settings that keep rejects, and without text that git would refuse.
func KeepSettings(data []byte, keep func(Setting) bool) []byte {
	pieces := slices.DeleteFunc(parseConfig(data), func(p piece) bool {
		return !p.isWellFormed() || p.kind == setting && !keep(p.asSetting())
	})
	kept := joinConfig(pieces)

	// With a heading gone, the settings under it would fall to the heading before.
	settings, err := Settings(kept)
	if err != nil || slices.ContainsFunc(settings, func(s Setting) bool { return !keep(s) }) {
		return []byte{}
	}
	return kept
}

const (
	maxIncludeDepth = 10 // Git goes no deeper.
	maxIncluded     = 64
	maxConfigSize   = 4 << 20
)

// ConfigReader gathers the settings of config files, and of the files that those include. It takes every
// value and follows every include, whichever counts now, since a checkout can change that.
type ConfigReader struct {
	Home string // Home stands for the "~" that starts a value.

	Settings []Setting
	Included []string // These paths are absolute, and need not be real or exist.
}

// ReadCheckout reads the config that belongs to one checkout, which is not counted as included.
func (r *ConfigReader) ReadCheckout(place Place) {
	r.read(place.Common+"/config", 0)
	r.read(place.Own+"/config.worktree", 0)
}

// Include reads a file by its absolute path, unless it has done so before.
func (r *ConfigReader) Include(path string) { r.include(path, 0) }

func (r *ConfigReader) include(path string, depth int) {
	tooMany := depth > maxIncludeDepth || len(r.Included) == maxIncluded
	if filepath.IsAbs(path) && !tooMany && !slices.Contains(r.Included, path) {
		r.Included = append(r.Included, path)
		r.read(path, depth)
	}
}

func (r *ConfigReader) read(path string, depth int) {
	file, _ := readFileUpTo(path, maxConfigSize) // Git itself says what is wrong with a file.
	settings, _ := Settings(file.Data)
	for _, s := range settings {
		if rest, inHome := strings.CutPrefix(s.Value, "~/"); inHome {
			s.Value = r.Home + "/" + rest
		}
		r.Settings = append(r.Settings, s)

		isConditional := strings.HasPrefix(s.Key, "includeif.") && strings.HasSuffix(s.Key, ".path")
		includes := s.Key == "include.path" || isConditional
		if includes && s.Value != "" {
			r.include(joinTo(filepath.Dir(path), s.Value), depth+1)
		}
	}
}
