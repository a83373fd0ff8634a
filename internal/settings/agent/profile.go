// Package agent is what belay knows of other agents: how to start each one, what
// it can be held to, and how to read what it reports. It does no I/O.
package agent

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/model"
)

// [Profile.Asks] names with these what an agent asks about before it acts.
const (
	Changes  = "changes"  // The agent asks about whatever may change something.
	Commands = "commands" // The agent asks about every command, even if it seems harmless.
	Reads    = "reads"
)

// Profile is an agent: a preset, a table in config, or one laid over the other.
type Profile struct {
	Name    string
	Command []string
	Env     map[string]string
	Model   string // Model is used when a session names no model.

	Asks    []string
	NoTools bool // The agent ignores the MCP servers that it is given.

	Hosts []string // The agent may reach the hosts that match these globs.
	Ports []int    // The agent may reach these ports of this machine.
	State []string // The agent writes these folders, which may hold ~ and ${VARIABLE:-default}.

	Folders []string // Folders is State as it is on this machine.

	Timeout time.Duration // The agent may be silent for this long, unless it waits for belay.
	Wait    time.Duration // A turn waits this long for an approval, and then parks.

	Preset
}

// Preset is the part of a profile that only built-in profiles have.
type Preset struct {
	Install string   // Install is the command that installs the agent.
	Needs   []string // The agent needs these programs beside its command.
	Speaks  []string // The agent speaks these providers' APIs, or any API if this is nil.
	Keys    []string // The agent is given these variables when no provider is named.
	Tokens  []string // The agent also reads providers' credentials from these variables.

	// OwnRules are folders of rules by which the agent runs commands unasked: the user's, and a project's.
	OwnRules [2]string

	ReadsInstructions bool // The agent finds a project's AGENTS.md by itself.

	Dialect

	launch func(*Launch, Choice)
}

// Dialect is where an agent departs from the plain reading of the protocol. Any field may be unset.
type Dialect struct {
	NoFiles   bool // The agent mishandles a client that offers to read and write files.
	LateInput bool // A request for permission may overtake the reports of its call and of usage.

	// Aside reports whether an update's text is no part of the answer, and reads it if so.
	Aside func(Update) (Aside, bool)

	// Mend puts a report into the usual form.
	Mend func(*Report)

	// Usage reads the result of a prompt, in place of [ResultUsage].
	Usage func(result json.RawMessage) model.Usage

	// Totals gives a command that prints the usage of a whole context, and the way to read that.
	Totals func(command []string, id string) (argv []string, read func([]byte) (model.Usage, error))

	UsedIsSpent bool // The agent reports its context once for each request, and nothing when it is cancelled.
}

// Aside is what an agent says beside its answer.
type Aside struct {
	Usage model.Usage // Usage covers one request.
	Error string
}

// Choice is what a session wants of an agent.
type Choice struct {
	Provider, ID string // These name the model, and either may be empty.
	API          string // API is the provider's, if belay knows it.
	BaseURL      string
	KeyVariable  string // This variable holds the placeholder for the provider's key, if there is a key.
	Window       int
	Thinks       bool // The model is asked to reason.

	// Endpoints has the base URL of each provider for which there is a placeholder. A launch must
	// name the URL even if it is the usual one, since that is how the agent is led to the relay with the key.
	Endpoints map[string]string

	Scratch string   // Scratch is the agent's own folder for the files of a launch.
	Tools   []string // Tools is the command of belay's MCP server, if there are tools.
}

// Launch is how an agent is started.
type Launch struct {
	Args  []string // Args follow the agent's command.
	Env   map[string]string
	Files map[string]string // Files are written to the scratch folder under these names.
	Meta  map[string]any    // Meta goes with session/new and session/load.

	HasTools bool // The launch gives the agent belay's MCP server, so its session must not name the server again.

	// These are chosen among the agent's options once its session is open, since a loaded session has its old values.
	Model, Mode string
}

// Server is the name under which an agent is given belay's tools.
const Server = "belay"

// callLimit is how long an agent must be willing to wait for one of belay's tools, whose approval may take a while.
const callLimit = time.Hour

