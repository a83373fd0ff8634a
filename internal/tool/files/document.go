package files

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/tool"
	"github.com/belay/belay/internal/tool/charset"
)

// document is a whole file as text, and what it takes to get its bytes back.
type document struct {
	// text has the file's own line endings and any invalid bytes. If the
	// lines end in CR alone, they end in LF here.
	text string

	file   charset.File
	onlyCR bool
}

func decode(f tool.File) document {
	doc := document{file: charset.NewProject(f.Files).Decode(f.Path, f.Data)}
	doc.text = doc.file.Text
	if doc.onlyCR = !strings.Contains(doc.text, "\n") && strings.Contains(doc.text, "\r"); doc.onlyCR {
		doc.text = strings.ReplaceAll(doc.text, "\r", "\n")
	}
	return doc
}

// encode returns the bytes of the file with text in place of its own, and a note
// if they are in another encoding than the old ones. An error follows the file's name in a sentence.
func (d document) encode(text string) (data []byte, note string, err error) {
	for _, control := range []string{"\x00", "\r"} {
		sign := shown(control)
		if strings.Count(text, sign) <= strings.Count(d.text, sign) || !strings.Contains(unix(d.text), control) {
			continue
		}
		if strings.Contains(d.text, sign) {
			return nil, "", fmt.Errorf("has both %s and the byte %q that is shown as it, so a new one could be either; use bash", sign, control)
		}
		text = strings.ReplaceAll(text, sign, control)
	}
	if d.onlyCR && !strings.Contains(text, "\r\n") {
		text = strings.ReplaceAll(text, "\n", "\r")
	}
	data, enc, err := d.file.Encode(text)
	switch {
	case enc.Name == d.file.Name || !enc.Converts() && !d.file.Converts():
	case enc.Name == "":
		note = " It is now stored as UTF-8, since it declares no other encoding."
	default:
		note = fmt.Sprintf(" It is stored as %s, according to %s.", enc.Name, enc.Source)
	}
	return data, note, err
}
