package git

import (
	"bufio"
	"bytes"
	"io"
	"strings"
)

// ValidRef reports whether name lies under refs/ and passes git-check-ref-format(1).
func ValidRef(name string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r == 0x7f || strings.ContainsRune(`~^:?*[\`, r) }
	if !strings.HasPrefix(name, "refs/") || strings.HasSuffix(name, ".") {
		return false
	}
	if strings.ContainsFunc(name, forbidden) || strings.Contains(name, "..") || strings.Contains(name, "@{") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part[0] == '.' || strings.HasSuffix(part, ".lock") {
			return false
		}
	}
	return true
}

// ValidID reports whether id is the whole name of an object, in lower-case hex.
func ValidID(id string) bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(id, "0123456789abcdef") == ""
}

// PackedRefs maps the full name of each ref in a packed-refs file to its value.
func PackedRefs(data []byte) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(string(data)) {
		if name, id, ok := packedRef(line); ok && ValidRef(name) {
			refs[name] = id
		}
	}
	return refs
}

// DifferingRefs lists, in no order, the names that two sets of refs do not agree on.
func DifferingRefs(a, b map[string]string) (names []string) {
	for name, value := range a {
		if b[name] != value {
			names = append(names, name)
		}
	}
	for name := range b {
		if _, inBoth := a[name]; !inBoth {
			names = append(names, name)
		}
	}
	return names
}

// WithoutPackedRefs gives a packed-refs file without the named refs and their peeled lines.
func WithoutPackedRefs(data []byte, names []string) []byte {
	unwanted := map[string]bool{}
	for _, name := range names {
		unwanted[name] = true
	}
	kept := data[:0:0]
	dropping := false
	for line := range strings.Lines(string(data)) {
		if peeled := line[0] == '^'; !peeled {
			name, _, ok := packedRef(line)
			dropping = ok && unwanted[name]
		}
		if !dropping {
			kept = append(kept, line...)
		}
	}
	return kept
}

func packedRef(line string) (name, id string, ok bool) {
	id, name, ok = strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	return name, id, ok && ValidID(id)
}

// searchWindow holds several lines of packed-refs, even with the longest names.
const searchWindow = 4 << 10

// findPackedRef gives the value of one ref. It bisects a file that says it is sorted, as git's own files do.
func findPackedRef(file io.ReaderAt, size int64, name string) (id string) {
	window := make([]byte, searchWindow)
	n, _ := file.ReadAt(window, 0)
	header, _, _ := bytes.Cut(window[:n], []byte("\n"))
	sorted := bytes.HasPrefix(header, []byte("# pack-refs with:")) && bytes.Contains(header, []byte(" sorted "))

	// The ref's line, if there is one, begins at low or later, and low begins a line.
	low, high := int64(0), size
	for sorted && high-low > searchWindow {
		middle := low + (high-low)/2
		n, _ := file.ReadAt(window, middle)
		found, offset := firstPackedRef(window[:n])
		if found == "" {
			break
		}
		if found <= name {
			low = middle + int64(offset)
		} else {
			high = middle
		}
	}
	lines := bufio.NewScanner(io.NewSectionReader(file, low, size-low))
	wanted := []byte(name)
	for lines.Scan() {
		value, found, ok := bytes.Cut(lines.Bytes(), []byte(" "))
		switch order := bytes.Compare(found, wanted); {
		case !ok || lines.Bytes()[0] == '#':
		case order == 0 && ValidID(string(value)):
			return string(value)
		case order > 0 && sorted:
			return ""
		}
	}
	return ""
}

// firstPackedRef finds the first whole line with a ref, in bytes that begin anywhere in a line.
func firstPackedRef(window []byte) (name string, offset int) {
	for line := range bytes.Lines(window) {
		if whole := offset > 0 && line[len(line)-1] == '\n'; whole {
			if name, _, ok := packedRef(string(line)); ok {
				return name, offset
			}
		}
		offset += len(line)
	}
	return "", 0
}
