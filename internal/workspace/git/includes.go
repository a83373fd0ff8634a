package git

import (
	"path/filepath"
	"slices"
	"strings"
)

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
			r.include(from(filepath.Dir(path), s.Value), depth+1)
		}
	}
}
