package view

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/belay/belay/internal/platform/patch"
)

// CallKind says what sort of work a call does. It is empty if its tool declares none.
type CallKind string

// These are the kinds of call.
const (
	Read     CallKind = "read"
	Search   CallKind = "search"
	Fetch    CallKind = "fetch"
	Edit     CallKind = "edit"
	Execute  CallKind = "execute"
	Delegate CallKind = "delegate"
	Planning CallKind = "plan"
)

// Gathers reports whether a call only gathers material for the model, so that a person seldom wants its output.
func (k CallKind) Gathers() bool { return k == Read || k == Search || k == Fetch }

// Display is a call as its tool declares that it be shown. Its text is the model's, and is not safe for a terminal.
type Display struct {
	Kind    CallKind `json:"kind,omitempty"`
	Subject string   `json:"subject"`

	// Path is the one file or folder that the call is about, and Line is a line in it or 0.
	// A call that may change several files has Files instead.
	Path  string   `json:"path,omitempty"`
	Line  int64    `json:"line,omitempty"`
	Files []string `json:"files,omitempty"`

	Edits []Replacement `json:"edits,omitempty"`
	Plan  *Plan         `json:"plan,omitempty"`
}

// Replacement is a change to a file, as far as a call's input tells.
type Replacement struct {
	Path  string `json:"path"`
	Old   string `json:"old,omitempty"`
	New   string `json:"new"`
	Whole bool   `json:"whole,omitempty"` // New is all of the file, and the old text is not known.
}

// Plan is the model's list of things to do.
type Plan struct {
	Explanation string `json:"explanation,omitempty"`
	Entries     []struct {
		Step   string `json:"step"`
		Status string `json:"status"` // Status is pending, in_progress or completed.
	} `json:"plan"`
}

// maxSubject is the most bytes of a subject, which is more than any front end has room for.
const maxSubject = 1024

// Describe says how a call is shown. Its input may be anything, since a call is shown before it is checked.
func Describe(tool string, input json.RawMessage) Display {
	declared, args := declarationOf(tool), parseArguments(input)
	d := Display{Kind: declared.kind, Path: args.text(declared.path)}
	args.decode(declared.line, &d.Line)
	subject := args.text(declared.subject)
	switch {
	case declared.content != "":
		d.Edits = []Replacement{{Path: d.Path, New: args.text(declared.content), Whole: true}}
	case declared.newText != "":
		d.Edits = []Replacement{{Path: d.Path, Old: args.text(declared.oldText), New: args.text(declared.newText)}}
	case declared.patch != "":
		text := args.text(declared.patch)
		subject = strings.Join(patch.Paths(text), " ")
		d.addPatch(text)
	case declared.kind == Planning:
		d.Plan = &Plan{}
		_ = json.Unmarshal(input, d.Plan) // The call's result says what is wrong with its input.
	}
	if subject == "" {
		subject = args.usualSubject()
	}
	// Folded into a space, a line break would make two commands look like one.
	subject = strings.ReplaceAll(strings.TrimSpace(subject), "\n", " ↵ ")
	subject = cmp.Or(subject, string(input[:min(len(input), maxSubject)]))
	d.Subject = strings.ToValidUTF8(subject[:min(len(subject), maxSubject)], "")
	return d
}

// addPatch makes each hunk of a patch a replacement in its file.
func (d *Display) addPatch(text string) {
	sections, _ := patch.Parse(text) // The call's result says what is wrong with its patch.
	for _, s := range sections {
		d.Files = append(d.Files, s.Path)
		if s.Op == patch.Add {
			d.Edits = append(d.Edits, Replacement{Path: s.Path, New: s.Body, Whole: true})
			continue
		}
		hunks, _ := patch.Hunks(s.Body)
		for _, h := range hunks {
			d.Edits = append(d.Edits, Replacement{Path: s.Path, Old: strings.Join(h.Old, "\n"), New: strings.Join(h.New, "\n")})
		}
	}
}

func (d *Display) writesWholeFile() bool {
	return d.Path != "" && len(d.Edits) == 1 && d.Edits[0].Whole
}

// arguments is a call's input by name. An argument that is missing, or of another type, counts as empty.
type arguments map[string]json.RawMessage

// parseArguments adds each name in lower case, since a Go tool's arguments may be named as its fields are.
func parseArguments(input json.RawMessage) (args arguments) {
	_ = json.Unmarshal(input, &args)
	for name, value := range args {
		if lower := strings.ToLower(name); args[lower] == nil {
			args[lower] = value
		}
	}
	return args
}

func (args arguments) decode(name string, into any) {
	if value := args[name]; name != "" && value != nil {
		_ = json.Unmarshal(value, into)
	}
}

func (args arguments) text(name string) (text string) {
	args.decode(name, &text)
	return text
}

func (args arguments) usualSubject() string {
	var texts []string
	for _, name := range usualSubject {
		if text := args.text(name); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, " ")
}
