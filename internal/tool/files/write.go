package files

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/tool"
)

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
