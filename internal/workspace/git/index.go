// Package git reads and edits the files in which git keeps its state, and moves commits between repositories.
// It knows nothing of sessions. Only Repo may run the git program.
// Wherever a function takes a file's bytes, nil means that the file is absent.
package git

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
)

// The layout is that of gitformat-index(5).
const (
	headerSize = 12
	statSize   = 40
	mtimeAt    = 8
	modeAt     = 24
	sizeAt     = 36

	flagExtended = 0x4000
	maskStage    = 0x3000
	maskLength   = 0x0fff

	flagIntentToAdd  = 0x2000
	flagSkipWorktree = 0x4000

	modeFolder    = 0o040000
	modeSubmodule = 0o160000
)

var errDamagedIndex = errors.New("git's index is damaged")

// entry is one stage of one path.
type entry struct {
	name     string
	stat     [statSize]byte // The mode is among these bytes.
	object   []byte
	flags    uint16 // They hold the stage and assume-valid.
	extended uint16 // They hold intent-to-add and skip-worktree.
}

func (e entry) mode() uint32 { return binary.BigEndian.Uint32(e.stat[modeAt:]) }
func (e entry) stage() int   { return int(e.flags & maskStage >> 12) }

// sparse reports whether the entry stands for a whole folder. Its name ends in a slash.
func (e entry) sparse() bool { return e.mode() == modeFolder }

func (e entry) same(other entry) bool {
	sameFlags := e.flags == other.flags && e.extended == other.extended
	return sameFlags && e.mode() == other.mode() && bytes.Equal(e.object, other.object)
}

func (e entry) withoutStat() entry {
	mode := e.mode()
	e.stat = [statSize]byte{}
	binary.BigEndian.PutUint32(e.stat[modeAt:], mode)
	return e
}

func compareEntries(a, b entry) int {
	return cmp.Or(strings.Compare(a.name, b.name), a.stage()-b.stage())
}

// indexFile is a parsed index. Its zero value stands for an absent index.
type indexFile struct {
	version  uint32
	hashSize int
	entries  []entry
	link     []byte // This extension ties a split index to its shared part.
	resolved []byte // This extension remembers resolved conflicts, and is no cache.
}

// TrackedPath is a path that an index holds.
type TrackedPath struct {
	Name    string // Name counts from the top of the repository, and ends in a slash if it stands for a whole sparse folder.
	LeftOut bool   // Git does not expect the path on disk, as in a sparse checkout.
}

// Tracked lists the paths of an index in order, or as many as can be read. If the index is split, shared reads a file beside it.
func Tracked(index []byte, shared func(name string) []byte) []TrackedPath {
	parsed, err := readIndex(index, shared)
	if err != nil {
		parsed, _ = parseIndex(index)
		parsed.entries = slices.DeleteFunc(parsed.entries, func(e entry) bool { return e.name == "" })
		slices.SortFunc(parsed.entries, compareEntries)
	}
	paths := make([]TrackedPath, len(parsed.entries))
	for i, e := range parsed.entries {
		paths[i] = TrackedPath{Name: e.name, LeftOut: e.extended&flagSkipWorktree != 0}
	}
	return paths
}

// readIndex gives all the entries of an index in order, with those of its shared part.
func readIndex(data []byte, shared func(name string) []byte) (indexFile, error) {
	if len(data) == 0 {
		return indexFile{}, nil
	}
	index, err := parseIndex(data)
	if err == nil && index.link != nil {
		err = index.joinShared(shared)
	}
	if err != nil {
		return indexFile{}, err
	}
	for i, e := range index.entries {
		inOrder := i == 0 || compareEntries(index.entries[i-1], e) < 0
		if e.name == "" || !inOrder {
			return indexFile{}, errDamagedIndex
		}
	}
	return index, nil
}

// parseIndex tries both hash sizes, since the file does not state its own. With
// an error it returns the attempt that read the most entries.
func parseIndex(data []byte) (indexFile, error) {
	short, shortErr := parseIndexAs(data, sha1.Size)
	if shortErr == nil {
		return short, nil
	}
	long, longErr := parseIndexAs(data, sha256.Size)
	if longErr == nil || len(long.entries) > len(short.entries) {
		return long, longErr
	}
	return short, shortErr
}

func parseIndexAs(data []byte, hashSize int) (indexFile, error) {
	index := indexFile{hashSize: hashSize}
	if len(data) < headerSize || string(data[:4]) != "DIRC" {
		return index, errDamagedIndex
	}
	index.version = binary.BigEndian.Uint32(data[4:])
	if index.version < 2 || index.version > 4 {
		return index, fmt.Errorf("git's index has the unknown version %d", index.version)
	}
	rest, err := index.parseEntries(data[headerSize:], binary.BigEndian.Uint32(data[8:]))
	if err != nil || len(rest) < hashSize {
		return index, errDamagedIndex
	}
	body, trailer := data[:len(data)-hashSize], data[len(data)-hashSize:]
	if !allZero(trailer) && !bytes.Equal(trailer, checksum(body, hashSize)) {
		return index, errDamagedIndex
	}
	err = index.parseExtensions(rest[:len(rest)-hashSize])
	return index, err
}

