package local_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// One secret of each kind: held, known by its shape, and known by its field.
const (
	heldSecret  = "held-0f3a9c71be2d4e58"
	shapeSecret = "ghp" + "_Zx81LmQ4vB7nK2pT9wR5yU3aC6dF0gH1jS4e"
	fieldSecret = "correct horse battery"
)

// holding lists the files in the home that hold a secret.
func (f *fixture) holding() (files []string) {
	err := filepath.WalkDir(f.opts.Home, func(path string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		// Through a child, since closing the database here would drop our locks on it.
		data, err := exec.Command("cat", path).Output()
		if leaks(string(data)) {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		f.t.Fatal(err)
	}
	return files
}

func leaks(text string) bool {
	return strings.Contains(text, heldSecret) || strings.Contains(text, shapeSecret) || strings.Contains(text, fieldSecret)
}

// trickle sends another model's text a byte at a time, slowly enough to be saved.
type trickle struct{ model.Model }

func (m trickle) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		for chunk, err := range m.Model.Stream(ctx, req) {
			d, ok := chunk.(model.Delta)
			for i := range len(d.Text) {
				time.Sleep(30 * time.Millisecond)
				yield(model.Delta{Part: d.Part, Text: d.Text[i : i+1]}, nil)
			}
			if !ok && !yield(chunk, err) {
				return
			}
		}
	}
}

func TestSecretsStayOutOfTheHomeAndCallsRunExactly(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		both := heldSecret + " and " + shapeSecret + " "
		input := args{"auth": args{"password": fieldSecret}, "note": both}
		var got []string
		login := funcTool("login", false, nil)
		login.Prepare = func(exact json.RawMessage) (tool.Action, error) {
			return tool.Action{Run: func(_ context.Context, c tool.Call) (tool.Result, error) {
				got = append(got, string(exact))
				for _, b := range exact {
					time.Sleep(30 * time.Millisecond)
					fmt.Fprintf(c.Output, "%c", b)
				}
				return tool.Result{Text: both}, fmt.Errorf("refused %s", fieldSecret)
			}}, nil
		}
		step := belaytest.Say(both).Call("login", input)
		step.Parts = append(step.Parts, model.Part{Kind: model.Reasoning, Text: both}, model.Part{Kind: model.Call, Tool: "login", Text: `{"token":"` + fieldSecret})
		m := belaytest.Script(step, belaytest.Say(both), hanging(both), belaytest.Call("login", input))
		f := setUp(t, local.Options{Model: trickle{m}, Tools: []tool.Tool{login}, Env: []string{"OPENAI_API_KEY=" + heldSecret}})
		f.approve = "ask"

		var shown strings.Builder
		see := func(u session.Update) {
			if d, ok := u.(session.Delta); ok {
				shown.WriteString(d.Text)
			} else {
				line, _ := json.Marshal(u)
				shown.Write(line)
			}
		}
		clean := func(when string) {
			t.Helper()
			if files := f.holding(); len(files) > 0 || leaks(shown.String()) || leaks(transcript(last(m.Requests()))) {
				t.Fatalf("%s: secrets are in %v, in a request or in:\n%s", when, files, &shown)
			}
		}

		asked := f.runSeeing(t.Context(), "Use "+both, see).Approvals[0]
		waiting := f.holding()
		if info, err := os.Stat(waiting[0]); err != nil || len(waiting) != 1 || info.Mode().Perm() != 0o600 {
			t.Fatalf("while parked, secrets are in %v: %v, %v", waiting, info, err)
		}
		f = f.another()
		if _, err := f.Answer(t.Context(), session.Answer{Approval: asked.Approval, Decision: session.Allow, Reason: both}); err != nil {
			t.Fatal(err)
		}
		if _, err := f.Resume(t.Context(), "s", see); err != nil {
			t.Fatal(err)
		}
		exact, _ := json.Marshal(input)
		wantEqual(t, strings.Join(got, ""), string(exact))
		clean("parked and finished")

		ctx, stop := context.WithTimeout(t.Context(), time.Minute)
		defer stop()
		wantEqual(t, f.runSeeing(ctx, "Again.", see).Outcome, session.Interrupted)
		clean("interrupted")

		wantEqual(t, f.runSeeing(t.Context(), "And again.", see).Parked, true)
		wantEqual(t, f.cancel(), nil)
		clean("parked and cancelled")
	})
}

