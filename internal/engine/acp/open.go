package acp

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/internal/platform/awake"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/session"
)

// startLimit allows for a busy machine: agents take up to ten seconds on an idle one.
const startLimit = 90 * time.Second

// opened is the result of session/new or session/load.
type opened struct {
	SessionID     string
	ConfigOptions []option
	Models        *struct{ CurrentModelID string } // Agents offered models in this way before there were options.

	Meta struct{ PiAcp struct{ StartupInfo string } } `json:"_meta"`
}

type option struct {
	ID, Category string
	CurrentValue any
	Options      []choice
}

// choice is a value of an option, or a group of them.
type choice struct {
	Value   string
	Options []choice
}

func values(choices []choice) (all []string) {
	for _, c := range choices {
		all = append(append(all, c.Value), values(c.Options)...)
	}
	return all
}

// open has the agent load the context that the log names or, failing that, open a new session.
func (g *guest) open(ctx context.Context) error {
	ctx, stop := awake.WithTimeoutCause(ctx, startLimit, fault("did not start in %v", startLimit))
	defer stop()
	files := !g.Profile.NoFiles
	var hello sdk.InitializeResponse
	if err := g.request(ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "belay", Version: "1"},
		ClientCapabilities: sdk.ClientCapabilities{Fs: sdk.FileSystemCapabilities{ReadTextFile: files, WriteTextFile: files}, Terminal: true},
	}, &hello); err != nil {
		return err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fault("speaks version %d of ACP, and belay version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}

	servers := []sdk.McpServer{}
	if command := g.relayCommand(); len(g.tools) > 0 && !g.launch.HasTools {
		servers = append(servers, sdk.McpServer{Stdio: &sdk.McpServerStdio{Name: agent.Server, Command: command[0], Args: command[1:], Env: []sdk.EnvVariable{}}})
	}
	meta, err := sdk.NewMeta(g.launch.Meta)
	if err != nil {
		return err
	}
	o := opened{SessionID: g.t.State().Agent.ID}
	if o.SessionID != "" && hello.AgentCapabilities.LoadSession && g.Home == nil {
		load := sdk.LoadSessionRequest{SessionId: sdk.SessionId(o.SessionID), Cwd: g.Sandbox.Dir(), McpServers: servers, Meta: meta}
		g.hasContext = g.request(ctx, sdk.AgentMethodSessionLoad, load, &o) == nil
	}
	if !g.hasContext {
		o = opened{}
		if err := g.request(ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: g.Sandbox.Dir(), McpServers: servers, Meta: meta}, &o); err != nil {
			return err
		}
		if o.SessionID == "" {
			return fault("gave its session no ID")
		}
	}
	g.id, g.banner = o.SessionID, o.Meta.PiAcp.StartupInfo
	g.takesImages = hello.AgentCapabilities.PromptCapabilities.Image
	return g.configure(ctx, o)
}

// configure passes the session's model, mode and level of thinking on to the agent.
func (g *guest) configure(ctx context.Context, o opened) error {
	find := func(category string) option {
		if i := slices.IndexFunc(o.ConfigOptions, func(o option) bool { return o.Category == category }); i >= 0 {
			return o.ConfigOptions[i]
		}
		return option{}
	}
	models, want := find("model"), g.launch.Model
	g.model, _ = models.CurrentValue.(string)
	if o.Models != nil {
		g.model = cmp.Or(g.model, o.Models.CurrentModelID)
	}
	if _, id, _ := strings.Cut(want, "/"); id != "" && !g.Profile.Known() && !slices.Contains(values(models.Options), want) {
		want = id // The agent may name its models without their providers.
	}
	var err error
	if predatesOptions := models.ID == "" && o.Models != nil; predatesOptions && want != "" && want != g.model {
		err = g.request(ctx, "session/set_model", map[string]string{"sessionId": g.id, "modelId": want}, nil)
	} else {
		err = g.choose(ctx, "model", models, want)
	}
	if err != nil {
		return err
	}
	g.model = cmp.Or(g.t.State().Turn.Model, g.model, g.Profile.Name)
	if err := g.choose(ctx, "mode", find("mode"), g.launch.Mode); err != nil {
		return err
	}
	levels, level := find("thought_level"), g.t.State().Settings.Thinking
	if offered := values(levels.Options); level != "" && levels.ID != "" && !slices.Contains(offered, level) {
		message := "the agent " + g.Profile.Name + " has no level of thinking " + level + ", and uses its own. It has " + strings.Join(offered, ", ")
		return g.t.Record(session.Warned{Topic: "agent level of thinking", Message: message})
	}
	return g.choose(ctx, "level of thinking", levels, level)
}

func (g *guest) choose(ctx context.Context, what string, o option, want string) error {
	if want == "" || o.CurrentValue == want {
		return nil
	}
	if o.ID == "" {
		return g.t.Record(session.Warned{Topic: "agent " + what, Message: "the agent " + g.Profile.Name + " offers no choice of " + what + ", and uses its own"})
	}
	return g.request(ctx, sdk.AgentMethodSessionSetConfigOption, sdk.SetSessionConfigOptionRequest{ValueId: &sdk.SetSessionConfigOptionValueId{
		SessionId: sdk.SessionId(g.id), ConfigId: sdk.SessionConfigId(o.ID), Value: sdk.SessionConfigValueId(want),
	}}, nil)
}
