// Package resolve decides the settings of a turn. It merges the config, a
// server's flags, what the session keeps and what its prompt asks for, by the
// rules in the table of settings. It writes nothing: the caller logs the result.
package resolve

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/session"
)

// ErrNoModel says, in two lines, how to choose a model.
var ErrNoModel error = config.Usage("no model is set. Set OPENAI_API_KEY, ANTHROPIC_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY,\n" +
	"or name your own server: --model openai/NAME --base-url http://localhost:8080/v1")

// Resolver resolves settings for one workspace.
type Resolver struct {
	Config *config.Config

	// Server holds the flags of the server that runs the turn, and is nil if no server does.
	// They are the defaults of its sessions, and bound what requests can ask for.
	Server *settings.Layer

	// CanConfine returns the reason why this machine has no sandbox, or nil.
	CanConfine func() error
}

// Create returns the first event of a session that is made with no prompt. All that is asked for holds for every turn.
func (r Resolver) Create(asked settings.Layer) (session.Configured, error) {
	return r.resolve(session.Settings{}, settings.Layer{}, asked, settings.Layer{})
}

// Prompt returns the settings for the turn that starts when a session gets a
// prompt. If input is queued, that turn is the input's, and the prompt waits behind it.
// With [ErrNoModel] the other settings are still good.
func (r Resolver) Prompt(s state.State, asked settings.Layer) (session.Configured, error) {
	if asked.Served == store.ServedRunner { // Each request of a runner's caller says everything afresh.
		s.Settings, s.Asked = session.Settings{}, nil
	}
	before, forTurn, err := logged(s)
	if err != nil {
		return session.Configured{}, err
	}
	if len(s.Queue) == 0 {
		forTurn = asked.Only(lastsOneTurn)
	}
	next, err := r.resolve(s.Settings, before, asked.Only(outlastsTurn), forTurn)
	if len(s.Queue) > 0 && r.Server != nil && s.Settings.Served != "" { // The queued turn keeps the bounds under which it was accepted.
		next.Settings = noLooser(settings.Of(next.Settings), settings.Of(s.Settings).Only(func(s *settings.Setting) bool { return !asked.Has(s) })).Settings
	}
	return next, err
}

// Resume returns the settings with which a session goes on when it has no new prompt: those of its open
// turn, or else those of its oldest queued input. The run keeps its settings, and a server can only tighten them.
func (r Resolver) Resume(s state.State) (next session.Configured, _ error) {
	before, forTurn, err := logged(s)
	if err != nil {
		return next, err
	}
	l := settings.Of(s.Settings)
	if !s.Turn.Open {
		l = forTurn.Over(before.Only(lastsOneTurn)).Over(l.Only(outlastsTurn))
	}
	if r.Server != nil { // The server may have been restarted with a stricter policy.
		if l, err = r.tighten(l, true); err != nil {
			return next, err
		}
	}
	_, _, err = r.confine(l)
	return session.Configured{Settings: l.Settings, Asked: s.Asked}, err
}

// Import returns the settings of a session from another machine. The session
// keeps what restricts or shapes a turn, and nothing that says where code goes.
func (r Resolver) Import(theirs session.Settings, asked settings.Layer) (session.Configured, error) {
	kept := settings.Of(theirs).Only(func(s *settings.Setting) bool { return s.Imported })
	var last session.Settings
	if r.Server == nil { // A server chooses these itself.
		if r.Config.MayImport(theirs.Model, asked) {
			kept.Model = theirs.Model
		}
		// The mode and the sandbox stay only if they are stricter than ours, as those of an earlier run do.
		last.Approve = theirs.Approve
		if !config.IsRemote(theirs.Sandbox) {
			last.Sandbox = theirs.Sandbox
		}
	}
	lasting := asked.Over(kept).Only(outlastsTurn)
	lasting.Served, lasting.Kit = asked.Served, asked.Kit
	return r.resolve(last, settings.Layer{}, lasting, kept.Only(lastsOneTurn))
}

// ForTurn returns the part of what a prompt asks for that must wait with it in the queue, or nil.
func ForTurn(asked settings.Layer) json.RawMessage {
	if object := asked.Only(lastsOneTurn).Object(); len(object) > 0 {
		data, _ := json.Marshal(object) // Checked settings can always be encoded.
		return data
	}
	return nil
}

func lastsOneTurn(s *settings.Setting) bool { return s.Lifetime == settings.Turn }
func outlastsTurn(s *settings.Setting) bool { return s.Lifetime != settings.Turn }

// logged returns what has been asked of a session, and what its oldest queued input asks for its own turn.
func logged(s state.State) (before, forTurn settings.Layer, err error) {
	if before, err = settings.FromLog(s.Asked); err == nil && len(s.Queue) > 0 {
		forTurn, err = settings.FromLog(s.Queue[0].Asked)
	}
	return before, forTurn, err
}

