package belay_test

import (
	"context"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/session"
)

func TestAResponderKeepsAGrantForTheProject(t *testing.T) {
	dir, questions := t.TempDir(), 0
	rt, err := belay.Open(belay.Options{
		Home: t.TempDir(), Dir: dir, Env: []string{}, Approve: "ask", Tools: []belay.Tool{echo[struct{}]("echo")}, Ask: []string{"echo"},
		CustomModel: belaytest.Script(belaytest.Call("echo", struct{}{}), belaytest.Say("Done.")),
		Responder: func(context.Context, belay.Approval) (session.Answer, error) {
			questions++
			return session.Answer{Decision: session.AllowProject}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	runSession := func(want int) {
		t.Helper()
		if _, err := rt.Run(t.Context(), belay.Prompt{Text: "Go."}); err != nil || questions != want {
			t.Fatalf("%d questions, want %d: %v", questions, want, err)
		}
	}
	runSession(1)
	runSession(1)
	grants, err := rt.ProjectGrants(dir)
	if err != nil || len(grants) != 1 {
		t.Fatalf("got %+v, %v", grants, err)
	}
	if err := rt.Revoke(t.Context(), grants[0].Approval); err != nil {
		t.Fatal(err)
	}
	runSession(2)
}
