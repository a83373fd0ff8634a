package git

import (
	"errors"
	"fmt"
	"path/filepath"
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
	Home string // It stands for the "~" that starts a value.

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
