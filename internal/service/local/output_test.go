package local_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

func TestWatchersSeeEachRedrawAndTheModelOnlyTheLast(t *testing.T) {
	t.Parallel()
	bar := funcTool("bar", true, func(_ context.Context, c tool.Call) (tool.Result, error) {
		for _, frame := range []string{"start\n\x1b[1m10%", "\r20%", "\n", "\x1b[Adone\n"} {
			fmt.Fprint(c.Output, frame)
			time.Sleep(time.Second)
		}
		return tool.Result{Text: "a\x00b\xff"}, nil
	})
	synctest.Test(t, func(t *testing.T) {
		f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("bar", args{}), belaytest.Say("Done.")), Tools: []tool.Tool{bar}})
		var live []string
		f.runSeeing(t.Context(), "Go.", func(u session.Update) {
			if d, ok := u.(session.Delta); ok && d.Kind == session.DeltaOutput {
				live = append(live, d.Text)
			}
		})
		wantEqual(t, strings.Join(live, "|"), "start\n10%|\r20%|\n|done\n")
		wantEqual(t, bodies[session.CallFinished](f.events())[0].Output, "start\ndone\na<00>b<FF>")
	})
}

func TestAnInterruptedCallsLongOutputIsKept(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("line\n", 100_000)
	ctx, interrupt := context.WithCancel(t.Context())
	flood := funcTool("flood", true, func(ctx context.Context, c tool.Call) (tool.Result, error) {
		fmt.Fprint(c.Output, long)
		interrupt()
		<-ctx.Done()
		return tool.Result{}, ctx.Err()
	})
	f := setUp(t, local.Options{Model: belaytest.Script(belaytest.Call("flood", args{})), Tools: []tool.Tool{flood}})
	f.runSeeing(ctx, "Go.", func(session.Update) {})
	kept, err := os.ReadFile(regexp.MustCompile(`/\S+\.txt`).FindString(bodies[session.CallFinished](f.events())[0].Output))
	if err != nil || string(kept) != long {
		t.Errorf("%d bytes were kept: %v", len(kept), err)
	}
}
