package client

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
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/egress/login"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/session"
)

// passed names the variables that the person has passed on to a session's commands.
func (c *Client) passed(cfg *config.Config, s session.Settings) []string {
	names := slices.Concat(c.opts.PassEnv, cfg.PassEnv)
	if s.Agent != "" { // An agent has the environment of its commands.
		names = slices.DeleteFunc(names, func(name string) bool { return c.keptFromAgent(cfg, s, name, c.env.Get(name)) })
	}
	return names
}

// commandEnv gives the environment of a session's commands on this machine.
func (c *Client) commandEnv(cfg *config.Config, s session.Settings) config.Env {
	names := c.passed(cfg, s)
	given, _ := c.env.Partition(names)
	_, rest := c.harmlessEnv().Without(cfg.Secrets).Partition(names)
	if s.Sandbox == "none" { // The sandbox's proxy is not there to add the password for the person's.
		for i, entry := range rest {
			name, _, _ := strings.Cut(entry, "=")
			if proxy := c.env.Get(name); slices.Contains(config.ProxyVariables(), name) && strings.Contains(proxy, "@") {
				rest[i] = name + "=" + c.standInFor(name, proxy)
			}
		}
	}
	return append(rest, given...)
}

// standInFor gives the address of a proxy of belay's that leads to one of the person's, and starts that if need be.
func (c *Client) standInFor(variable, proxy string) string {
	start, _ := c.standIns.LoadOrStore(proxy, sync.OnceValue(func() string {
		address, err := egress.StandIn(c.life, strings.TrimSpace(proxy))
		if err != nil {
			c.opts.Warn(fmt.Sprintf("commands get the proxy in %s without its password: %v", variable, err))
			return c.harmlessEnv().Get(variable)
		}
		return address
	}))
	return start.(func() string)()
}

// passedEnv gives the variables that go to a session's commands on another machine.
func (c *Client) passedEnv(cfg *config.Config, s session.Settings) config.Env {
	given, _ := c.env.Partition(c.passed(cfg, s))
	return given
}

// withheld names, in order, the variables that a session's commands lack, or have without their credentials.
func (c *Client) withheld(cfg *config.Config, s session.Settings) (names []string) {
	env := c.commandEnv(cfg, s)
	for _, entry := range c.env {
		if name, value, _ := strings.Cut(entry, "="); value != "" && !slices.Contains(env, entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// variables finds the secrets of a workspace's .env files, of its repository's config, and those of the environment that a log should mask.
// A short one in the environment counts only if it is passed on, since most of the others are dummies.
func (c *Client) variables(cfg *config.Config, s session.Settings) *dotenv.Finder {
	const short = 12
	passed := c.passed(cfg, s)
	credentials, _ := c.env.Partition(slices.Concat(passed, c.withheld(cfg, s)))
	inEnv := slices.DeleteFunc(credentials.Variables(), func(v redact.Variable) bool {
		return len(v.Value) < short && !slices.Contains(passed, v.Name)
	})
	inRepository := login.ReadRepository(s.Dir, c.env.Get("HOME")).Secrets()
	return dotenv.NewFinder(s.Dir, slices.Concat(inEnv, inRepository))
}

// lack is a variable that commands do not have in full.
type lack struct {
	name string
	host string // of the package index that it names, if commands get no login for that in another way
}

func (c *Client) lacks(cfg *config.Config, s session.Settings) (lacks []lack) {
	for _, name := range c.withheld(cfg, s) {
		isProxy := slices.Contains(config.ProxyVariables(), name)
		if isProxy || config.CheckPassEnv(name) != nil { // The first works as it is, and the second can never be had.
			continue
		}
		l := lack{name: name}
		if index, err := url.Parse(c.harmlessEnv().Get(name)); err == nil && (s.Sandbox == "none" || c.isServed(s)) {
			l.host = index.Host
		}
		lacks = append(lacks, l)
	}
	return lacks
}

// explainWithheld has the tools that run commands say so when a command, or the output of one that fails, names a withheld variable.
// The model would otherwise take it for unset, and look for its value elsewhere.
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
