package assemble

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/prompt/instructions"
	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/prompt/surroundings"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/internal/sandbox/local"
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

// maxSkillProblems is how many skills that cannot load are named in a turn.
const maxSkillProblems = 20

// briefing gives what reads a session's standing instructions, and the tool that loads skills if there are any.
// Skills are read once, so that the prompt and the tool agree.
func (b build) briefing(box sandbox.Sandbox) (func() session.InstructionsLoaded, []tool.Tool, error) {
	files, own := sandbox.Host(box), ""
	if len(b.o.Skills) > 0 && b.home.Folders.Made(b.s.Dir) {
		own = b.s.Dir
	}
	entries := b.o.withSkills(b.home.FindSkills(files), own)
	set := skill.Set{Cache: filepath.Join(cmp.Or(b.home.Env.Get("XDG_CACHE_HOME"), filepath.Join(b.home.Env.Get("HOME"), ".cache")), "belay", "skills")}
	if r, ok := box.(*replica.Replica); ok {
		set.Carry = r.Carry
	}
	var broken []skill.Entry
	for _, e := range entries {
		if e.Err == nil {
			set.Skills = append(set.Skills, e.Skill)
		} else {
			broken = append(broken, e)
		}
	}
	forced, err := force(set, broken, b.s.Skills)
	if err != nil {
		return nil, nil, err
	}

	listing, cut := set.Listing()
	note, warnings := skillProblems(broken)
	if cut != "" {
		warnings = append(warnings, cut)
	}
	extra := []string{listing, note}
	for _, f := range forced {
		extra = append(extra, "The user has loaded this skill. Follow it.\n"+set.Load(f))
	}
	extra = append(extra, b.home.Instructions)
	return func() session.InstructionsLoaded {
		loaded := instructions.Load(files, b.home.Paths.Config, instructions.Own{System: b.o.System, Instructions: b.o.Instructions, Guest: b.s.Agent != "", Found: b.o.agent.ReadsInstructions}, extra...)
		loaded.Text, loaded.Warnings = relocate(box, loaded.Text), append(loaded.Warnings, warnings...)
		if own != "" && b.s.Parent == "" {
			if err := b.o.placeSkills(own); err != nil {
				loaded.Warnings = append(loaded.Warnings, "the skills' files could not be written: "+err.Error())
			}
		}
		return loaded
	}, set.Tools(forced), nil
}

// surroundings gives the place that a session's model is briefed on.
func (b build) surroundings(box sandbox.Sandbox) *surroundings.Place {
	machine := surroundings.RemoteMachine
	if !config.IsRemote(b.s.Sandbox) {
		machine = surroundings.ThisMachine(local.Shell(b.home.Env))
	}
	return &surroundings.Place{Files: sandbox.Host(box), Env: b.home.Env, Excludes: b.home.Archive.Rules(box).Excludes, Machine: machine}
}

// force finds the skills that the user has named.
func force(set skill.Set, broken []skill.Entry, names []string) (forced []skill.Skill, _ error) {
	for _, name := range names {
		s, err := set.Get(name)
		if err != nil {
			if i := slices.IndexFunc(broken, func(e skill.Entry) bool { return strings.EqualFold(e.Name, name) }); i >= 0 {
				err = fmt.Errorf("skill %q: %s", name, broken[i].Problem())
			} else if len(broken) > 0 {
				err = fmt.Errorf("%w; it may be one that cannot load, such as %s", err, broken[0].Problem())
			}
			return nil, fmt.Errorf("%w %w", session.ErrInvalid, err)
		}
		if !slices.ContainsFunc(forced, func(f skill.Skill) bool { return f.Name == s.Name }) {
			forced = append(forced, s)
		}
	}
	return forced, nil
}

// skillProblems tells the model, and warns the user, of the skills that cannot load.
func skillProblems(broken []skill.Entry) (note string, warnings []string) {
	var names []string
	for i, e := range broken {
		if i == maxSkillProblems {
			warnings = append(warnings, fmt.Sprintf("%d more skills were left out; 'belay skills' names them", len(broken)-i))
			break
		}
		names, warnings = append(names, e.Name), append(warnings, "a skill was left out: "+e.Problem())
	}
	if len(names) > 0 {
		note = fmt.Sprintf("[These skills could not be loaded: %q]", names)
	}
	return note, warnings
}

// FindSkills searches the project, nearest first, and then the user's own.
func (h *Home) FindSkills(files sandbox.Files) []skill.Entry {
	var places []skill.Place
	add := func(dir, project string) {
		for _, name := range []string{".belay", ".agents"} {
			places = append(places, skill.Place{Dir: filepath.Join(dir, name, "skills"), Project: project})
		}
	}
	home := h.Env.Get("HOME")
	realHome, _ := filepath.EvalSymlinks(home)
	dirs := instructions.Ancestors(files)
	for _, dir := range dirs {
		if dir != realHome { // What is there is the user's, even if the home is a repository.
			add(dir, dirs[len(dirs)-1])
		}
	}
	places = append(places, skill.Place{Dir: filepath.Join(h.Paths.Config, "skills")})
	if filepath.IsAbs(home) {
		add(home, "")
	}
	// What is kept out of checkpoints is what tools and commands are kept from.
	return skill.Find(files, places, sync.OnceValue(h.Archive.Private))
}