// Launch says how to start the agent. The user's variables win.
func (p Profile) Launch(c Choice) Launch {
	l := Launch{Env: map[string]string{}, Files: map[string]string{}}
	if p.launch != nil {
		p.launch(&l, c)
	} else {
		l.Model = path.Join(c.Provider, c.ID)
	}
	maps.Copy(l.Env, p.Env)
	return l
}

// StateVariable gives the variable that moves one of the folders in [Profile.State], if there is one.
func StateVariable(folder string) (variable string, movable bool) {
	rest, movable := strings.CutPrefix(folder, "${")
	variable, _, _ = strings.Cut(rest, "}")
	variable, _, _ = strings.Cut(variable, ":-")
	return variable, movable
}

// Known reports whether belay has a preset for the agent.
func (p Profile) Known() bool { return p.launch != nil }

func presets() []Profile { return []Profile{claude(), codex(), gemini(), opencode(), pi()} }

// Names lists the presets.
func Names() (names []string) {
	for _, p := range presets() {
		names = append(names, p.Name)
	}
	return names
}

// Find gives the preset that runs a command or, with no command, that has a name.
// Any other agent is taken to ask before it changes things, as the protocol intends.
func Find(name string, command []string) Profile {
	all := append(presets(), Profile{Asks: []string{Changes}, Hosts: []string{"*"}})
	i := slices.IndexFunc(all, func(p Profile) bool {
		if p.Name == "" || len(command) == 0 {
			return p.Name == "" || p.Name == name
		}
		program := path.Base(command[0])
		return program == p.Command[0] || program == "npx" && p.Name == name
	})
	p := all[i]
	p.Name = name
	p.Timeout, p.Wait = 10*time.Minute, cmp.Or(p.Wait, 10*time.Minute)
	if len(command) > 0 {
		p.Command = command
	}
	if isBelay(command) {
		p.Dialect = belayDialect()
	}
	return p
}

// providerHosts are for an agent that may use any provider.
func providerHosts() []string {
	return []string{
		"api.openai.com", "auth.openai.com", "chatgpt.com", "api.anthropic.com", "platform.claude.com",
		"generativelanguage.googleapis.com", "openrouter.ai",
	}
}

func providerKeys() []string {
	return []string{"OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"}
}

// ownName gives opencode's and pi's name for a provider.
func ownName(provider string) string {
	return cmp.Or(map[string]string{"gemini": "google", "openai-responses": "openai"}[provider], provider)
}

// qualified names a model as opencode and pi do. A model at a base URL belongs to a provider that the launch defines.
func (c Choice) qualified() string {
	if c.BaseURL != "" {
		return Server + "/" + c.ID
	}
	return path.Join(ownName(c.Provider), c.ID)
}

// builtInEndpoints returns the endpoints of the providers that opencode and pi know, under their names for them.
func (c Choice) builtInEndpoints() map[string]string {
	endpoints := map[string]string{}
	for _, provider := range []string{"openai", "anthropic", "gemini", "openrouter"} {
		if endpoint := c.Endpoints[provider]; endpoint != "" {
			endpoints[ownName(provider)] = endpoint
		}
	}
	if endpoint := endpoints["google"]; endpoint != "" {
		endpoints["google"] = withoutVersion(endpoint, "/v1beta") + "/v1beta"
	}
	return endpoints
}

type object = map[string]any

func raw(v any) json.RawMessage {
	data, _ := json.Marshal(v) // Maps of plain values always encode.
	return data
}

func isBelay(command []string) bool {
	return len(command) > 0 && path.Base(command[0]) == "belay" && slices.Contains(command, "acp")
}

// belayDialect offers another belay no files, since that belay would take them for an editor's buffers and read each several times.
func belayDialect() Dialect { return Dialect{NoFiles: true, Mend: mendBelay} }

// mendBelay undoes what is meant for an editor. Every title but a command's begins with the tool's name.
func mendBelay(r *Report) {
	if r.Kind != "" && r.Kind != "execute" {
		r.Name, _, _ = strings.Cut(strings.TrimPrefix(r.Title, "Subagent: "), " ")
	}
	if r.ended() {
		r.Content = nil // The raw output is used instead, since it has no code fences.
	}
}
