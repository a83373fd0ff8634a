package resolve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
)

// unlessLoosened drops a mode or a local sandbox that is no stricter than the
// default, so that "--approve all" is not kept for the next run.
func (r Resolver) unlessLoosened(kept settings.Layer) settings.Layer {
	usual := config.WithPolicy(r.Config.Defaults)
	if !settings.Find("approve").Looser(&usual, &kept) {
		kept.Approve = ""
	}
	if !config.IsRemote(kept.Sandbox) && (kept.Sandbox != "os" || usual.Sandbox == "os") {
		kept.Sandbox = ""
	}
	return kept
}

// confine chooses the sandbox and the mode where no layer has. If this machine cannot confine
// commands, a sandbox that was asked for is an error, and the default gives way to asking, with a warning.
func (r Resolver) confine(l settings.Layer) (_ settings.Layer, warning string, _ error) {
	if l.Sandbox != "none" && !config.IsRemote(l.Sandbox) {
		switch err := r.CanConfine(); {
		case err != nil && l.Sandbox != "":
			return l, "", config.Usage(fmt.Sprintf("the sandbox is not available here: %v\nTo run commands unconfined, give --sandbox none.", err))
		case err != nil:
			l.Sandbox = "none"
			if l.Approve == "" || l.Approve == "auto" {
				l.Approve = "ask"
			}
			warning = fmt.Sprintf("commands run unconfined, with --approve %s, because the sandbox is not available here: %v", l.Approve, err)
		}
	}
	if l.Sandbox == "none" {
		l.Approve = cmp.Or(l.Approve, "ask")
	}
	return config.WithPolicy(l), warning, nil
}

// place refuses settings that their remote sandbox cannot honour. On a machine that is not isolated, mode auto asks.
func (r Resolver) place(l settings.Layer) (settings.Layer, error) {
	if !config.IsRemote(l.Sandbox) {
		return l, nil
	}
	box, err := r.Config.Sandbox(l.Sandbox)
	if err == nil && l.NoCheckpoints {
		err = config.Usage("a remote sandbox needs checkpoints, which bring its changes back, and they are turned off")
	}
	if !box.Isolated && l.Approve == "auto" {
		l.Approve = "ask"
	}
	return l, err
}

// admit bounds a new turn's settings by the server's, and records in the kit whose endpoint the turn uses.
func (r Resolver) admit(l, chosen settings.Layer, foreign bool) (settings.Layer, error) {
	l.Approve, l.Sandbox = chosen.Approve, chosen.Sandbox
	l, err := r.tighten(l, false)
	if err != nil {
		return l, err
	}
	k, err := kit.Parse(l.Kit)
	if err != nil {
		return l, err
	}
	k.Endpoint.Foreign = foreign
	k.Endpoint.Bind(l.Model)
	l.Kit, err = json.Marshal(k)
	return l, err
}

// tighten bounds a turn's settings by those that the server would give a session which asked for nothing.
func (r Resolver) tighten(l settings.Layer, hasBegun bool) (settings.Layer, error) {
	own, _, err := r.confine(r.Server.Over(r.Config.Defaults))
	if err != nil {
		return l, err
	}
	if hasBegun && config.IsRemote(own.Sandbox) && !config.IsRemote(l.Sandbox) { // A turn cannot move to another machine.
		own.Sandbox = "os"
	}
	if l.Served == "" { // These rules are the person's own, and no earlier server's.
		own.Allow = l.Allow
	}
	l.Sandbox, err = r.admitSandbox(own.Sandbox, l.Sandbox)
	return noLooser(l, own), err
}

// noLooser gives a turn the stricter of its own and a bound's mode, limits and rules. The sandbox stays.
func noLooser(l, bound settings.Layer) settings.Layer {
	l.Allow = slices.DeleteFunc(slices.Clone(l.Allow), func(rule string) bool { return !slices.Contains(bound.Allow, rule) })
	return l.Within(bound.Without("sandbox"))
}

// admitSandbox returns the sandbox that a server gives a session. A request for another machine is granted or refused.
func (r Resolver) admitSandbox(server, asked string) (string, error) {
	if !config.IsRemote(asked) {
		if server == "none" {
			return cmp.Or(asked, server), nil
		}
		return server, nil
	}
	box, err := r.Config.Sandbox(asked)
	if err == nil && !box.Isolated && asked != server && server != "none" {
		err = config.Usage(fmt.Sprintf("sandbox %s is not isolated, so it is looser than this server's own", asked))
	}
	return asked, err
}
