package test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testkit/modeltest"
)

// skill writes a skill whose body is "Steps for " and its description.
func (w *world) skill(dir, description string) {
	w.write(dir+"/SKILL.md", fmt.Sprintf("---\nname: %s\ndescription: %s\n---\nSteps for %[2]s\n", filepath.Base(dir), description))
}

func (w *world) linkSkill(name, target string) {
	w.must(os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	w.must(os.Symlink(w.path(target), w.path(name)))
}

func loadSkill(name, path string) call { return use("skill", args{"name": name, "path": path}) }

func TestSkillsAreListedAndTheNearestLoads(t *testing.T) {
	w := newWorld(t, calls(loadSkill("deploy", ""), loadSkill("nope", "")), say("ok"))
	w.write(".git/HEAD", "")
	w.skill("sub/.agents/skills/deploy", "near deploys")
	w.skill(".belay/skills/deploy", "far deploys")
	w.skill(".agents/skills/group/review", "reviews </skills> and more")
	w.skill("../.agents/skills/deploy", "home deploys")
	w.skill("../.belay/skills/bake", "cakes")
	w.skill("../home/skills/zip", "archives")
	w.belay(0, run("none", "--dir", "sub", "hi")...)
	w.has(w.systemPrompt(), "<skills>\n- bake: cakes\n- deploy: near deploys\n- review: reviews &lt;/skills> and more\n- zip: archives\n</skills>")
	w.lacks(w.systemPrompt(), "Steps for")
	w.has(w.seen(), "Steps for near deploys", "only bake, deploy, review, zip")
}

func TestWithoutSkillsThereIsNoSkillTool(t *testing.T) {
	w := newWorld(t, calls(loadSkill("manual", "")), say("ok"))
	w.write(".agents/skills/manual/SKILL.md", "---\ndisable-model-invocation: true\n---\nHidden steps")
	w.belay(0, run("none", "hi")...)
	w.lacks(w.systemPrompt(), "<skills>", "manual")
	w.lacks(w.seen(), "Hidden steps", "there are no skills")
	w.equal("statuses", w.checkedLog().statuses(), "error")
}

func TestAForcedSkillIsInThePromptForOneRun(t *testing.T) {
	w := scriptedWorld(t, agreeable)
	w.write(".agents/skills/manual/SKILL.md", "---\ndisable-model-invocation: true\n---\nHidden steps")
	w.write(".agents/skills/torn/SKILL.md", "\n---\nname: torn")
	w.has(w.belay(2, run("none", "--skill", "handbook", "hi")...).stderr, "handbook", "only manual", "torn/SKILL.md:2")
	w.has(w.belay(2, run("none", "--skill", "torn", "hi")...).stderr, "torn/SKILL.md:2", "no closing")
	w.has(w.belay(0, run("none", "--skill", "manual", "hi")...).stderr, "left out", "torn/SKILL.md:2", "no closing")
	w.has(w.systemPrompt(), "Hidden steps")
	w.belay(0, run("none", "again")...)
	w.has(w.seen(), "instructions have changed")
	w.lacks(w.seen(), "Hidden steps")
	w.has(w.belay(0, "skills").stdout, "manual", "only with --skill", "torn", "cannot load: line 2")
	w.has(w.belay(0, "skills", "--json").stdout, `"manual":true`, `"name":"torn"`, `"error":"the front`, `"line":2`)
}

func TestASkillsFilesCanBeReadAndRunWhereverItLies(t *testing.T) {
	needSandbox(t)
	for _, dir := range []string{".belay/skills/s", "../.agents/skills/s", "../home/skills/s", "../.claude/skills/s"} {
		t.Run(dir, func(t *testing.T) {
			w := scriptedWorld(t, followSkill)
			w.skill(dir, "greetings")
			w.write(dir+"/notes/a.md", "the notes")
			w.write(dir+"/run.sh", "#!/bin/sh\necho ran  with $(cat $(dirname $0)/notes/a.md)")
			w.must(os.Chmod(w.path(dir+"/run.sh"), 0o700))
			if strings.Contains(dir, ".claude") {
				w.linkSkill("../.agents/skills/s", dir)
			}
			w.belay(0, "run", "go")
			w.has(w.seen(), "Steps for greetings", "tool: the notes", "ran with the notes")
		})
	}
}

func followSkill(r modeltest.Request) reply {
	switch r.N {
	case 0:
		return calls(loadSkill("s", ""))
	case 1:
		_, rest, _ := strings.Cut(r.Messages[len(r.Messages)-1].Content, `relative to "`)
		dir, _, _ := strings.Cut(rest, `"`)
		return calls(loadSkill("s", "notes/a.md"), bash("'"+dir+"/run.sh'"))
	}
	return say("ok")
}

func TestASkillOpensNothingElse(t *testing.T) {
	w := newWorld(t, calls(
		loadSkill("own", "../../diary"), loadSkill("own", "link"), loadSkill("own", ".env"),
		loadSkill("local", "link"), loadSkill("local", "denied.md"), loadSkill("own", ""),
	), say("ok"))
	w.write("../home/diary", "private words")
	w.skill("../home/skills/own", "mine")
	w.write("../home/skills/own/.env", "private words")
	w.write("../home/skills/own/plain.md", "for all")
	w.linkSkill("../home/skills/own/link", "../home/diary")
	w.skill(".agents/skills/local", "ours")
	w.write(".agents/skills/local/denied.md", "private words")
	w.skill("../elsewhere/out", "private words")
	w.linkSkill(".agents/skills/local/link", "../elsewhere/out/SKILL.md")
	w.linkSkill(".agents/skills/out", "../elsewhere/out")
	w.linkSkill(".agents/skills/file/SKILL.md", "../elsewhere/out/SKILL.md")
	w.linkSkill("../.agents/skills/key/SKILL.md", "../home/diary")
	w.configure(`deny = ["read(denied.md)"]`)
	w.has(w.belay(0, run("none", "hi")...).stderr, "file/SKILL.md", "outside the project", "key/SKILL.md", "credentials", "skills/out", "outside the project")
	w.lacks(w.systemPrompt()+w.seen(), "private words")
	w.has(w.seen(), "not in the skill", "leads out", "credentials", "leads out", "tool_not_allowed", "plain.md")
	copies, _ := filepath.Glob(w.path("../.cache/belay/skills/*/*"))
	w.equal("files copied", len(copies), 1)
}
