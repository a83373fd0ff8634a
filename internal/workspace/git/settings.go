package git

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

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

	// With a heading gone, the settings under it would fall to the one before.
	settings, err := Settings(kept)
	if err != nil || slices.ContainsFunc(settings, func(s Setting) bool { return !keep(s) }) {
		return []byte{}
	}
	return kept
}
