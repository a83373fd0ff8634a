package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/tool"
)

// maxFileSize bounds the files that write and edit hold in memory.
const maxFileSize = 8 << 20

// change is what the tools that change a file have in common: new content from old.
type change struct {
	name string

	// whole is set if the change does not build on the old content, and so
	// would lose whatever in it the model has not seen.
	whole bool

	// apply has no effects. It returns the new text and a report for the model.
	apply func(doc document, exists bool) (text, report string, err error)
}

// outcome is what a change would leave.
type outcome struct {
	data   []byte
	report string

	before, after string // These are the file's old and new text.
}

func (c change) action() (tool.Action, error) {
	if c.name == "" {
		return tool.Action{}, errNoPath
	}
	return tool.Action{
		Path:   c.name,
		Locate: locate,
		Change: func(old tool.File) ([]byte, error) {
			out, err := c.compute(old)
			return out.data, err
		},
		Admit: c.admit,
		Run:   c.run,
	}, nil
}

// compute is the one way from a file's old bytes to its new ones: decode,
// change the text, check it, encode. It has no effects.
func (c change) compute(old tool.File) (outcome, error) {
	if len(old.Data) > sizeLimit(c.name) {
		return outcome{}, tooLarge(c.name, "is")
	}
	old.Files = listed(old.Files)
	doc := decode(old)
	if err := refuseOtherFormat(c.name, old, doc); err != nil {
		return outcome{}, err
	}
	text, report, err := c.changeText(doc, old)
	if err != nil {
		return outcome{}, err
	}
	if err := refuseHarm(c.name, old, doc.text, text); err != nil {
		return outcome{}, err
	}
	data, note, err := doc.encode(text)
	if err != nil {
		return outcome{}, fmt.Errorf("%s %w", c.name, err)
	}
	if len(data) > sizeLimit(c.name) {
		return outcome{}, tooLarge(c.name, "would be")
	}
	report += note + syntaxNote(old.Path, doc.text, text)
	return outcome{data: data, report: report, before: doc.text, after: text}, nil
}

// changeText applies the change to a notebook's cells, or else to the file's text.
func (c change) changeText(doc document, old tool.File) (text, report string, err error) {
	if !c.whole && isNotebook(old.Path) {
		if book, ok := openNotebook(doc.text); ok {
			return c.changeCells(doc, book)
		}
	}
	text, report, err = c.apply(doc, old.Exists)
	if err != nil && !old.Exists {
		if lead := missingAdvice(old.Files, old.Path); lead != "" {
			err = missingError{c.name, lead}
		}
	}
	return text, report, err
}

// refuseHarm refuses a new text that cannot be what the model means the file to hold.
func refuseHarm(name string, old tool.File, before, after string) error {
	if !old.Exists {
		if err := refuseTwin(name, old.Files, old.Path); err != nil {
			return err
		}
		if base := filepath.Base(name); base != strings.TrimSpace(base) {
			return fmt.Errorf("the name %q starts or ends with white space, so nothing was written; leave that out, or use bash if it is meant", base)
		}
	}
	return cmp.Or(
		refuseFalseName(name, old, after),
		refuseCutLines(name, before, after),
		refuseLineNumbers(name, before, after),
		refuseBrokenNotebook(name, old, before, after),
		refuseSlips(name, before, after),
	)
}

// sizeLimit is the most bytes that a file of some name may have and be changed.
func sizeLimit(path string) int {
	if isNotebook(path) {
		return maxNotebookSize
	}
	return maxFileSize
}

func tooLarge(name, verb string) error {
	return fmt.Errorf("%s %s over %d MB, the limit of write and edit; use bash", name, verb, sizeLimit(name)>>20)
}