// resolve is given the last turn's settings, what had been asked for until
// then, what is asked for from now on, and what is asked for this turn alone.
func (r Resolver) resolve(last session.Settings, before, asked, forTurn settings.Layer) (next session.Configured, err error) {
	k, err := kit.Parse(last.Kit)
	if err != nil {
		return next, err
	}
	all := r.fit(layers{defaults: r.Config.Defaults, kept: r.kept(last, before, k.Endpoint.Foreign), asked: asked}, last.Dir == "")
	chosen := all.asked.Over(all.kept)
	l := forTurn.Over(chosen).Over(all.server).Over(all.defaults)
	l.Served, l.Kit = asked.Served, last.Kit
	if asked.Kit != nil {
		l.Kit = asked.Kit
	}
	before = before.Only(all.kept.Has)
	if r.Server != nil && last.Served == "" { // The policy that a session brings to a server must outlast its first turn there.
		before = all.kept.Only(func(s *settings.Setting) bool { return s.Stricter != 0 }).Over(before)
	}
	standing := asked.Over(before).Without("dir")
	foreign := r.Server != nil && (asked.BaseURL != "" || k.Endpoint.Foreign && chosen.BaseURL != "")
	if foreign { // A fallback of the server's would get this URL too or, at another provider, the server's key and bill.
		l.Fallback = standing.Fallback
	}
	l, noModel := r.withModel(l, foreign)
	if r.Server != nil {
		if l, err = r.admit(l, chosen, foreign); err != nil {
			return next, err
		}
	}
	l, warning, err := r.confine(l)
	if err == nil {
		l, err = r.place(l)
	}
	if warning != "" && noModel == nil {
		r.Config.Warnings = append(r.Config.Warnings, warning)
	}
	data, encodeErr := json.Marshal(standing.Object())
	return session.Configured{Settings: l.Settings, Asked: data}, cmp.Or(err, noModel, encodeErr)
}

// kept returns what a new run inherits from its session. A session keeps the
// model and options that it has used, wherever they came from. What a server
// bounds or a run resets is kept only as it was asked for, so that a server's old limit does not outlive it.
func (r Resolver) kept(last session.Settings, before settings.Layer, wasForeign bool) (kept settings.Layer) {
	used := settings.Of(last)
	for _, s := range settings.Table {
		wasBounded := r.Server != nil && last.Served != "" && s.Stricter != 0
		switch {
		case s.Key == "", r.Server != nil && !s.Request, r.Server == nil && s.Lifetime != settings.Session:
		case s.Lifetime != settings.Session, wasBounded:
			kept.Take(s, &before)
		case used.Has(s):
			kept.Take(s, &used)
		case s.Same(&before, &used): // The zero may have been asked for.
			kept.Take(s, &before)
		}
	}
	if r.Server == nil {
		return r.unlessLoosened(kept)
	}
	kept.Sandbox = last.Sandbox // The session's commands go on running where they did.
	if last.Served != "" && !wasForeign {
		kept.BaseURL = "" // The server's endpoint may have moved.
	}
	return kept
}

// layers are the sources of a turn's settings. Each overrides the one before.
type layers struct{ defaults, server, kept, asked settings.Layer }

// fit adds the server's layer, and drops from each layer the values that were meant for another engine or model.
func (r Resolver) fit(l layers, isNew bool) layers {
	if r.Server != nil {
		l.server = *r.Server
	}
	agent := cmp.Or(l.asked.Agent, l.kept.Agent)
	if isNew { // A session keeps its engine when the default changes.
		agent = cmp.Or(agent, l.server.Agent, l.defaults.Agent)
	}
	if agent == settings.Native {
		agent = ""
	}
	if agent != l.kept.Agent {
		l.kept = l.kept.ForAgent(l.asked.Model)
	}
	if agent != "" && agent != l.server.Agent {
		l.server = l.server.ForAgent(cmp.Or(l.asked.Model, l.kept.Model))
	}
	model := cmp.Or(l.asked.Model, l.kept.Model, l.server.Model)
	if agent != "" {
		l.defaults = l.defaults.ForAgent(model)
	}
	l.defaults.Agent, l.server.Agent, l.kept.Agent, l.asked.Agent = "", "", "", agent

	// A provider and its endpoint go together. A model file, or a provider with a URL in its table, has its own place.
	isOtherFile := config.LoadsFile(model) && model != l.defaults.Model
	keepsEndpoint := r.Server == nil && l.kept.Model != "" && config.SameProvider(model, l.kept.Model)
	if isOtherFile || keepsEndpoint || r.Config.HasOwnURL(cmp.Or(model, l.defaults.Model)) {
		l.defaults.BaseURL = ""
	}
	if l.asked.Model != "" && l.asked.Model != l.kept.Model && (l.kept.Model != "" || r.Server == nil) {
		l.kept = l.kept.Switch(l.kept.Model, model)
		if isOtherFile {
			l.kept.BaseURL = ""
		}
	}
	l.server.Model = cmp.Or(l.server.Model, l.defaults.Model) // The server's flags were meant for the model that it uses by default.
	if r.Server != nil && agent == "" {
		l.server.Model = r.Config.Model(l.server.Over(l.defaults))
	}
	for _, flags := range []*settings.Layer{&l.server, &l.asked} {
		if flags.Has(settings.Find("llama_args")) {
			flags.LlamaArgs = slices.Concat(l.defaults.LlamaArgs, flags.LlamaArgs)
		}
	}
	return l
}

// withModel fills in the model and its base URL where no layer has set them.
func (r Resolver) withModel(l settings.Layer, foreign bool) (_ settings.Layer, err error) {
	switch {
	case l.Agent != "":
		l.Model = cmp.Or(l.Model, r.Config.AgentModel(l.Agent))
		return l, nil
	case !foreign: // The server's keys must not choose the model for a request's URL.
		l.Model = r.Config.Model(l)
	}
	if l.Model == "" {
		return l, ErrNoModel
	}
	if provider := settings.Provider(l.Model); l.BaseURL == "" && (provider == "openai" || provider == "openai-responses") {
		l.BaseURL, err = r.Config.OpenAIBaseURL()
	}
	return l, err
}
