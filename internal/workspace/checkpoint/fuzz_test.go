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
	cache := filepath.Join(f.TempDir(), "cache")
	f.Fuzz(func(t *testing.T, data []byte) {
		load := func(body []byte) node {
			body = append([]byte{cacheFormat}, body...)
			if err := os.WriteFile(cache, binary.BigEndian.AppendUint32(body, crc32.ChecksumIEEE(body)), 0o600); err != nil {
				t.Fatal(err)
			}
			w := Workspace{Cache: cache}
			w.loadCache()
			return w.root
		}
		root := load(data)
		if saved := appendNode(nil, &root); !reflect.DeepEqual(root, node{}) && (len(saved) > len(data) || !reflect.DeepEqual(load(saved), root)) {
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

// FuzzIndex requires that a git index which is cut short gives some of the paths of the whole, and no others.
func FuzzIndex(f *testing.F) {
	head := strings.Repeat("\x00", 62)
	f.Add([]byte("DIRC\x00\x00\x00\x02\x00\x00\x00\x02"+head+"a\x00"+head+"b/c\x00\x00\x00\x00\x00\x00\x00"), uint16(80))
	f.Add([]byte("DIRC\x00\x00\x00\x04\x00\x00\x00\x02"+head+"\x00a/b\x00"+head+"\x01c\x00sum"), uint16(90))
	f.Fuzz(func(t *testing.T, index []byte, cut uint16) {
		all := indexNames(index, 20)
		if some := indexNames(index[:min(int(cut), len(index))], 20); len(some) > len(all) || !slices.Equal(some, all[:len(some)]) || len(all) > len(index)/62 {
			t.Fatalf("the whole has %q, and its start %q", all, some)
		}
	})
}
