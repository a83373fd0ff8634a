package assemble

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

func TestAKitCanNameEveryBuiltinTool(t *testing.T) {
	for _, builtin := range builtins(true, true) {
		if name, _ := kit.Builtin(builtin.Name); name != builtin.Name {
			t.Errorf("a request cannot choose %s: add its name to kit.Builtin", builtin.Name)
		}
	}
}

func TestAKitDecidesWhetherWebFetchIsOffered(t *testing.T) {
	for name, tt := range map[string]struct {
		outfit outfit
		want   int
	}{
		"no kit":               {outfit{}, 1},
		"a list that has it":   {outfit{Kit: kit.Kit{Builtins: &[]string{"WebFetch"}}}, 1},
		"a list without it":    {outfit{Kit: kit.Kit{Builtins: &[]string{"read", "bash"}}}, 0},
		"a tool with its name": {outfit{tools: []tool.Tool{{Tool: model.Tool{Name: "web_fetch"}}}}, 0},
	} {
		if got := len(build{home: &Home{}, o: tt.outfit}.webTools()); got != tt.want {
			t.Errorf("%s: got %d tools, want %d", name, got, tt.want)
		}
	}
}

// The call is only prepared, so nothing is sent.
func TestASessionInARemoteSandboxDoesNotFetchFromThePersonsNetwork(t *testing.T) {
	for sandbox, wantRefused := range map[string]bool{"os": false, "none": false, "far": true} {
		fetch := build{home: &Home{}, s: session.Settings{Sandbox: sandbox}}.webTools()[0]
		_, err := fetch.Prepare(json.RawMessage(`{"url": "http://10.251.2.3/"}`))
		if refused := err != nil && strings.Contains(err.Error(), "private networks"); refused != wantRefused {
			t.Errorf("with the sandbox %q: %v", sandbox, err)
		}
	}
}
