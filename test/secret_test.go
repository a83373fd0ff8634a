package test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	belayToken = "token-7c1e09b4a6d3f258"
	// A command prints these in two pieces, with a save of its output in between.
	shapeStart, shapeEnd = "ghp" + "_Zx81LmQ4vB7nK2pT", "9wR5yU3aC6dF0gH1jS4e"
)

// list gives the files under a folder.
func (w *world) list(dir string) (files []string) {
	w.must(filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files = append(files, path)
		}
		return err
	}))
	return files
}

func TestPlantedSecretsAreNowhereInTheHome(t *testing.T) {
	const shape = shapeStart + shapeEnd
	all := dummyKey + " " + belayToken + " " + shape
	split := bash("echo run >> runs; cat start; sleep 0.3; cat end; until [ -e go ]; do sleep 0.02; done")
	w := newWorld(t,
		reply{Text: all, Reasoning: all, Calls: []call{read("notes"), bash("env > seen; cat notes"), write("made", all)}}, say(all),
		calls(split), calls(split),
		reply{Status: 401, Body: `{"error":{"message":"bad key: ` + all + `"}}`})
	w.env["BELAY_TOKEN"], w.env["COPY"] = belayToken, "Bearer "+dummyKey
	w.configure("checkpoints = false") // Checkpoints hold the workspace's files as they are.
	w.write("notes", all)
	w.write("start", shapeStart)
	w.write("end", shapeEnd+"\nprinted\n")
	clean := func(r result) {
		w.Helper()
		text := r.stdout + r.stderr + string(w.lastRequest().Body)
		for _, file := range w.list(w.home) {
			text += w.read(file)
		}
		for _, secret := range []string{dummyKey, belayToken, shapeStart[4:], shapeEnd} {
			if i := strings.Index(text, secret); i >= 0 {
				w.Errorf("%s is in %q", secret, text[max(0, i-200):i+len(secret)])
			}
		}
	}

	parked := w.belay(3, run("ask", "--json", "use "+all)...)
	for _, a := range w.approvals() {
		w.belay(0, "approve", a.Approval)
	}
	clean(w.belay(0, "resume", "s"))
	clean(parked)
	w.equal("the write's exact content", w.read("made"), all)
	w.has(w.read("seen"), "PATH=")
	w.lacks(w.read("seen"), dummyKey, belayToken)
	w.has(w.seen(), "[secret:")

	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		p := w.start(run("all", "--json", "go")...).shows(`printed\n"`)
		w.must(p.cmd.Process.Signal(signal))
		clean(p.wait(130, killed))
	}
	clean(w.belay(1, run("all", "go")...))
	clean(w.belay(0, "doctor", "--sandbox", "none"))
}
