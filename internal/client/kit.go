package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/custom"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/model"
	"github.com/belay/belay/session"
)

// outfit is a session's kit with its secrets filled in. The zero value brings nothing.
type outfit struct {
	kit.Kit
	agent   agent.Profile // the session's, if it has one
	tools   []tool.Tool
	servers []config.Server
	given   map[string][]string // to each server, which are masked in what it says

	withheld []lack // the variables that its commands do not get

	personal bool // the servers are the person's own
}

// openKit checks a session's kit, and adds its secrets to the config's.
func (c *Client) openKit(cfg *config.Config, s session.Settings, private Private) (o outfit, err error) {
	masked := kit.Masked(private.Secrets)
	cfg.Secrets = append(cfg.Secrets, masked...)
	if s.Agent != "" {
		var secrets []string
		if o.agent, secrets, err = cfg.Agent(s.Agent); err != nil {
			return o, err
		}
		cfg.Secrets = append(cfg.Secrets, secrets...)
	}
	o.withheld = c.lacks(cfg, s)
	if len(s.Kit) == 0 {
		return o, nil
	}
	if o.Kit, err = kit.Parse(s.Kit); err != nil {
		return o, fmt.Errorf("%w kit: %w", session.ErrInvalid, err)
	} else if err = o.Check(); err != nil {
		return o, err
	}
	o.Endpoint.Key, o.Endpoint.Headers = strings.TrimSpace(kit.Fill(o.Endpoint.Key, private.Secrets)), kit.FillAll(o.Endpoint.Headers, private.Secrets)
	o.tools = custom.Tools(o.Kit, private.Secrets, c.redactor)
	if o.servers, err = o.ParseServers(private.Secrets, s.Dir); err != nil {
		return o, err
	}
	o.given = map[string][]string{}
	for _, server := range o.servers {
		if slices.ContainsFunc(cfg.Servers, func(s config.Server) bool { return s.Name == server.Name && s.Off == "" }) {
			return o, fmt.Errorf("%w kit: MCP server %q: the config has one of that name", session.ErrInvalid, server.Name)
		}
		if server.Off != "" {
			continue
		}
		given := kit.Named(private.Secrets, string(o.Servers[server.Name]))
		plain := func(value string) bool { return slices.Contains(given, value) && !slices.Contains(masked, value) }
		o.given[server.Name], cfg.Secrets = given, append(cfg.Secrets, slices.DeleteFunc(slices.Clone(server.Secrets), plain)...)
	}
	cfg.Secrets = append(cfg.Secrets, tokens(o.Endpoint.Headers)...)
	for _, t := range o.Tools {
		cfg.Secrets = append(cfg.Secrets, tokens(kit.FillAll(t.Headers, private.Secrets))...)
	}
	return o, refuseSecret(c.redactor.With(cfg.Secrets...), string(s.Kit))
}

// tokens finds the secrets in headers, less any "Bearer".
func tokens(headers map[string]string) (found []string) {
	for name, value := range headers {
		found = append(found, redact.FromHeader(name, value)...)
	}
	return found
}

// refuseSecret shows where a kit's first secret is by what comes before it.
func refuseSecret(r *redact.Redactor, stored string) error {
	masked := r.Text(stored)
	if masked == stored {
		return nil
	}
	same := 0
	for same < min(len(masked), len(stored)) && masked[same] == stored[same] {
		same++
	}
	return fmt.Errorf("%w kit: it holds a secret after %q, and a session's kit is stored", session.ErrInvalid, masked[max(0, same-60):same])
}

// equip adds the kit's tools to those that are offered anyway.
func (o outfit) equip(tools []tool.Tool) ([]tool.Tool, error) {
	for _, own := range o.tools {
		if slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Name == own.Name }) {
			return nil, fmt.Errorf("%w kit: tool %q: belay offers one of that name; rename it, or leave that one out of builtins", session.ErrInvalid, own.Name)
		}
	}
	return append(tools, o.tools...), nil
}

