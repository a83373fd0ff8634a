package local_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/store/sqlite"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// slowModel pauses after each chunk, so that each is saved by itself.
type slowModel struct{ model.Model }

func (m slowModel) Stream(ctx context.Context, req *model.Request) iter.Seq2[model.Chunk, error] {
	return func(yield func(model.Chunk, error) bool) {
		for chunk, err := range m.Model.Stream(ctx, req) {
			if !yield(chunk, err) {
				return
			}
			time.Sleep(time.Second)
		}
	}
}

type countingDrafts struct {
	store.Store
	reads atomic.Int64
}

func (s *countingDrafts) Drafts(ctx context.Context, id string) (map[string]string, error) {
	s.reads.Add(1)
	return s.Store.Drafts(ctx, id)
}

func TestWatchInAnotherProcessGetsEachPieceOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cut := belaytest.Say("one")
		cut.Err = failing(model.Unavailable, 0).Err
		whole := belaytest.Reply{Parts: []model.Part{{Kind: model.Reasoning, Text: "hmm"}, {Kind: model.Text, Text: "one"}, {Kind: model.Text, Text: " two"}}}
		f := setUp(t, local.Options{Model: slowModel{belaytest.Script(cut, whole, belaytest.Say("other"))}})
		db, err := sqlite.Open(f.opts.Home)
		wantEqual(t, err, nil)
		counted, elsewhere := &countingDrafts{Store: db}, *f
		elsewhere.opts.Store = counted
		watching := elsewhere.another()

		ctx, stop := context.WithCancel(t.Context())
		var seen []string
		var wg sync.WaitGroup
		wg.Go(func() {
			for u := range watching.Watch(ctx, "s", 0) {
				if d, ok := u.(session.Delta); ok {
					seen = append(seen, fmt.Sprintf("%s %s:%s", d.Kind, d.Phase, d.Text))
				} else if e, _ := u.(session.Event); strings.HasPrefix(e.Body.Type(), "step.") {
					seen = append(seen, e.Body.Type())
				}
			}
		})
		f.run("Go.")
		time.Sleep(time.Second)
		reads, p := counted.reads.Load(), f.prompt("Elsewhere.")
		p.Session = "another"
		_, err = f.Run(t.Context(), p, ignore)
		wantEqual(t, err, nil)
		stop()
		wg.Wait()
		wantEqual(t, strings.Join(seen, ", "), "text start:, text delta:one, text end:, step.retried, "+
			"reasoning start:, reasoning delta:hmm, reasoning end:, text start:, text delta:one, text delta: two, text end:, step.finished")
		wantEqual(t, counted.reads.Load(), reads) // a session at rest costs nothing
	})
}

func TestWatchInAnotherProcessRepeatsNoLineOnceTheOutputIsCut(t *testing.T) {
	t.Parallel()
	var relay turn.Relay
	var shown string
	kept, lines := tool.NewBuffer(32<<10), 0
	for _, burst := range []int{1, 50, 9000, 3, 0, 100, 20000, 1} {
		for range burst {
			lines++
			kept.Add(fmt.Sprintln(lines))
		}
		for _, d := range relay.Drafts(map[string]string{"call:c": kept.String()}) {
			shown += d.Text
		}
		if !strings.HasSuffix("\n"+shown, fmt.Sprintf("\n%d\n", lines)) {
			t.Fatalf("line %d is not the last", lines)
		}
	}
	numbers := slices.DeleteFunc(strings.Split(shown, "\n"), func(line string) bool { return len(line) != 5 || line[0] == '[' })
	wantEqual(t, slices.IsSorted(numbers) && len(slices.Compact(slices.Clone(numbers))) == len(numbers), true)
}
