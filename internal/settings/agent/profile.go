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

// What an agent asks about before it acts, as named in [Profile.Asks].
const (
	Changes  = "changes"  // whatever may change something
	Commands = "commands" // every command, even one that it takes for harmless
	Reads    = "reads"
)

// Profile is an agent: a preset, a table in config, or one laid over the other.
type Profile struct {
	Name    string
	Command []string
	Env     map[string]string
	Model   string // when a session names none

	Asks    []string
	NoTools bool // it ignores the MCP servers that it is given

	Hosts []string // globs; "*" for any
	Ports []int    // of this machine
	State []string // the folders that it writes, with ~ and ${VARIABLE:-default}

	Folders []string // State, as it is on this machine

	Timeout time.Duration // of silence, unless it waits for belay
	Wait    time.Duration // for an approval, before its turn parks

	Preset
}

// Preset is the part of a profile that only belay's own have.
type Preset struct {
	Install string   // the command that installs it
	Needs   []string // programs, beside its command
	Speaks  []string // the providers' APIs; nil for any
	Keys    []string // the variables that it is given when no provider is named
	Tokens  []string // the other variables with a provider's credential that it reads

	// OwnRules are folders of rules by which it runs commands unasked: the user's, and a project's.
	OwnRules [2]string

	ReadsInstructions bool // it finds a project's AGENTS.md by itself

	Dialect

	launch func(*Launch, Choice)
}

// Dialect is where an agent departs from the plain reading of the protocol. Any of it may be unset.
type Dialect struct {
	NoFiles   bool // it mishandles a client that offers to read and write files
	LateInput bool // its request for permission may overtake its reports of the call, and of usage

	// Aside reads a piece of text that is no part of the answer, and reports whether this is one.
	Aside func(Update) (Aside, bool)

	// Mend puts a report into the usual form.
	Mend func(*Report)

	// Usage reads the result of a prompt, in place of [ResultUsage].
	Usage func(result json.RawMessage) model.Usage

	// Totals gives a command that prints the usage of a whole context, and the way to read that.
	Totals func(command []string, id string) (argv []string, read func([]byte) (model.Usage, error))

	UsedIsSpent bool // it reports its context once for each request, and nothing when it is cancelled
}

// Aside is what an agent says beside its answer.
type Aside struct {
	Usage model.Usage // of one request
	Error string
}

// Choice is what a session wants of an agent.
type Choice struct {
	Provider, ID string // of the model; either may be empty
	API          string // the provider's, if belay knows it
	BaseURL      string
	KeyVariable  string // holds the placeholder for the provider's key, if there is one
	Window       int
	Thinks       bool // it is asked to reason

	// Endpoints has the base URL of each provider for which there is a placeholder. A launch must
	// name it even if it is the usual one, since that is how the agent is led to the relay with the key.
	Endpoints map[string]string

	Scratch string   // a folder of its own, for the files of a launch
	Tools   []string // the command of belay's MCP server, if there are tools
}

// Launch is how an agent is started.
type Launch struct {
	Args  []string // after its command
	Env   map[string]string
	Files map[string]string // by name in the scratch folder
	Meta  map[string]any    // for session/new and session/load

	HasTools bool // these give it belay's MCP server, so its session must not name that again

	// These are chosen among its options once its session is open, since one that is loaded has its old ones.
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
		return p.Name == "" || len(command) == 0 && p.Name == name ||
			len(command) > 0 && (path.Base(command[0]) == p.Command[0] || p.Name == name && path.Base(command[0]) == "npx")
	})
	p := all[i]
	if p.Name, p.Timeout, p.Wait = name, 10*time.Minute, cmp.Or(p.Wait, 10*time.Minute); len(command) > 0 {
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

// qualified names a model as opencode and pi do. One at a base URL is of a provider that the launch defines.
func (c Choice) qualified() string {
	if c.BaseURL != "" {
		return Server + "/" + c.ID
	}
	return path.Join(ownName(c.Provider), c.ID)
}

// builtInEndpoints gives those of Endpoints that are for the providers which opencode and pi know, by their names.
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

func encode(v any) string {
	text, _ := json.Marshal(v) // maps of plain values always encode
	return string(text)
}