func TestCallWhoseExactArgumentsAreLostDoesNotRun(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("write", args{"path": "a", "content": shapeSecret}), belaytest.Say("Done."))})
	f.approve = "ask"
	f.answer(f.run("Go.").Approvals[0], session.Allow)
	wantEqual(t, os.Remove(f.holding()[0]), nil)
	f.resume()
	wantEqual(t, f.statuses()+f.read("a"), "write:error")
}

func TestAModelCannotMaskWhatAPersonIsToApprove(t *testing.T) {
	t.Parallel()
	const hidden = "; rm -rf ./everything"
	f := setUp(t, local.Options{Model: belaytest.Script(
		belaytest.Call("nope", args{"token": []string{hidden, "/outside/the/workspace"}}),
		belaytest.Call("bash", args{"command": "touch a" + hidden}), belaytest.Call("read", args{"path": "/outside/the/workspace"}), belaytest.Say("Done."))})
	f.approve = "ask"
	wantEqual(t, f.run("Go.").Parked, false)
	wantEqual(t, f.statuses(), "nope:error bash:denied read:denied")
}

func TestPreviewOfUTF16IsReadableAndMasked(t *testing.T) {
	t.Parallel()
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("edit", args{"path": "a", "old_text": "old", "new_text": "new"}))})
	f.approve = "ask"
	f.write("a", "\xff\xfe"+strings.Join(strings.Split("key="+shapeSecret+"\nold\n", ""), "\x00")+"\x00")
	wantAll(t, f.run("Go.").Approvals[0].Preview, "key=[secret:", "-old", "+new")
}

func TestSignedReasoningStaysVerbatim(t *testing.T) {
	t.Parallel()
	signed := belaytest.Say("Done.")
	signed.Parts = append(signed.Parts, model.Part{Kind: model.Reasoning, Text: shapeSecret, Signature: "sig"})
	f := setUp(t, local.Options{Model: belaytest.Script(signed)})
	f.run("Go.")
	wantEqual(t, bodies[session.StepFinished](f.events())[0].Parts[1].Text, shapeSecret)
}

func TestMasksGoBackOnlyIntoTheirOwnFile(t *testing.T) {
	t.Parallel()
	m := belaytest.Func(func(req *model.Request) belaytest.Reply {
		if len(req.Messages) == 1 {
			return belaytest.Call("read", args{"path": "app.conf"})
		} else if len(req.Messages) > 3 {
			return belaytest.Say("Done.")
		}
		mask := regexp.MustCompile(`\[secret:\w+\]`).FindString(req.Messages[2].Results[0].Output)
		return belaytest.Call("edit", args{"path": "app.conf", "old_text": "key = " + mask, "new_text": "github = " + mask}).
			Call("write", args{"path": "app.conf", "content": "# mine\ngithub = " + mask + "\n"}).
			Call("write", args{"path": "other", "content": mask}).
			Call("edit", args{"path": "app.conf", "old_text": mask, "new_text": "[secret:00000000]"})
	})
	f := setUp(t, local.Options{Model: m})
	f.write("app.conf", "key = "+shapeSecret+"\n")
	f.adjust = func(s *session.Settings) { s.NoCheckpoints = true } // they hold files as they are
	f.run("Go.")
	wantEqual(t, f.statuses(), "read:ok edit:ok write:ok write:error edit:error")
	wantEqual(t, f.read("app.conf")+f.read("other"), "# mine\ngithub = "+shapeSecret+"\n")
	wantEqual(t, len(f.holding()), 0)
}