func (c change) run(ctx context.Context, call tool.Call) (tool.Result, error) {
	old, exists, err := c.load(call)
	if err != nil {
		return tool.Result{}, err
	}
	file := tool.File{Path: call.Path, Data: old, Exists: exists, Files: call.Sandbox}
	out, err := c.compute(file)
	if err != nil {
		return tool.Result{}, err
	}
	if exists && bytes.Equal(out.data, old) {
		result := tool.Result{Text: c.name + " already has that content."}
		if c.whole {
			result.Seen = fingerprint(old)
		}
		return result, nil
	}
	if err := c.admit(file, call.Seen); err != nil {
		return tool.Result{}, err
	}
	if err := ctx.Err(); err != nil {
		return tool.Result{}, err
	}
	if err := call.Sandbox.WriteFile(call.Path, out.data); err != nil {
		return tool.Result{}, failure("write", c.name, err)
	}

	result := tool.Result{Text: out.report + respelling(call, c.name), Seen: fingerprint(out.data)}
	switch {
	case isStale(file, call.Seen):
		result.Text += " The file also has changes that you have not read."
		result.Seen = call.Seen
	case exists && c.whole:
		result.Before, result.After = old, out.data
		if parseSeen(call.Seen).unread {
			// The model may have taken the file for a new one.
			if lost := lostLines(out.before, out.after); lost > 0 {
				result.Text += fmt.Sprintf(" The file existed, and this replaced %s that you had not read; tell the user if that was not meant.", count(lost, "line"))
			}
		}
	case exists:
		result.Seen = parseSeen(call.Seen).edited(out).String()
	}
	return result, nil
}

// admit refuses to replace a file that holds something which the model has not seen.
func (c change) admit(old tool.File, seen string) error {
	if !c.whole || !old.Exists { // A file that is gone holds no work to lose.
		return nil
	}
	if isStale(old, seen) {
		return fmt.Errorf("%s has changed since you last saw it, so nothing was written; read it again, without offset or limit, and keep those changes", c.name)
	}
	if known := parseSeen(seen); len(known.unseen) > 0 {
		return known.refusal(c.name, old.Path)
	}
	return nil
}

func isStale(old tool.File, seen string) bool {
	return old.Exists && seen != "" && parseSeen(seen).hash != fingerprint(old.Data)
}

// load reads the file, up to one byte past the limit.
func (c change) load(call tool.Call) (data []byte, exists bool, err error) {
	f, err := call.Sandbox.Open(call.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, failure("open", c.name, err)
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && info.IsDir() {
		return nil, false, fmt.Errorf("%s is a folder; give the path of a file", c.name)
	}
	if data, err = io.ReadAll(io.LimitReader(f, int64(sizeLimit(c.name))+1)); err != nil {
		return nil, false, failure("read", c.name, err)
	}
	return data, true, nil
}

type writeInput struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func prepareWrite(in writeInput) (tool.Action, error) {
	if strings.HasSuffix(in.Path, "/") {
		return tool.Action{}, fmt.Errorf("%s names a folder; give the path of a file, and its folders are created", in.Path)
	}
	return change{name: in.Path, whole: true, apply: in.apply}.action()
}

// apply keeps what read does not show: the BOM, the line endings and the
// invalid bytes of lines that stay.
func (in writeInput) apply(doc document, exists bool) (text, report string, err error) {
	text = in.Content
	if doc.file.BOMSize() > 0 {
		text = strings.TrimPrefix(text, "\uFEFF")
	}
	lines := count(lineCount(text), "line")
	if !exists {
		return text, fmt.Sprintf("Created %s with %s.", in.Path, lines), nil
	}
	report = fmt.Sprintf("Wrote %s to %s.", lines, in.Path)

	if kept := formsIn(doc.text).text(text); kept != text {
		text = kept
		report += " Lines that differed only in how their accents are stored were kept as they were."
	}

	// A model that spells out CRLF has chosen the endings itself.
	if asShown := shown(unix(doc.text)); asShown != doc.text && !strings.Contains(text, "\r\n") {
		ending := usualEnding(doc.text, "\n")
		text = newRewrite(asShown, text).apply(doc.text, ending, nil)
		if ending == "\r\n" {
			report += " Its CRLF line endings were kept."
		}
	}
	return text, report + lastEndingNote(doc.text, text), nil
}

// lastEndingNote tells of a change that read does not show.
func lastEndingNote(before, after string) string {
	had, has := strings.HasSuffix(before, "\n"), strings.HasSuffix(after, "\n")
	switch {
	case before == "" || after == "" || had == has:
		return ""
	case has:
		return " It now ends with a newline, and did not before."
	}
	return " It no longer ends with a newline."
}
