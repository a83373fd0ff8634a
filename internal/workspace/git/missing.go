package git

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"path"
	"slices"
	"sort"
	"strconv"
	"strings"
)

// Missing gives the objects that neither the folders of objects nor their alternates hold.
// The folders need not exist, or be in a repository. The git program may not come from the folder top.
func Missing(ctx context.Context, top string, folders, objects []string) (map[string]bool, error) {
	missing := map[string]bool{}
	if len(objects) == 0 {
		return missing, nil
	}
	v := Repo{Place: Place{Top: top}}.newView(len(objects[0]))
	v.files["objects/info/alternates"] = ""
	for i, folder := range folders { // A link spares quoting the path.
		v.links[strconv.Itoa(i)] = folder
		v.files["objects/info/alternates"] += "../" + strconv.Itoa(i) + "\n"
	}
	types, err := v.types(ctx, objects)
	for _, id := range objects {
		if types[id] == "" {
			missing[id] = true
		}
	}
	return missing, err
}

// Alternates lists the folders that an alternates file in a folder of objects names.
func Alternates(folder string, file []byte) (folders []string) {
	for line := range strings.Lines(string(file)) {
		line = strings.TrimSuffix(line, "\n")
		if strings.HasPrefix(line, "../") {
			folders = append(folders, path.Join(folder, line)) // The folder itself may be absent.
		} else if line != "" && line[0] != '#' {
			folders = append(folders, joinTo(folder, line))
		}
	}
	return folders
}

// PackHas reports whether the index of a pack lists an object. The layout is that of gitformat-pack(5).
func PackHas(index []byte, object string) bool {
	const fanOut = 256 * 4
	id, _ := hex.DecodeString(object)
	start, stride := fanOut+4, len(id)+4 // Version 1 has an offset before each ID.
	if rest, second := bytes.CutPrefix(index, []byte("\xfftOc\x00\x00\x00\x02")); second {
		index, start, stride = rest, fanOut, len(id)
	}
	if len(id) == 0 || len(index) < start {
		return false
	}
	count := min(int(binary.BigEndian.Uint32(index[fanOut-4:])), (len(index)-start)/stride)
	_, found := sort.Find(count, func(i int) int { return bytes.Compare(id, index[start+i*stride:][:len(id)]) })
	return found
}

// RefObjects lists the objects that a ref names, or a file like HEAD, MERGE_HEAD or shallow.
func RefObjects(file []byte) []string {
	return slices.DeleteFunc(strings.Fields(string(file)), func(id string) bool { return !ValidID(id) })
}

// LogObjects lists the objects that the entries of a reflog, such as the stash, lead to.
func LogObjects(log []byte) (objects []string) {
	for _, e := range parseStash(log) {
		if strings.Trim(e.id.commit, "0") != "" {
			objects = append(objects, e.id.commit)
		}
	}
	return objects
}

// WithoutStashes gives the stash's log without the entries of some commits.
func WithoutStashes(log []byte, commits map[string]bool) []byte {
	var unwanted []byte
	for line := range bytes.Lines(log) {
		if slices.ContainsFunc(LogObjects(line), func(id string) bool { return commits[id] }) {
			unwanted = append(unwanted, line...)
		}
	}
	rest, _ := RevertStash(log, nil, unwanted)
	return rest
}

// objectsOf lists the objects that a repository must hold for some entries. A submodule's commit is
// in another repository, and a partial clone need not have fetched what is not checked out.
func objectsOf(entries []entry) (objects []string) {
	for _, e := range entries {
		if e.mode() != modeSubmodule && e.extended&(flagIntentToAdd|flagSkipWorktree) == 0 {
			objects = append(objects, hex.EncodeToString(e.object))
		}
	}
	return objects
}

// IndexObjects lists the objects that the index next needs for the entries in which it differs from now.
func IndexObjects(now, next []byte, shared func(name string) []byte) (objects []string, _ error) {
	newer, err := readIndex(next, shared)
	older, _ := readIndex(now, shared) // A damaged index counts as empty.
	for c := range changes(older.entries, newer.entries) {
		objects = append(objects, objectsOf(c.is)...)
	}
	return objects, err
}

// IndexWithout gives the index next, except that each path which would need a missing object is
// as in now, and lists those paths. It drops the extensions, which name objects too. If no
// entry is left to change, the result is now itself.
func IndexWithout(now, next []byte, missing map[string]bool, shared func(name string) []byte) (index []byte, left []string, _ error) {
	newer, err := readIndex(next, shared)
	if err != nil {
		return nil, nil, err
	}
	older, _ := readIndex(now, shared) // A damaged index counts as empty.
	var held []change
	others := false
	for c := range changes(older.entries, newer.entries) {
		if slices.ContainsFunc(objectsOf(c.is), func(id string) bool { return missing[id] }) {
			held, left = append(held, c), append(left, c.name)
		} else {
			others = true
		}
	}
	newer.entries, newer.resolved = reverted(newer.entries, held), nil
	clash := func(c change) bool {
		return slices.ContainsFunc(c.was, func(e entry) bool { return len(e.object) != newer.hashSize || clashes(newer.entries, e) })
	}
	if !others || slices.ContainsFunc(held, clash) {
		return now, left, nil
	}
	return newer.encode(), left, nil
}
