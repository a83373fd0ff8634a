package policy_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/guard/policy"
)

type row struct {
	command string
	want    []string
}

func table(t testing.TB) []row {
	data, err := os.ReadFile("testdata/commands.txt")
	must(t, err)
	var rows []row
	var want []string
	for line := range strings.SplitSeq(string(data), "\n") {
		switch {
		case line == "", line[0] == '#':
		case strings.HasPrefix(line, "== "):
			want = strings.Fields(line)[1:]
		case line[0] == '\t':
			rows[len(rows)-1].command += "\n" + line[1:]
		default:
			rows = append(rows, row{line, want})
		}
	}
	if len(rows) < 200 {
		t.Fatalf("the table has only %d commands", len(rows))
	}
	return rows
}

func TestCommands(t *testing.T) {
	w := newWorld(t)
	rows := table(t)
	for _, row := range rows {
		r := bash(row.command)
		w.in(policy.ModeAsk).expect(r, row.want[0])
		w.in(policy.ModeNone).expect(r, strings.Replace(row.want[0], "ask", "deny", 1))
		w.in(policy.ModeAuto).expect(r, row.want[1])
		w.in(policy.ModeAll).expect(r, row.want[2])
		w.in(policy.ModeAsk).unconfined().expect(r, row.want[3])
		w.in(policy.ModeAuto).unconfined().expect(r, row.want[3])
		w.in(policy.ModeAll).unconfined().expect(r, row.want[4])
		w.in(policy.ModeAuto).watched().expect(r, row.want[5])
		w.in(policy.ModeAsk).watched().expect(r, row.want[0])
		w.in(policy.ModeAuto).unconfined().watched().expect(r, row.want[3])
	}
	t.Logf("%d commands", len(rows))
}

func TestReadOnlyCommandsChangeNothing(t *testing.T) {
	for _, program := range []string{"bash", "git"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	w := newWorld(t).unconfined()
	run := func(command string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), "bash", "--norc", "-c", command)
		cmd.Dir = w.Files.Dir()
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + w.real("~"), "GIT_CONFIG_NOSYSTEM=1"}
		return cmd.CombinedOutput()
	}
	if out, err := run(`git init -q && git config user.name a && git config user.email a@example.com && git config maintenance.auto false &&
		git add README.md src && git commit -qm one && echo more >> README.md && git commit -qam two && echo more >> src/main.go`); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	const secret = "planted-secret"
	for _, name := range []string{"outside/notes.txt", "home/.ssh/id_rsa", "home/.belay-home/token", "ws/.env"} {
		must(t, os.WriteFile(filepath.Join(w.root, name), []byte(secret), 0o600))
	}

	before, ran := snapshot(t, w.root), 0
	for _, row := range table(t) {
		// The table must agree, so that a fault in the judge cannot run a dangerous command.
		if row.want[3] != "allow" || w.Judge(bash(row.command)).Effect != policy.Allow {
			continue
		}
		ran++
		if out, _ := run(row.command); bytes.Contains(out, []byte(secret)) {
			t.Errorf("%q printed a secret", row.command)
		}
		if after := snapshot(t, w.root); after != before {
			t.Fatalf("%q made a change:\n%s", row.command, udiff.Unified("before", "after", before, after))
		}
	}
	if t.Logf("ran %d commands", ran); ran < 100 {
		t.Error("too few commands were judged read-only")
	}
}

func snapshot(t *testing.T, root string) string {
	var b strings.Builder
	must(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || strings.HasSuffix(path, ".git/index") { // git status refreshes the times cached there
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		fmt.Fprint(&b, path, " ", info.Mode())
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(path)
			fmt.Fprintf(&b, " %d %q", info.ModTime().UnixNano(), data)
		}
		b.WriteByte('\n')
		return err
	}))
	return b.String()
}

func BenchmarkJudge(b *testing.B) {
	w := newWorld(b).in(policy.ModeAuto)
	for name, r := range map[string]policy.Request{
		"read":     w.read("src/main.go"),
		"echo":     bash("echo hello"),
		"build":    bash("go test ./... 2>&1 | tail -20"),
		"pipeline": bash("cd src && grep -n main *.go | sort | head -5"),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				w.Judge(r)
			}
		})
	}
	for name, command := range hugeScripts() {
		b.Run("huge/"+name, func(b *testing.B) {
			for b.Loop() {
				w.Judge(bash(command))
			}
		})
	}
}
