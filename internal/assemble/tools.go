package assemble

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/delegate"
	"github.com/belay/belay/internal/tool/files"
	"github.com/belay/belay/internal/tool/output"
	"github.com/belay/belay/internal/tool/plan"
	"github.com/belay/belay/internal/tool/shell"
	"github.com/belay/belay/internal/tool/web"
	"github.com/belay/belay/internal/turn"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/internal/workspace/saved"
	"github.com/belay/belay/session"
)

// webTools gives web_fetch, unless the session's kit leaves it out or brings a tool of that name.
// Its requests leave from this machine, wherever the sandbox is.
func (b build) webTools() []tool.Tool {
	if !b.o.Offers(web.Name) || slices.ContainsFunc(b.o.tools, func(t tool.Tool) bool { return t.Name == web.Name }) {
		return nil
	}
	user := b.home.user(b.s)
	forTenant := !user.Logins              // The network that a server is on is its operator's, as its logins are.
	isAway := config.IsRemote(b.s.Sandbox) // Its commands cannot reach this machine's network, and may need no approval.
	fetch := web.Tool(egress.NewClient(user.Egress(b.s.Dir), forTenant || isAway))
	fetch.Builtin = true
	return []tool.Tool{fetch}
}

// patchTools gives apply_patch, where it can do nothing that the session's other tools may not.
// It is listed only for the models that were trained on it, but runs for any that calls it.
func patchTools(s session.Settings, o outfit, others []tool.Tool) []tool.Tool {
	patch := files.PatchTool()
	patch.Builtin = true
	patch.Unlisted = !trainedOnPatches(s.Model) && o.Builtins == nil

	isNamed := func(t tool.Tool) bool { return t.Name == patch.Name }
	// A program's own edit or write takes the place of belay's, and a patch would go round it.
	isReplaced := func(t tool.Tool) bool { return !t.Builtin && slices.Contains(patch.StandsFor, t.Name) }
	if !o.Offers(patch.Name) || slices.ContainsFunc(o.tools, isNamed) || slices.ContainsFunc(others, isReplaced) {
		return nil
	}
	return []tool.Tool{patch}
}

// trainedOnPatches knows OpenAI's models from GPT-4.1 on, under any provider's or gateway's prefix.
func trainedOnPatches(model string) bool {
	name := strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
	if _, version, isGPT := strings.Cut(name, "gpt-"); isGPT && version != "" {
		isRecent := '5' <= version[0] && version[0] <= '9'
		return isRecent || strings.HasPrefix(version, "4.1") || strings.HasPrefix(version, "oss")
	}
	return strings.Contains(name, "codex") || strings.HasPrefix(name, "o3") || strings.HasPrefix(name, "o4")
}

// outputDir gives the real path of the folder for a session's long outputs, which need not exist.
func (h *Home) outputDir(id string) string {
	return saved.In(filepath.Dir(h.Folders.Parent)).Session(id).Outputs()
}

// outputFolder gives that folder as the calls in a sandbox find it.
func (b build) outputFolder(box sandbox.Sandbox) *output.Folder {
	folder := &output.Folder{Dir: b.home.outputDir(b.id)}
	if b.s.Agent != "" { // An agent is one long command, which sees only the folders that were there when it started.
		_ = os.MkdirAll(folder.Dir, 0o700) // If this fails, so does keeping an output, and its result says why.
	}
	folder.Seen = folder.Dir
	if far, ok := box.(*replica.Replica); ok {
		folder.Seen = far.Outputs()
	}
	return folder
}

// equip adds instructions and tools. The program's own come first, and so replace any of the same name.
func (b build) equip(parts *turn.Parts, delegates bool) error {
	brief, skills, err := b.briefing(parts.Sandbox)
	if err != nil {
		return err
	}
	tools := slices.Concat(b.home.Tools, skills)
	if b.s.AskUser && b.s.Approve != string(policy.ModeNone) && !b.o.Permissions.NoAsking {
		tools = append(tools, delegate.AskUser())
	}
	if !b.home.NoBuiltins && b.s.Agent == "" {
		tools = append(tools, b.webTools()...)
		tools = append(tools, patchTools(b.s, b.o, tools)...)
		tools = append(tools, slices.DeleteFunc(builtins(parts.Policy.Confined && !config.IsRemote(b.s.Sandbox), delegates), func(t tool.Tool) bool { return !b.o.Offers(t.Name) })...)
	}
	parts.Instructions = brief
	if slices.ContainsFunc(tools, func(t tool.Tool) bool { return t.Builtin }) {
		parts.Place = b.surroundings(parts.Sandbox)
	}
	parts.Tools, err = b.o.equip(explainWithheld(tools, b.o.withheld))
	return err
}

func builtins(confined, delegates bool) []tool.Tool {
	commands := shell.Tools
	if confined {
		commands = shell.ConfinedTools
	}
	tools := slices.Concat(files.Tools(), commands(), []tool.Tool{plan.Tool()})
	if delegates {
		tools = append(tools, delegate.Task())
	}
	for i := range tools {
		tools[i].Builtin = true
	}
	return tools
}
