package assemble

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/prompt/instructions"
	"github.com/belay/belay/internal/prompt/skill"
	"github.com/belay/belay/internal/prompt/surroundings"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/sandbox/local"
	"github.com/belay/belay/internal/settings/config"
	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/workspace/replica"
	"github.com/belay/belay/session"
)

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