func (x *indexFile) parseEntries(data []byte, count uint32) (rest []byte, err error) {
	// Version 4 shares the starts of names, so a small file could ask for much memory.
	room := 64 * len(data)
	x.entries = make([]entry, 0, min(int(count), len(data)/(statSize+x.hashSize)))
	previous := ""
	for range count {
		e, size := x.parseEntry(data, previous)
		room -= len(e.name)
		if size == 0 || room < 0 {
			return nil, errDamagedIndex
		}
		x.entries = append(x.entries, e)
		previous = e.name
		data = data[size:]
	}
	return data, nil
}

// parseEntry returns a size of zero if data does not begin with an entry.
func (x *indexFile) parseEntry(data []byte, previous string) (e entry, size int) {
	at := statSize + x.hashSize
	if len(data) < at+4 {
		return entry{}, 0
	}
	copy(e.stat[:], data)
	e.object = data[statSize:at]
	flags := binary.BigEndian.Uint16(data[at:])
	e.flags = flags &^ (flagExtended | maskLength)
	at += 2
	if flags&flagExtended != 0 {
		e.extended = binary.BigEndian.Uint16(data[at:])
		at += 2
	}
	kept := ""
	if x.version == 4 {
		drop, width := readVarint(data[at:])
		if width == 0 || drop > len(previous) {
			return entry{}, 0
		}
		kept = previous[:len(previous)-drop]
		at += width
	}
	end := bytes.IndexByte(data[at:], 0)
	if end < 0 {
		return entry{}, 0
	}
	e.name = kept + string(data[at:at+end])
	size = at + end + 1
	if x.version < 4 {
		size = (size + 7) &^ 7
	}
	if size > len(data) || int(flags&maskLength) != min(len(e.name), maskLength) {
		return entry{}, 0
	}
	return e, size
}

func (x *indexFile) parseExtensions(data []byte) error {
	for len(data) > 0 {
		if len(data) < 8 {
			return errDamagedIndex
		}
		name, size := string(data[:4]), int(binary.BigEndian.Uint32(data[4:]))
		if size < 0 || size > len(data)-8 {
			return errDamagedIndex
		}
		optional := name[0] >= 'A' && name[0] <= 'Z'
		switch {
		case name == "link":
			x.link = data[8 : 8+size]
		case name == "REUC":
			x.resolved = data[8 : 8+size]
		case name != "sdir" && !optional:
			return fmt.Errorf("git's index has the unknown extension %q", name)
		}
		data = data[8+size:]
	}
	return nil
}

// encode writes a whole index, with no caches, in version 4 if it was read in
// that and otherwise in the lowest version that holds its flags.
func (x *indexFile) encode() []byte {
	version := uint32(2)
	if x.version == 4 {
		version = 4
	} else if slices.ContainsFunc(x.entries, func(e entry) bool { return e.extended != 0 }) {
		version = 3
	}
	out := append(make([]byte, 0, 64+96*len(x.entries)), "DIRC"...)
	out = binary.BigEndian.AppendUint32(out, version)
	out = binary.BigEndian.AppendUint32(out, uint32(len(x.entries)))
	previous := ""
	for _, e := range x.entries {
		out = appendEntry(out, e, version, previous)
		previous = e.name
	}
	if len(x.resolved) > 0 {
		out = appendExtension(out, "REUC", x.resolved)
	}
	if slices.ContainsFunc(x.entries, entry.sparse) {
		out = appendExtension(out, "sdir", nil)
	}
	return append(out, checksum(out, x.hashSize)...)
}

func appendEntry(out []byte, e entry, version uint32, previous string) []byte {
	start := len(out)
	out = append(out, e.stat[:]...)
	out = append(out, e.object...)
	flags := e.flags | uint16(min(len(e.name), maskLength))
	if e.extended == 0 {
		out = binary.BigEndian.AppendUint16(out, flags)
	} else {
		out = binary.BigEndian.AppendUint16(out, flags|flagExtended)
		out = binary.BigEndian.AppendUint16(out, e.extended)
	}
	if version < 4 {
		out = append(out, e.name...)
		return append(out, make([]byte, 8-(len(out)-start)%8)...)
	}
	kept := 0
	for kept < min(len(previous), len(e.name)) && previous[kept] == e.name[kept] {
		kept++
	}
	out = appendVarint(out, len(previous)-kept)
	out = append(out, e.name[kept:]...)
	return append(out, 0)
}

func appendExtension(out []byte, name string, body []byte) []byte {
	out = append(out, name...)
	out = binary.BigEndian.AppendUint32(out, uint32(len(body)))
	return append(out, body...)
}

// readVarint reads the offset encoding of gitformat-pack(5). The width is zero if there is no number.
func readVarint(data []byte) (value, width int) {
	for i, b := range data[:min(len(data), 4)] {
		value |= int(b & 0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}

func appendVarint(out []byte, value int) []byte {
	start := len(out)
	out = append(out, byte(value&0x7f))
	for value >>= 7; value > 0; value >>= 7 {
		value--
		out = append(out, 0x80|byte(value&0x7f))
	}
	slices.Reverse(out[start:])
	return out
}

func newHash(size int) hash.Hash {
	if size == sha256.Size {
		return sha256.New()
	}
	return sha1.New()
}

func checksum(data []byte, hashSize int) []byte {
	sum := newHash(hashSize)
	sum.Write(data)
	return sum.Sum(nil)
}

func allZero(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}
