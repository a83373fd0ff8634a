// Package checkpoint owns the lists of what changed in a workspace, and takes changes back. It may not write to a log.
//
// A [List] says what each path was before and after some writes. A journal makes
// a list from the writes that it sees. Where writes cannot be seen, a list is inferred
// from two scans, each of which gives the hash of a tree: a tree lists one folder,
// and names its files and folders by their hashes, so comparing two costs only
// what differs. Git is run only to ask whether the objects that a plan names exist.
package checkpoint

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

// Hash names a file's content or a tree. The zero Hash is the tree of nothing.
type Hash [32]byte

func hashFile(data []byte) Hash { return sha256.Sum256(data) }

// hashTree uses another hash function than hashFile, so that no file can pass for a tree.
func hashTree(data []byte) Hash { return sha512.Sum512_256(data) }

// String gives the hash in hex.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText is [Hash.String].
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads hex.
func (h *Hash) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil || len(raw) != len(h) {
		return fmt.Errorf("%.80q is not a hash", text)
	}
	*h = Hash(raw)
	return nil
}

// ParseHash reads a hash from an event.
func ParseHash(text string) (h Hash, err error) {
	err = h.UnmarshalText([]byte(text))
	return h, err
}

// Kind says what is at a path. The values are stored.
type Kind uint8

// These are the kinds. From Large on, something is known to be there, and its content is not held.
const (
	Absent Kind = iota
	File
	Folder
	Link
	Large      // The file was too large to save, or there was no room for it.
	Ignored    // The folder is ignored, and holds dependencies or build output.
	Unreadable // Permission to read it is lacking.
	Private    // The path is one of belay's own folders, or of the user's stores of keys.
	Git        // The path is a .git that a scan does not enter.
)

// LeftOut reports whether the content of this kind is not held.
func (k Kind) LeftOut() bool { return k >= Large }

// Entry is what is at one path. Entries are equal if nothing differs.
type Entry struct {
	Kind Kind        `json:"kind"`
	Mode fs.FileMode `json:"mode,omitzero"` // A file or a folder has permissions, setuid, setgid and sticky.
	Size int64       `json:"size,omitzero"`
	Hash Hash        `json:"hash,omitzero"`

	// Text is a link's target, the HEAD of a .git, or the time of what is left out.
	Text string `json:"-"`
}

const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky

// Shallow gives the entry without the hash of what a folder holds.
func (e Entry) Shallow() Entry {
	if e.Kind == Folder {
		e.Hash = Hash{}
	}
	return e
}

func fileOf(data []byte, mode fs.FileMode) Entry {
	return Entry{Kind: File, Mode: mode, Size: int64(len(data)), Hash: hashFile(data)}
}

// item is an entry of a tree, which is sorted by name.
type item struct {
	name string
	Entry
}

const treeFormat = 1

func encodeTree(items []item) []byte {
	b := []byte{treeFormat}
	for _, it := range items {
		b = appendItem(b, it)
	}
	return b
}

func appendItem(b []byte, it item) []byte {
	b = appendText(b, it.name)
	for _, n := range [...]uint64{uint64(it.Kind), uint64(it.Mode), uint64(it.Size)} {
		b = binary.AppendUvarint(b, n)
	}
	if it.Kind == File || it.Kind == Folder {
		return append(b, it.Hash[:]...)
	}
	return appendText(b, it.Text)
}

func appendText(b []byte, text string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(text))), text...)
}

func decodeTree(data []byte) (items []item, _ error) {
	r := reader{text: string(data)}
	if r.number() != treeFormat {
		return nil, errors.New("it was written by a newer version of belay")
	}
	for r.text != "" {
		items = append(items, r.item())
	}
	return items, r.err
}

// reader takes values off the front of a text. After an error it gives zeros.
type reader struct {
	text string
	err  error
}

func (r *reader) take(n uint64) string {
	if n > uint64(len(r.text)) {
		r.text, r.err = "", errors.New("it is cut short")
		return ""
	}
	taken := r.text[:n]
	r.text = r.text[n:]
	return taken
}

func (r *reader) number() uint64 {
	n, size := binary.Uvarint([]byte(r.text[:min(len(r.text), binary.MaxVarintLen64)]))
	if size <= 0 {
		size = len(r.text) + 1
	}
	r.take(uint64(size))
	return n
}

func (r *reader) item() item {
	it := item{name: r.take(r.number())}
	it.Kind, it.Mode, it.Size = Kind(r.number()), fs.FileMode(r.number()), int64(r.number())
	if it.Kind == File || it.Kind == Folder {
		copy(it.Hash[:], r.take(uint64(len(it.Hash))))
	} else {
		it.Text = r.take(r.number())
	}
	return it
}

func join(dir, name string) string {
	if dir == "" {
		return name
	}
	return dir + "/" + name
}

// Parent gives the folder of a path, or "" for a path at the top.
func Parent(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }

func byName(it item, name string) int { return strings.Compare(it.name, name) }
