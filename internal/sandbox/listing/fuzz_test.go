package listing_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/sandbox/listing"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte("f 644 3 7 1.5 2.0000000010\x00./a/\xff\x00\x00l 777 1 8 1 2\x00b\x00../a\x00"))
	f.Add([]byte("d 755 0 1 1 1\x00./../a\x00\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := listing.Parse(data)
		if err != nil {
			return
		}
		for _, e := range entries {
			if !filepath.IsLocal(e.Path) || filepath.Clean(e.Path) != e.Path || e.Bytes < 0 {
				t.Fatalf("%+v cannot be in a workspace", e)
			}
			e.Modified, e.Changed = max(e.Modified, 0), max(e.Changed, 0)
			letter := map[fs.FileMode]string{0: "f", fs.ModeDir: "d", fs.ModeSymlink: "l", fs.ModeIrregular: "p"}[e.Type]
			printed := fmt.Appendf(nil, "%s %o %d %d %d.%09d0 %d.%09d0\x00./%s\x00%s\x00",
				letter, uint32(e.Perm), e.Bytes, e.Inode, e.Modified/1e9, e.Modified%1e9, e.Changed/1e9, e.Changed%1e9, e.Path, e.Target)
			if again, _, err := listing.Next(printed); err != nil || again != e {
				t.Fatalf("%#v came back as %#v, %v", e, again, err)
			}
		}
	})
}
