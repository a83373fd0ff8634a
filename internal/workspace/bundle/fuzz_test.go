package bundle

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/workspace/checkpoint"
)

// FuzzOpen zips its inputs, since changes to a zip's own bytes would only fail its checksums.
func FuzzOpen(f *testing.F) {
	const log = `{"type":"turn.started","seq":1,"prompt":"go"}`
	f.Add(`{"format":1,"events":1,"base":[{"path":"a","before":{"kind":2,"mode":511}}],"steps":[{"changes":[{"path":"\"b\\377\"","after":{"kind":3,"target":"a"}}]}]}`, log)
	f.Add(`{"events":1,"steps":[{"changes":[{"path":"a/../../.git/config","after":{"kind":1}}]}]}`, log)
	f.Add(`{"format":2,"events":1,"steps":[{"seq":1,"changes":[{"path":"../x","gap":"pushed"}],"refs":[{"name":"refs/heads/a"}]}],"git":{"moves":[{"name":"HEAD","after":"ref: refs/heads/a"}]}}`, log)
	f.Fuzz(func(t *testing.T, index, log string) {
		var file bytes.Buffer
		z := zip.NewWriter(&file)
		for name, text := range map[string]string{indexName: index, logName: log} {
			w, _ := z.CreateHeader(&zip.FileHeader{Name: name})
			_, _ = w.Write([]byte(text))
		}
		_ = z.Close()
		b, err := Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
		if err != nil {
			return
		}
		changes := slices.Concat(b.Base, b.Net())
		for _, c := range changes {
			if !filepath.IsLocal(c.Path) || strings.Contains("/"+strings.ToLower(c.Path)+"/", "/.git/") || c.After.Mode&^0o755 != 0 || c.After.Kind > checkpoint.Link {
				t.Fatalf("it may make the change %+v", c)
			}
		}
		for _, m := range b.Git.Moves {
			if m.Name != "HEAD" && (!strings.HasPrefix(m.Name, "refs/") || !filepath.IsLocal(m.Name) || strings.Contains(m.Name, "..")) {
				t.Fatalf("it may move %q", m.Name)
			}
		}
		var packed []change
		data, _ := json.Marshal(pack(checkpoint.ListOf(changes)))
		err = json.Unmarshal(data, &packed)
		if again, _ := unpack(packed); err != nil || !slices.Equal(again, checkpoint.ListOf(changes)) {
			t.Fatalf("%+v came back as %+v, %v", changes, again, err)
		}
	})
}
