package test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReadingAStartupFileWithASecretAsks(t *testing.T) {
	w := newWorld(t, calls(use("read", args{"path": "~/.profile"})), calls(use("read", args{"path": "~/.bashrc"})))
	w.must(os.MkdirAll(w.env["HOME"], 0o700))
	w.must(os.WriteFile(filepath.Join(w.env["HOME"], ".profile"), []byte("export EDITOR=my-editor\n"), 0o600))
	w.must(os.WriteFile(filepath.Join(w.env["HOME"], ".bashrc"), []byte("export OTHER_TOKEN=other-0451\n"), 0o600))
	w.belay(3, run("auto", "go")...)
	w.has(w.seen(), "my-editor")
	w.has(w.approvals()[0].Preview, ".bashrc")
	w.lacks(w.rawLog(), "other-0451")
}
