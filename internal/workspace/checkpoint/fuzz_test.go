package checkpoint

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/saved"
)

func FuzzTree(f *testing.F) {
	f.Add(encodeTree([]item{{"a", Entry{Kind: File, Mode: 0o644, Size: 3, Hash: Hash{1}}}, {"b", Entry{Kind: Link, Text: "a"}}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if items, err := decodeTree(data); err == nil {
			if again, err := decodeTree(encodeTree(items)); err != nil || !slices.Equal(again, items) {
				t.Fatalf("%v came back as %v, %v", items, again, err)
			}
		}
	})
}

// FuzzCache gives each input a right checksum. What is loaded must be whole, and no larger than the file.
func FuzzCache(f *testing.F) {
	whole := appendNode(nil, &node{item: item{"", Entry{Kind: Folder}}, children: []node{{item: item{"a", Entry{Kind: File}}, stamp: stamp{1, 2, 3}}}})
	f.Add(whole)
	f.Add(whole[:len(whole)-9])
	f.Add(binary.AppendUvarint(make([]byte, 8), 1<<60))
	folder := saved.In(f.TempDir()).Scans("/w")
	cache := folder.Stamps()
	if err := os.MkdirAll(filepath.Dir(cache), 0o700); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		load := func(body []byte) node {
			body = append([]byte{cacheFormat}, body...)
			if err := os.WriteFile(cache, binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)), 0o600); err != nil {
				t.Fatal(err)
			}
			w := Workspace{Objects: NewObjects(Storage{Folder: folder})}
			w.loadCache()
			return w.root
		}
		root := load(data)
		if again := appendNode(nil, &root); !reflect.DeepEqual(root, node{}) && (len(again) > len(data) || !reflect.DeepEqual(load(again), root)) {
			t.Fatalf("loaded %+v", root)
		}
	})
}

func FuzzMerge(f *testing.F) {
	f.Add([]byte("a\nb\nc\nd\n"), []byte("A\nb\nc\nd\n"), []byte("a\nb\nc\nD"))
	f.Add([]byte("a\r\n"), []byte(""), []byte("\xff\na\r\n"))
	f.Fuzz(func(t *testing.T, base, ours, theirs []byte) {
		if isBinary(slices.Concat(base, ours, theirs)) {
			t.Skip()
		}
		for _, other := range [][]byte{base, ours} {
			if got, ok := merge(base, ours, other); !ok || !bytes.Equal(got, ours) {
				t.Fatalf("one side's edits gave %q, %v", got, ok)
			}
		}
		got, ok := merge(base, ours, theirs)
		if swapped, swappedOK := merge(base, theirs, ours); ok != swappedOK || !bytes.Equal(got, swapped) {
			t.Fatalf("got %q, and with the sides swapped %q", got, swapped)
		}
	})
}

// FuzzPatch has git apply what is written.
func FuzzPatch(f *testing.F) {
	f.Add("a b", []byte("a\nb\r\nc"), []byte("a\n-- b\n"))
	f.Add("é\"\n", []byte("\x00a"), []byte(""))
	f.Fuzz(func(t *testing.T, name string, before, after []byte) {
		if quoted := Quote(name); quoted != name {
			if back, err := strconv.Unquote(quoted); err != nil || back != name {
				t.Fatalf("%s came back as %q, %v", quoted, back, err)
			}
		}
		dir := t.TempDir()
		name = "f" + name
		// Git refuses some names with a backslash, for the sake of Windows.
		if strings.ContainsAny(name, `/\`) || bytes.Equal(before, after) || os.WriteFile(filepath.Join(dir, name), before, 0o600) != nil {
			t.Skip()
		}
		text := patch(name, version{"100644", before}, version{"100644", after})
		git := exec.Command("git", "apply")
		git.Dir, git.Env, git.Stdin = dir, []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir)}, strings.NewReader(text)
		out, err := git.CombinedOutput()
		if got, _ := os.ReadFile(filepath.Join(dir, name)); err != nil || !bytes.Equal(got, after) {
			t.Fatalf("%q gave %q: %s", text, got, out)
		}
	})
}

func FuzzRecord(f *testing.F) {
	file := Version{Entry{Kind: File, Mode: 0o644, Size: 3, Hash: Hash{1}}, Stamp{1, 3, -5}, "id/1"}
	f.Add(AppendRecord(nil, Record{Path: "a\xff", Before: file, After: Version{Entry: Entry{Kind: Link, Text: "b"}}, Call: "c", Doubtful: true}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if record, _, err := CutRecord(string(data)); err == nil {
			if again, rest, err := CutRecord(string(AppendRecord(nil, record))); err != nil || rest != "" || again != record {
				t.Fatalf("%+v came back as %+v, %v", record, again, err)
			}
		}
	})
}
