package settings

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md")

func TestTheReferenceFollowsTheTable(t *testing.T) {
	const path = "../../docs/settings.md"
	want := reference()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != want {
		t.Error("docs/settings.md is stale: run go test ./internal/settings -update")
	}
}

const introduction = `# Settings

<!-- This page is generated from internal/settings/table.go by "make generate". -->

A setting can come from several sources. Each of these overrides the one before:

1. your ~config.toml~
2. the project's ~.belay/config.toml~ files, the nearest last
3. the environment
4. the flags of ~belay serve~, for its sessions
5. what the session keeps from its earlier turns
6. the flags of the run, or the settings in a request

[Configuration](configuration.md) says where the files are. Rules and skills add up over the sources.

A source that leaves a setting out changes nothing, but a zero is a value. ~--max-output-tokens 0~ lifts a cap that the session had,
~--fallback ""~ and ~"fallback": []~ leave it no fallback, and ~"ask_user": false~ turns questions off. An empty text counts as left out, except
for ~thinking~ and ~tool_calls~, where it stands for the default. In a request, ~null~ counts as left out too, except for ~output_schema~, where it means no schema.

Settings are resolved when a turn starts. The event ~session.configured~ has the result, and under ~asked~ what was asked for.

## Settings of a session

A dash means that the source cannot set it.

`

const rules = `
## How long they hold, and who may set them

- **Holds for** a *turn*: only the turn of the prompt that it came with. A *run*: also the turns that are queued behind that prompt, and
  their ~resume~; on a server, what a request sets for a run stays with the session. A *session*: until another value is asked for, except that
  a later run does not keep an ~approve~ or a local ~sandbox~ that is looser than your default.
- **Stricter** says which value wins between a server's and a request's. A server that restarts with a stricter value applies it to
  open and queued turns too, and logs the change. A looser value holds only for prompts that start a turn after the restart.
- **Project** says what a project's file may set. ~belay trust~ gives it trust.

`

func reference() string {
	var b strings.Builder
	row := func(cells ...string) { fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | ")) }
	head := func(text string, cells ...string) {
		b.WriteString(strings.ReplaceAll(text, "~", "`"))
		row(cells...)
		fmt.Fprintf(&b, "%s|\n", strings.Repeat("|---", len(cells)))
	}
	code := func(prefix, name string) string { return either(name != "", "`"+prefix+name+"`", "–") }
	project := map[Trust]string{
		Never: "no", IfStricter: "if it is no looser", IfTrusted: "with trust", IfLocal: "with trust, or if it is of your provider", Always: "yes",
	}

	head(introduction, "Flag", "config.toml", "Variable", "Request", "Meaning", "Default")
	for _, s := range Table {
		if s.Key != "" {
			name := ""
			if parts := strings.Split(s.Help, "`"); len(parts) > 1 {
				name = " " + parts[1]
			}
			row(code("--", s.Flag+name), code("", s.File), code("", s.Variable), code("", either(s.Request, s.Key, "")), s.Description(), cmp.Or(s.Default, s.Initial))
		}
	}
	head(rules, "Setting", "Holds for", "Stricter", "Project", "An import keeps it", "A subagent inherits it")
	for _, s := range Table {
		if s.Key != "" {
			lifetime := map[Lifetime]string{Turn: "a turn", Run: "a run", Session: "the session"}[s.Lifetime]
			stricter := map[Order]string{Later: "the later of " + strings.Join(s.Choices, ", "), Limit: "the lower; 0 is no limit", Lower: "the lower", More: "both hold"}[s.Stricter]
			row(code("", s.Key), lifetime, stricter, either(s.File != "", project[s.Project], "–"), either(s.Imported, "yes", "no"), either(s.ParentOnly, "no", "yes"))
		}
	}
	head("\nAn import also keeps a stricter mode or sandbox, and a model of your own provider. A subagent's use counts against its parent's budgets.\n"+
		"\n## Other keys of config.toml\n\n", "Key", "Meaning", "Default", "Project")
	for _, s := range Table {
		if s.Key == "" {
			row(code("", s.File), s.Description(), cmp.Or(s.Default, s.Initial), project[s.Project])
		}
	}
	head("\n## Other variables\n\nThe variables that hold providers' keys are under [models](models.md), and OpenTelemetry's under [traces](traces.md).\n\n", "Variable", "Meaning")
	for _, v := range Variables {
		row(code("", v.Name), v.Doc)
	}
	return b.String()
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
