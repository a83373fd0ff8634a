package belay_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/belaytest"
)

func TestWhatAGoToolWroteIsUndoneOnlyOnceConfirmed(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	save := belay.NewTool(belay.ToolOptions{Name: "save"}, func(context.Context, struct{}) (string, error) {
		return "saved", os.WriteFile(dir+"/report", []byte("new\n"), 0o600)
	})
	rt, err := belay.Open(belay.Options{
		Home: t.TempDir(), Dir: dir, Env: []string{}, Approve: "all", Tools: []belay.Tool{save},
		CustomModel: belaytest.Script(belaytest.Call("save", struct{}{}), belaytest.Say("Done.")),
	})
	if err != nil {
		t.Fatal(err)
	}
	defer rt.Close()
	if _, err := rt.Run(ctx, belay.Prompt{Session: "s", Text: "Go."}); err != nil {
		t.Fatal(err)
	}
	var patch strings.Builder
	if err := rt.Diff(ctx, &patch, "s", 0); err != nil || !strings.Contains(patch.String(), "+new\n") {
		t.Errorf("the diff is %q, %v", patch.String(), err)
	}

	exists := func() bool {
		_, err := os.Stat(dir + "/report")
		return err == nil
	}
	if u, err := rt.Undo(ctx, "s", belay.UndoOptions{}); err != nil || !u.Unconfirmed || u.Whole || len(u.Files) != 1 || !exists() {
		t.Errorf("without Yes: %+v, %v, and the file exists: %v", u, err, exists())
	}
	if u, err := rt.Undo(ctx, "s", belay.UndoOptions{Yes: true}); err != nil || !u.Whole || exists() {
		t.Errorf("with Yes: %+v, %v, and the file exists: %v", u, err, exists())
	}
	if u, err := rt.Redo(ctx, "s"); err != nil || !u.Whole || !exists() {
		t.Errorf("the redo: %+v, %v, and the file exists: %v", u, err, exists())
	}
}
