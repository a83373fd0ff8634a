package belay_test

import (
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/belaytest"
	"github.com/belay/belay/model"
)

func TestPassEnv(t *testing.T) {
	count := belaytest.Func(func(req *model.Request) belaytest.Reply {
		if len(req.Messages) == 1 {
			return belaytest.Call("bash", map[string]any{"command": "env | grep -c =given; env | grep -c =kept-back; true"})
		}
		return belaytest.Say(req.Messages[2].Results[0].Output)
	})
	result, err := open(t, belay.Options{
		CustomModel: count, Approve: "all", PassEnv: []string{"GH_TOKEN"}, Env: []string{"PATH=/usr/bin:/bin", "GH_TOKEN=given", "STRIPE_KEY=kept-back"},
	}).Run(t.Context(), belay.Prompt{Text: "Go."})
	if err != nil || result.Output != "1\n0\n" {
		t.Errorf("got %q, %v", result.Output, err)
	}
}
