package policy_test

import (
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
)

func singleQuoted(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

// fenced opens nothing outside a root, since the machine's own files come and go.
type fenced struct {
	sandbox.Files
	root string
}

func (f fenced) Open(path string) (fs.File, error) {
	if !strings.HasPrefix(path, f.root) {
		return nil, fs.ErrNotExist
	}
	return f.Files.Open(path)
}

// FuzzJudge only judges its input, and never runs it.
func FuzzJudge(f *testing.F) {
	for _, row := range table(f) {
		f.Add(row.command)
	}
	base := newWorld(f)
	base.Files = fenced{base.Files, base.root}
	ask, auto := base.in(ask), base.in(auto)
	ruled := base.in(policy.ModeAuto, "deny bash(rm)", "deny bash(git push)", "ask read(*.md)", "allow bash(make)")
	all := base.in(policy.ModeAll, "deny bash(rm)", "deny bash(git push)")

	f.Fuzz(func(t *testing.T, command string) {
		if command == "" {
			return
		}
		for _, w := range []world{ask, auto, ruled} {
			r := bash(command)
			v := w.Judge(r)
			if again := w.Judge(r); !reflect.DeepEqual(v, again) {
				t.Fatalf("two verdicts: %+v and %+v", v, again)
			}
			strictest := policy.Allow
			for _, finding := range v.Findings {
				strictest = max(strictest, finding.Effect)
			}
			if v.Effect != strictest || v.Reason == "" || v.Effect != policy.Ask && v.Grants != nil {
				t.Fatalf("inconsistent verdict: %+v", v)
			}
			if r.Grants = v.Grants; v.Grants != nil && w.Judge(r).Effect != policy.Allow {
				t.Fatalf("grants %q do not suffice", v.Grants)
			}
		}
		if auto.Judge(bash(command)).Effect > ask.Judge(bash(command)).Effect {
			t.Fatal("auto is stricter than ask")
		}
		stays := []string{"rm x\n" + command, "eval " + singleQuoted(command) + "; git push"}
		if all.Judge(bash(command)).Effect == policy.Deny {
			quoted := singleQuoted(command)
			stays = append(stays, "ls\n"+command, "true && bash -c -- "+quoted, "echo $(eval -- "+quoted+")", "env A=1 timeout 5 bash -c -- "+quoted+" | cat")
		}
		for _, script := range stays {
			if v := all.Judge(bash(script)); v.Effect != policy.Deny {
				t.Fatalf("%q is not denied: %+v", script, v)
			}
		}
	})
}

func hugeScripts() map[string]string {
	const n = 50_000
	return map[string]string{
		"long":          "echo " + strings.Repeat("x", 1<<20),
		"subshells":     strings.Repeat("( ", n) + "ls" + strings.Repeat(" )", n),
		"substitutions": strings.Repeat("$(", n) + "ls" + strings.Repeat(")", n),
		"chain":         strings.Repeat("ls&&", n) + "ls",
		"list":          strings.Repeat("ls;", n),
		"arithmetic":    "echo $((" + strings.Repeat("1+", n) + "1))",
		"wrappers":      strings.Repeat("env ", n) + "ls",
		"evals":         strings.Repeat("eval ", n) + "ls",
		"braces":        "echo " + strings.Repeat("{", n),
		"sequence":      "echo {1..999999999}",
		"paths":         "cat " + strings.Repeat("a/b ", n),
		"globs":         "cat " + strings.Repeat("*/../", 30) + "*",
		"loops":         strings.Repeat("while :; do cd src; ", 40) + strings.Repeat("done; ", 40),
	}
}

func TestHugeScriptsAsk(t *testing.T) {
	w := newWorld(t).in(policy.ModeAuto)
	for name, command := range hugeScripts() {
		if v := w.Judge(bash(command)); v.Effect != policy.Ask || v.Grants != nil || len(v.Reason) > 5000 {
			t.Errorf("%s: %s with %d grants: %.200s", name, v.Effect, len(v.Grants), v.Reason)
		}
	}
}