func (o outfit) veto() turn.Veto {
	p := o.Permissions
	return turn.Veto{NoAsking: p.NoAsking, Judge: func(r policy.Request) policy.Effect {
		switch p.Verdict(kit.Call{Tool: r.Tool, Via: r.Via, Input: r.Input, ReadOnly: r.ReadOnly}) {
		case kit.Allow:
			return policy.Allow
		case kit.Ask:
			return policy.Ask
		}
		return policy.Deny
	}}
}

// withSkills adds the kit's skills to those that were found, in place of any of the same name.
// Their files are in the workspace, if one is given.
func (o outfit) withSkills(found []skill.Entry, workspace string) []skill.Entry {
	if len(o.Skills) == 0 {
		return found
	}
	for _, s := range o.Skills {
		files := fstest.MapFS{}
		for _, f := range s.Files {
			files[path.Clean(f.Path)] = &fstest.MapFile{Data: []byte(f.Content), Mode: modeOf(f)}
		}
		dir := ""
		if workspace != "" && len(files) > 0 {
			dir = filepath.Join(workspace, skillFolder(s))
		}
		found = append(slices.DeleteFunc(found, func(e skill.Entry) bool { return strings.EqualFold(e.Name, s.Name) }), skill.Entry{Skill: skill.Skill{
			Name: s.Name, Description: strings.Join(strings.Fields(s.Description), " "), Body: s.Body, Manual: s.Manual, Files: files, Dir: dir,
		}})
	}
	slices.SortStableFunc(found, func(a, b skill.Entry) int { return cmp.Compare(a.Name, b.Name) })
	return found
}

// Tools lists what a session's model would be offered. It starts the session's MCP
// servers, and ends them; if its kit brings any, their secrets must have been supplied.
func (c *Client) Tools(ctx context.Context, id string) (offered []model.Tool, err error) {
	s, err := c.Settings(ctx, id)
	if err != nil {
		return nil, err
	}
	return c.ToolsWith(ctx, id, s)
}

// ToolsWith is [Client.Tools] for a session that need not exist yet.
func (c *Client) ToolsWith(ctx context.Context, id string, s session.Settings) (offered []model.Tool, err error) {
	parts, err := c.idleParts(ctx, id, s)
	if err != nil {
		return nil, err
	}
	tools := parts.Tools
	if parts.Source != nil {
		more, _ := parts.Source.Tools(ctx)
		tools = append(tools, more...)
	}
	slices.SortStableFunc(tools, func(a, b tool.Tool) int { return cmp.Compare(a.Name, b.Name) })
	offered = []model.Tool{}
	for _, t := range slices.CompactFunc(tools, func(a, b tool.Tool) bool { return a.Name == b.Name }) {
		offered = append(offered, t.Tool)
	}
	return offered, errors.Join(context.Cause(ctx), parts.Close())
}

// idleParts are a session's parts but for the model and checkpoints, which only a turn needs.
func (c *Client) idleParts(ctx context.Context, id string, s session.Settings) (turn.Parts, error) {
	private, err := c.Supplied(ctx, id)
	if s.Dir = c.standIn(s.Dir); err != nil {
		return turn.Parts{}, err
	} else if k, _ := kit.Parse(s.Kit); len(k.Servers) > 0 && private.lacks(s) != nil {
		return turn.Parts{}, private.lacks(s)
	}
	cfg, _, err := c.config(s.Dir)
	if err != nil {
		return turn.Parts{}, err
	}
	o, err := c.openKit(cfg, s, private)
	if err != nil {
		return turn.Parts{}, err
	}
	depth := 0
	for above := s; above.Parent != "" && err == nil; depth++ {
		above, err = c.Settings(ctx, above.Parent)
	}
	if s.NoCheckpoints = true; err != nil {
		return turn.Parts{}, err
	}
	return c.gate(id, cfg, s, o, depth)
}
