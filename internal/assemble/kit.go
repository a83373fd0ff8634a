package assemble

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/internal/owner"
	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/settings/agent"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/settings/kit"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/custom"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/session"
)

// outfit is a session's kit with its secrets filled in. The zero value brings nothing.
type outfit struct {
	kit.Kit
	agent    agent.Profile
	tools    []tool.Tool
	servers  []config.Server
	given    map[string][]string // Each server is given these secrets, which are masked in what it says.
	personal bool                // An editor sent the servers, so they are the person's own.
	withheld []lack              // The session's commands do not get these variables.
}

// openKit checks a session's kit, and adds its secrets to the config's.
func (b build) openKit(private owner.Private) (o outfit, err error) {
	masked := kit.Masked(private.Secrets)
	b.cfg.Secrets = append(b.cfg.Secrets, masked...)
	if b.s.Agent != "" {
		var secrets []string
		if o.agent, secrets, err = b.cfg.Agent(b.s.Agent); err != nil {
			return o, err
		}
		b.cfg.Secrets = append(b.cfg.Secrets, secrets...)
	}
	o.withheld = b.env().lacks()
	if len(b.s.Kit) == 0 {
		return o, nil
	}
	if o.Kit, err = kit.Parse(b.s.Kit); err != nil {
		return o, fmt.Errorf("%w kit: %w", session.ErrInvalid, err)
	}
	if err = o.Check(); err != nil {
		return o, err
	}
	o.Endpoint.Key, o.Endpoint.Headers = strings.TrimSpace(kit.Fill(o.Endpoint.Key, private.Secrets)), kit.FillAll(o.Endpoint.Headers, private.Secrets)
	o.tools = custom.Tools(o.Kit, private.Secrets, b.home.Redactor)
	if o.servers, err = o.ParseServers(private.Secrets, b.s.Dir); err != nil {
		return o, err
	}
	o.personal = private.Editor != nil && slices.Contains(o.Secrets, kit.EditorServers)
	o.given = map[string][]string{}
	for i, server := range o.servers {
		o.servers[i].Confined = server.Confined && !o.personal
		if slices.ContainsFunc(b.cfg.Servers, func(own config.Server) bool { return own.Name == server.Name && own.Off == "" }) {
			return o, fmt.Errorf("%w kit: MCP server %q: the config has one of that name", session.ErrInvalid, server.Name)
		}
		if server.Off != "" {
			continue
		}
		given := kit.Named(private.Secrets, string(o.Servers[server.Name]))
		plain := func(value string) bool { return slices.Contains(given, value) && !slices.Contains(masked, value) }
		o.given[server.Name] = given
		b.cfg.Secrets = append(b.cfg.Secrets, slices.DeleteFunc(slices.Clone(server.Secrets), plain)...)
	}
	b.cfg.Secrets = append(b.cfg.Secrets, tokens(o.Endpoint.Headers)...)
	for _, t := range o.Tools {
		b.cfg.Secrets = append(b.cfg.Secrets, tokens(kit.FillAll(t.Headers, private.Secrets))...)
	}
	return o, refuseSecret(b.home.Redactor.With(b.cfg.Secrets...), string(b.s.Kit))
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

// skillsFolder holds the files of a kit's skills, in a workspace that belay has made.
// Other sessions cannot read that, as they can the cache, and it goes with its session.
const skillsFolder = ".belay-skills"

func skillFolder(s kit.Skill) string { return filepath.Join(skillsFolder, "skill-"+s.Name) }

// placeSkills writes through a root, because commands may have left links in the workspace.
func (o outfit) placeSkills(workspace string) error {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	err = root.RemoveAll(skillsFolder)
	write := func(name, content string, mode fs.FileMode) {
		if err == nil {
			err = root.MkdirAll(filepath.Dir(name), 0o700)
		}
		if err == nil {
			err = root.WriteFile(name, []byte(content), mode)
		}
	}
	for _, s := range o.Skills {
		for _, f := range s.Files {
			write(filepath.Join(skillFolder(s), path.Clean(f.Path)), f.Content, modeOf(f))
		}
		if len(s.Files) > 0 {
			write(filepath.Join(skillsFolder, ".gitignore"), "*\n", 0o600)
		}
	}
	return err
}

func modeOf(f kit.File) fs.FileMode {
	if f.Executable {
		return 0o700
	}
	return 0o600
}
