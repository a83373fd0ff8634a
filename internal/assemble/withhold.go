package assemble

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/belay/belay/internal/guard/dotenv"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/egress/login"
	"github.com/belay/belay/internal/settings"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// Environment decides which of the process's variables a session's commands get.
type Environment struct {
	home *Home
	cfg  *config.Config
	s    session.Settings
}

// Environment returns the environment of a session that has these settings.
func (h *Home) Environment(cfg *config.Config, s session.Settings) Environment {
	return Environment{h, cfg, s}
}

// passed names the variables that the person has passed on to a session's commands.
func (v Environment) passed() []string {
	names := slices.Concat(v.home.PassEnv, v.cfg.PassEnv)
	if v.s.Agent != "" { // An agent has the environment of its commands.
		names = slices.DeleteFunc(names, func(name string) bool { return v.keptFromAgent(name) })
	}
	return names
}

// keptFromAgent reports whether a variable stays out of an agent's environment even if the person passes it on.
func (v Environment) keptFromAgent(variable string) bool {
	value := v.home.Env.Get(variable)
	_, key := v.home.keyIn(v.cfg, variable, value)
	return key != "" || v.home.isServed(v.s) && isLogin(variable, value)
}

// commands gives the environment of a session's commands on this machine.
func (v Environment) commands() config.Env {
	names := v.passed()
	given, _ := v.home.Env.Partition(names)
	_, rest := v.home.harmlessEnv().Without(v.cfg.Secrets).Partition(names)
	if v.s.Sandbox == "none" { // The sandbox's proxy is not there to add the password for the person's.
		for i, entry := range rest {
			name, _, _ := strings.Cut(entry, "=")
			if proxy := v.home.Env.Get(name); slices.Contains(sandbox.ProxyVariables(), name) && strings.Contains(proxy, "@") {
				rest[i] = name + "=" + v.home.standInFor(name, proxy)
			}
		}
	}
	return append(rest, given...)
}

// standInFor gives the address of a proxy of belay's that leads to one of the person's, and starts that if need be.
func (h *Home) standInFor(variable, proxy string) string {
	start, _ := h.standIns.LoadOrStore(proxy, sync.OnceValue(func() string {
		address, err := egress.StandIn(h.life, strings.TrimSpace(proxy))
		if err != nil {
			h.Warn(fmt.Sprintf("commands get the proxy in %s without its password: %v", variable, err))
			return h.harmlessEnv().Get(variable)
		}
		return address
	}))
	return start.(func() string)()
}

// remote gives the variables that go to a session's commands on another machine.
func (v Environment) remote() config.Env {
	given, _ := v.home.Env.Partition(v.passed())
	return given
}

// Withheld names, in order, the variables that a session's commands lack, or have without their credentials.
func (v Environment) Withheld() (names []string) {
	env := v.commands()
	for _, entry := range v.home.Env {
		if name, value, _ := strings.Cut(entry, "="); value != "" && !slices.Contains(env, entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Secrets finds the secrets of a workspace's .env files, of its repository's config, and those of the environment that a log should mask.
// A short secret in the environment counts only if it is passed on, since most of the others are dummies.
func (v Environment) Secrets() *dotenv.Finder {
	const short = 12
	passed := v.passed()
	credentials, _ := v.home.Env.Partition(slices.Concat(passed, v.Withheld()))
	inEnv := slices.DeleteFunc(credentials.Variables(), func(found redact.Variable) bool {
		return len(found.Value) < short && !slices.Contains(passed, found.Name)
	})
	inRepository := login.ReadRepository(v.s.Dir, v.home.Env.Get("HOME")).Secrets()
	return dotenv.NewFinder(v.s.Dir, slices.Concat(inEnv, inRepository))
}

// lack is a variable that commands do not have in full.
type lack struct {
	name string
	host string // The variable names this package index, for which commands get no login in another way.
}

func (v Environment) lacks() (lacks []lack) {
	for _, name := range v.Withheld() {
		isProxy := slices.Contains(sandbox.ProxyVariables(), name)
		if isProxy || settings.CheckPassEnv(name) != nil { // A proxy works without its password, and some variables can never be passed on.
			continue
		}
		l := lack{name: name}
		if index, err := url.Parse(v.home.harmlessEnv().Get(name)); err == nil && (v.s.Sandbox == "none" || v.home.isServed(v.s)) {
			l.host = index.Host
		}
		lacks = append(lacks, l)
	}
	return lacks
}

// explainWithheld has the tools that run commands say so when a command, or the output of one that fails, names a withheld variable.
// The model would otherwise take it for unset, and search for its value elsewhere.
func explainWithheld(tools []tool.Tool, withheld []lack) []tool.Tool {
	if len(withheld) == 0 {
		return tools
	}
	for i, t := range tools {
		tools[i].Prepare = func(input json.RawMessage) (tool.Action, error) {
			action, err := t.Prepare(input)
			if err == nil && action.Command != "" {
				action.Run = runExplained(action, withheld)
			}
			return action, err
		}
	}
	return tools
}

func runExplained(action tool.Action, withheld []lack) func(context.Context, tool.Call) (tool.Result, error) {
	const window = 8 << 10
	return func(ctx context.Context, call tool.Call) (tool.Result, error) {
		printed := tool.NewBuffer(window)
		call.Output = io.MultiWriter(printed, call.Output)
		result, err := action.Run(ctx, call)
		var names []string
		for _, l := range withheld {
			if l.matters(action.Command, printed.String(), err != nil) {
				names = append(names, l.name)
			}
		}
		if len(names) > 0 {
			result.Text = strings.TrimSpace(result.Text + "\n" + fmt.Sprintf(withheldNote, strings.Join(names, ", "), names[0]))
		}
		return result, err
	}
}

const withheldNote = "[Sandbox: the credential in %s is withheld from commands. Only the user can pass it on, with --pass-env %s or pass_env in their own config.toml.]"

// matters reports whether a command seems to have wanted the variable.
func (l lack) matters(command, output string, failed bool) bool {
	if !failed { // The person should not be asked for belay's own keys while a command works without them.
		return hasWord(command, l.name) && !config.IsSecretVariable(l.name)
	}
	return hasWord(command, l.name) || hasWord(output, l.name) || l.host != "" && strings.Contains(output, l.host)
}

func hasWord(text, word string) bool {
	isEdge := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return strings.Contains(text, word) && slices.Contains(strings.FieldsFunc(text, isEdge), word)
}
