package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// nameFilter picks files by their paths below a folder.
type nameFilter struct {
	// patterns are the readings of one glob. Its brackets and braces may be
	// part of a name, as in app/[id]/page.tsx or {{project}}/setup.py.
	patterns []string

	anchored bool // else the pattern is for the name alone, at any depth
	lower    bool // Paths are compared in lower case.

	// malformed is set if the glob makes sense only as a name. It is the error to give if none has it.
	malformed error
}

func newNameFilter(pattern string, anchored bool) (nameFilter, error) {
	segments := strings.FieldsFunc(pattern, func(r rune) bool { return strings.ContainsRune("/{,}", r) })
	if slices.Contains(segments, "..") || strings.HasPrefix(pattern, "/") {
		return nameFilter{}, fmt.Errorf("the glob %q reaches outside the folder searched; give that folder as path", pattern)
	}
	f := nameFilter{anchored: anchored}
	if !doublestar.ValidatePattern(pattern) {
		f.malformed = fmt.Errorf("the glob %q is malformed; close each [ and {, or escape it with a backslash", pattern)
	}
	pattern = asSeen(braced(pattern, anchored))
	folders := strings.LastIndexByte(pattern, '/') + 1
	for _, plain := range []string{"", "[]", "{}", "[]{}", `[]{}\`} {
		inFolders := escaped(pattern[:folders], plain)
		for _, reading := range []string{inFolders + pattern[folders:], inFolders + escaped(pattern[folders:], plain)} {
			if doublestar.ValidatePattern(reading) && !slices.Contains(f.patterns, reading) {
				f.patterns = append(f.patterns, reading)
			}
		}
	}
	return f, nil
}

// braced puts a list of names such as "*.ts, *.tsx" into the braces that make it one glob.
func braced(glob string, anchored bool) string {
	names := strings.FieldsFunc(glob, func(r rune) bool { return r == ',' || r == '|' || r == ' ' })
	isList := len(names) > 1 && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "*.") })
	if anchored || !isList || strings.ContainsAny(glob, "{[") {
		return glob
	}
	return "{" + strings.Join(names, ",") + "}"
}

// escaped makes some characters of a glob stand for themselves.
func escaped(glob, plain string) string {
	var out strings.Builder
	for i := 0; i < len(glob); i++ {
		if strings.IndexByte(plain, glob[i]) >= 0 {
			out.WriteByte('\\')
		} else if glob[i] == '\\' && i+1 < len(glob) {
			out.WriteByte('\\')
			i++
		}
		out.WriteByte(glob[i])
	}
	return out.String()
}

// anyCase returns a filter that takes capitals for small letters.
func (f nameFilter) anyCase() nameFilter {
	lower := nameFilter{anchored: f.anchored, lower: true}
	for _, pattern := range f.patterns {
		lower.patterns = append(lower.patterns, strings.ToLower(pattern))
	}
	return lower
}

func (f nameFilter) match(rel string) bool {
	if !f.anchored {
		rel = rel[strings.LastIndexByte(rel, '/')+1:]
	}
	if rel = asSeen(rel); f.lower {
		rel = strings.ToLower(strings.TrimRight(rel, " "))
	}
	return slices.ContainsFunc(f.patterns, func(pattern string) bool {
		// What follows the last special character rules out most paths cheaply.
		suffix := pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
		return strings.HasSuffix(rel, suffix) && doublestar.MatchUnvalidated(pattern, rel)
	})
}

// tooDeep reports whether nothing in a folder can match.
func (f nameFilter) tooDeep(rel string) bool {
	return f.anchored && !slices.ContainsFunc(f.patterns, func(pattern string) bool {
		return strings.Contains(pattern, "**") || strings.Count(rel, "/") < strings.Count(pattern, "/")
	})
}
