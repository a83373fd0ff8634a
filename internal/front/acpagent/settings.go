package acpagent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/service/local"
	"github.com/belay/belay/internal/service/machine"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/session"
)

// picker holds what a person has picked for a session, over the flags.
type picker struct {
	sessions   *local.Service
	flags      settings.Layer
	sofar      session.Settings
	flagsModel string // The flags alone choose this model.

	mu          sync.Mutex
	model, mode string // Each is empty until the person picks it.
	now         machine.Choices
	modeChanged chan struct{} // The channel is closed and replaced at each change.
}

// begin keeps a loaded session to its own model.
func (p *picker) begin() error {
	p.modeChanged = make(chan struct{})
	if p.sofar.Model == "" || p.flags.Agent != "" && p.flags.Agent != p.sofar.Agent {
		err := p.pick("", "")
		p.flagsModel = p.now.Model
		return err
	}
	alone, _ := p.sessions.Machine.Setup.Choices(session.Settings{}, p.flags) // The session may bring what the flags lack.
	p.flagsModel = alone.Model
	return p.pick(p.sofar.Model, "")
}

// with leaves out the flags that were meant for another model, above all its base URL.
func (p *picker) with(model, mode string) settings.Layer {
	s := p.flags
	if model != "" {
		s = s.Switch(p.flagsModel, model)
	}
	s.Approve = cmp.Or(mode, s.Approve)
	return s
}

// pick changes whichever is not empty, if a turn could run that way.
func (p *picker) pick(model, mode string) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	model, mode = cmp.Or(model, p.model), cmp.Or(mode, p.mode)
	next, err := p.sessions.Machine.Setup.Choices(p.sofar, p.with(model, mode))
	if err != nil {
		return err
	}
	// What was on the list stays there, so that there is a way back.
	next.Models = slices.DeleteFunc(slices.Concat(next.Models, p.now.Models, []string{next.Model}), func(m string) bool { return m == "" })
	slices.Sort(next.Models)
	if next.Models = slices.Compact(next.Models); mode != p.mode {
		close(p.modeChanged)
		p.modeChanged = make(chan struct{})
	}
	p.model, p.mode, p.now = model, mode, next
	return nil
}

func (p *picker) current() machine.Choices {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.now
}

// settings are those of the next turn, which runs in the mode that the editor shows.
func (p *picker) settings() settings.Layer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.with(p.model, p.now.Approve)
}

func (p *picker) pickedMode() (mode string, changed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.mode, p.modeChanged
}

func (p *picker) modes() *acp.SessionModeState {
	return &acp.SessionModeState{CurrentModeId: acp.SessionModeId(p.current().Approve), AvailableModes: []acp.SessionMode{
		{Id: "ask", Name: "Ask", Description: new("Everything but reading the workspace asks first")},
		{Id: "auto", Name: "Auto", Description: new("What the sandbox confines and undo covers runs; the rest asks")},
		{Id: "all", Name: "Allow all", Description: new("Nothing asks; deny rules and the sandbox still hold")},
		{Id: "none", Name: "Read only", Description: new("Whatever would ask is denied")},
	}}
}

// options has the mode as well, since an editor that shows them hides the modes.
func (p *picker) options() []acp.SessionConfigOption {
	var modes, models acp.SessionConfigSelectOptionsUngrouped
	now := p.current()
	for _, m := range p.modes().AvailableModes {
		modes = append(modes, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(m.Id), Name: m.Name, Description: m.Description})
	}
	for _, m := range now.Models {
		models = append(models, acp.SessionConfigSelectOption{Value: acp.SessionConfigValueId(m), Name: m})
	}
	options := []acp.SessionConfigOption{selector("mode", "Mode", now.Approve, modes)}
	if now.Model != "" {
		options = append(options, selector("model", "Model", now.Model, models))
	}
	return options
}

func selector(id, name, value string, values acp.SessionConfigSelectOptionsUngrouped) acp.SessionConfigOption {
	return acp.SessionConfigOption{Select: &acp.SessionConfigOptionSelect{
		Type: "select", Id: acp.SessionConfigId(id), Name: name, Category: new(acp.SessionConfigOptionCategory(id)),
		CurrentValue: acp.SessionConfigValueId(value), Options: acp.SessionConfigSelectOptions{Ungrouped: &values},
	}}
}

func (a *agent) SetSessionMode(_ context.Context, p acp.SetSessionModeRequest) (acp.SetSessionModeResponse, error) {
	t, err := a.set(p.SessionId, "mode", string(p.ModeId))
	if err == nil {
		t.send(acp.SessionUpdate{ConfigOptionUpdate: &acp.SessionConfigOptionUpdate{ConfigOptions: t.options()}})
	}
	return acp.SetSessionModeResponse{}, err
}

func (a *agent) SetSessionConfigOption(_ context.Context, p acp.SetSessionConfigOptionRequest) (r acp.SetSessionConfigOptionResponse, _ error) {
	if p.ValueId == nil {
		return r, a.refuse(fmt.Errorf("%w option: none is a boolean", session.ErrInvalid))
	}
	t, err := a.set(p.ValueId.SessionId, p.ValueId.ConfigId, string(p.ValueId.Value))
	if err != nil {
		return r, err
	}
	if p.ValueId.ConfigId == "mode" {
		t.send(acp.SessionUpdate{CurrentModeUpdate: &acp.SessionCurrentModeUpdate{CurrentModeId: t.modes().CurrentModeId}})
	}
	return acp.SetSessionConfigOptionResponse{ConfigOptions: t.options()}, nil
}

func (a *agent) set(id acp.SessionId, option acp.SessionConfigId, value string) (*thread, error) {
	t, err := a.thread(id)
	switch {
	case err != nil:
		return nil, err
	case option == "mode" && value != "":
		err = t.pick("", value)
	case option == "model" && value != "":
		err = t.pick(value, "")
	default:
		err = fmt.Errorf("%w option %.80q: give mode or model, and a value", session.ErrInvalid, option)
	}
	return t, a.refuse(err)
}
