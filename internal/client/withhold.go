package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/dotenv"
	"github.com/belay/belay/internal/redact"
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
	if s.Sandbox == "none" { // No proxy of belay's stands between these commands and the person's.
		names = append(names, config.ProxyVariables()...)
	}
	given, _ := c.env.Partition(names)
	_, rest := c.harmlessEnv().Without(cfg.Secrets).Partition(names)
	return append(rest, given...)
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

// variables finds the secrets of a workspace's .env files, and those of the environment that a log should mask.
// A short one in the environment counts only if it is passed on, since most of the others are dummies.
func (c *Client) variables(cfg *config.Config, s session.Settings) *dotenv.Finder {
	const short = 12
	passed := c.passed(cfg, s)
	credentials, _ := c.env.Partition(slices.Concat(passed, c.withheld(cfg, s), config.ProxyVariables()))
	return dotenv.NewFinder(s.Dir, slices.DeleteFunc(credentials.Variables(), func(v redact.Variable) bool {
		return len(v.Value) < short && !slices.Contains(passed, v.Name)
	}))
}

// explainWithheld has the tools that run commands say so when a command, or the output of one that fails, names a withheld variable.
func explainWithheld(tools []tool.Tool, withheld []string) []tool.Tool {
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

func runExplained(action tool.Action, withheld []string) func(context.Context, tool.Call) (tool.Result, error) {
	const window = 8 << 10
	return func(ctx context.Context, call tool.Call) (tool.Result, error) {
		printed := tool.NewBuffer(window)
		call.Output = io.MultiWriter(printed, call.Output)
		result, err := action.Run(ctx, call)
		text, names := action.Command+"\n"+printed.String(), withheld
		if err == nil { // The person should not be asked for belay's own keys while a command works without them.
			text, names = action.Command, slices.DeleteFunc(slices.Clone(withheld), config.IsSecretVariable)
		}
		if note := withheldNote(text, names); note != "" {
			result.Text = strings.TrimSpace(result.Text + "\n" + note)
		}
		return result, err
	}
}

// withheldNote is for the model, which would otherwise take the variables for unset, and look for their values elsewhere.
func withheldNote(text string, withheld []string) string {
	words := strings.FieldsFunc(text, func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z')
	})
	named := slices.DeleteFunc(slices.Clone(withheld), func(name string) bool {
		return !slices.Contains(words, name) || config.CheckPassEnv(name) != nil
	})
	if len(named) == 0 {
		return ""
	}
	return fmt.Sprintf("[Sandbox: the credential in %s is withheld from commands. Only the user can pass it on, with --pass-env %s or pass_env in their own config.toml.]",
		strings.Join(named, ", "), named[0])
}
