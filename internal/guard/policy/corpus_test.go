package policy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/guard/policy"
	"github.com/belay/belay/internal/guard/policy/script"
	"github.com/belay/belay/internal/sandbox"
)

// corpus reads the commands of recorded sessions from a folder beside the checkout. They are judged, and never run.
func corpus(t *testing.T, w world) (commands []string) {
	const name = "shared/corpus/commands.jsonl"
	data, err := os.ReadFile("../../../../" + name)
	if err != nil { // This may be a worktree, one level deeper.
		data, err = os.ReadFile("../../../../../" + name)
	}
	if err != nil {
		t.Skipf("there is no %s beside the checkout", name)
	}
	places := strings.NewReplacer("{{work}}", w.Files.Dir(), "{{home}}", w.real("~"))
	for line := range strings.Lines(string(data)) {
		var entry struct{ Command string }
		must(t, json.Unmarshal([]byte(line), &entry))
		commands = append(commands, places.Replace(entry.Command))
	}
	return commands
}

// wholeTmp stands for a sandbox with a /tmp of its own, in which the world's folder is the host's.
type wholeTmp struct {
	sandbox.Files
	root string
}

func (f wholeTmp) Scratch(real string) bool {
	inTmp := sandbox.Holds("/tmp", real) || sandbox.Holds("/private/tmp", real)
	return inTmp && !sandbox.Holds(filepath.Dir(f.root), real)
}

const gitPrefix = `^git( -[Cc] \S+| -\S+)* `

// These match one command of a script.
var (
	assignments   = regexp.MustCompile(`^(.* \| )?(\w+=\S* )*`)
	reachesGitHub = regexp.MustCompile(`^gh |` + gitPrefix + `(push|fetch|pull|ls-remote|clone \S*(://|@))`)
	reachesOthers = regexp.MustCompile(`^(curl|wget|ssh|scp) |^go (get|install) \S*[./]\S*@|^(npm|pnpm|pip3?|brew|mise) (install|add)\b`)
	actsAsUser    = regexp.MustCompile(gitPrefix + `push|^gh \w+ (create|edit|close|reopen|merge|comment|review|ready|delete|rerun|cancel|run|set|upload|fork)\b`)
	apiCall       = regexp.MustCompile(`^gh api `)
	apiWrites     = regexp.MustCompile(`(-X|--method)[ =]?(POST|PUT|PATCH|DELETE)|\bmutation\b`)
	apiFields     = regexp.MustCompile(` (-f|-F|--field|--raw-field|--input)\b`)
	apiReads      = regexp.MustCompile(`^gh api graphql|(-X|--method)[ =]?GET`)

	gitChanges     = regexp.MustCompile(gitPrefix + `(add|commit|checkout|switch|restore|reset|stash|merge|rebase|branch|tag|init|clean|rm|mv)\b`)
	setsConfig     = regexp.MustCompile(gitPrefix + `config `)
	harmlessConfig = regexp.MustCompile(` (user|branch|remote|commit|init|pull|push)\.\S+`)
	globalConfig   = regexp.MustCompile(gitPrefix + `config .*--(global|system)`)
	installs       = regexp.MustCompile(`^go install |^(pre-commit|lefthook|git lfs) install`)
)

func writesToGitHub(command string) bool {
	sends := apiWrites.MatchString(command) || apiFields.MatchString(command) && !apiReads.MatchString(command)
	return actsAsUser.MatchString(command) || apiCall.MatchString(command) && sends
}

// refused reports whether a command names a write that the sandbox would refuse: outside
// the workspace and /tmp, or to a setting of git's that is not known to be harmless.
func (w world) refused(c script.Command) bool {
	if installs.MatchString(c.Text) || globalConfig.MatchString(c.Text) && c.Kind == script.Dangerous {
		return true
	}
	changesRepository := c.Kind != script.ReadOnly && gitChanges.MatchString(c.Text)
	if dir := w.real(c.Dir); changesRepository && !w.Scratch(dir) && !sandbox.Holds(w.Files.Dir(), dir) {
		return true
	}
	return slices.ContainsFunc(c.Paths, func(p script.Path) bool {
		names := p.Candidates
		if len(names) == 0 {
			names = []string{p.Name}
		}
		return p.Use == script.Write && slices.ContainsFunc(names, func(name string) bool {
			real := w.real(name)
			if w.Scratch(real) || strings.HasPrefix(name, "/dev/") {
				return false
			}
			isUnsafeSetting := p.Setting && setsConfig.MatchString(c.Text) && !harmlessConfig.MatchString(c.Text)
			return !sandbox.Holds(w.Files.Dir(), real) || isUnsafeSetting
		})
	})
}

func TestRealCommandsSeldomStop(t *testing.T) {
	w := newWorld(t)
	w.Files = wholeTmp{w.Files, w.root}
	w = w.in(auto, "allow network(github.com)", "allow network(*.github.com)", "allow network(*.githubusercontent.com)").watched()
	inferred := w
	inferred.Watched = nil

	commands := corpus(t, w)
	var offline, stoppedOffline, stoppedInferred int
	stops := map[string]int{}
	for _, text := range commands {
		pieces := script.Commands(text, script.Setting{Files: w.Files, Home: w.real("~"), Temp: "/tmp"})
		has := func(test func(string) bool) bool {
			return slices.ContainsFunc(pieces, func(c script.Command) bool { return test(assignments.ReplaceAllString(c.Text, "")) })
		}
		r := bash(text)
		if has(writesToGitHub) {
			r.Access.WriteHosts = []string{"github.com"}
		}
		isForGitHub := strings.Contains(text, "github.com/") && !strings.Contains(text, "go ") || strings.Contains(text, "githubusercontent.com")
		if has(reachesOthers.MatchString) && !isForGitHub {
			r.Access.Hosts = []string{"elsewhere.test"}
		}
		verdict, refused := w.Judge(r), slices.ContainsFunc(pieces, w.refused)
		why := ""
		switch {
		case len(r.Access.WriteHosts) > 0 && verdict.Effect != policy.Allow:
			why = "writes to GitHub"
		case len(r.Access.Hosts) > 0 && verdict.Effect != policy.Allow:
			why = "needs another host"
		case verdict.Effect != policy.Allow:
			why = verdict.Effect.String()
		case refused:
			why = "refused"
		}
		if why != "" {
			stops[why]++
		}
		if has(reachesGitHub.MatchString) || has(reachesOthers.MatchString) {
			continue
		}
		offline++
		if why != "" {
			stoppedOffline++
			t.Logf("%s: %.200q %s", why, strings.ReplaceAll(text, w.root, ""), strings.ReplaceAll(verdict.Reason, w.root, ""))
		}
		if refused || inferred.Judge(r).Effect != policy.Allow {
			stoppedInferred++
		}
	}
	stopped := 0
	for _, n := range stops {
		stopped += n
	}
	share := func(n, of int) float64 { return 100 * float64(n) / float64(of) }
	t.Logf("of %d that need no network, %d stop (%.2f%%), or %d (%.2f%%) where changes are inferred",
		offline, stoppedOffline, share(stoppedOffline, offline), stoppedInferred, share(stoppedInferred, offline))
	t.Logf("of all %d, with GitHub's hosts allowed, %d stop (%.2f%%): %v", len(commands), stopped, share(stopped, len(commands)), stops)
	if offline < len(commands)*3/4 || share(stoppedOffline, offline) > 1 {
		t.Error("over 1% of the commands that need no network stop, or too few were counted")
	}
}
