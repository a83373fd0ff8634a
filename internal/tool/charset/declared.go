package charset

import (
	"bytes"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// declarations holds the ways in which a file names its own encoding. Each captures the name.
var declarations = sync.OnceValue(func() (d struct{ xml, html, css, editor, script *regexp.Regexp }) {
	d.xml = regexp.MustCompile(`\A<\?xml\s[^>]*\bencoding\s*=\s*["']([\w.:-]+)`)
	d.html = regexp.MustCompile(`(?i)<(?:meta\s|%@)[^>]*\b(?:charset|pageEncoding)\s*=\s*["']?([\w.:-]+)`)
	d.css = regexp.MustCompile(`\A@charset ["']([\w.:-]+)`)
	d.editor = regexp.MustCompile(`\A(?:.*\n)?.*(?:-\*-.*\b(?:en)?coding:[ \t]*|\bvim?:.*\b(?:fileencoding|fenc)=)([\w.-]+)`)
	d.script = regexp.MustCompile(`\A(?:.*\n)??[ \t\f]*[#%].*?coding[:=][ \t]*([\w.-]+)`)
	return d
})

// declared gives the name of the encoding that the start of a file declares, or "".
func declared(path string, head []byte) string {
	head = head[:min(len(head), 2048)]
	if !mayDeclare(head) {
		return ""
	}
	d := declarations()
	forms := []*regexp.Regexp{d.xml, d.css, d.editor}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".html", ".htm", ".xhtml", ".shtml", ".php", ".jsp", ".asp", ".aspx":
		forms = append(forms, d.html)
	case ".py", ".pyw", ".pyi", ".pyx", ".rb", ".rake", ".gemspec", ".erl", ".hrl":
		forms = append(forms, d.script)
	default:
		if bytes.HasPrefix(head, []byte("#!")) {
			forms = append(forms, d.script)
		}
	}
	for _, form := range forms {
		match := form.FindSubmatch(head)
		if match == nil {
			continue
		}
		name := string(match[1])
		for _, lineEnding := range []string{"-unix", "-dos", "-mac"} { // Emacs adds these.
			name = strings.TrimSuffix(name, lineEnding)
		}
		// A declaration that can be read as ASCII is not in UTF-16, and a comment may use the word for something else.
		e := named(name, "")
		isComment := form == d.editor || form == d.script
		if !e.wide && (e.Kind == Text || namesASCII(name) || !isComment) {
			return name
		}
	}
	return ""
}

// mayDeclare is a quick look for the words of a declaration, since a search asks it of many files.
func mayDeclare(head []byte) bool {
	const lowerCaseBit = 0x20
	lower := make([]byte, len(head))
	for i, b := range head {
		lower[i] = b | lowerCaseBit
	}
	return bytes.Contains(lower, []byte("coding")) || bytes.Contains(lower, []byte("charset")) || bytes.Contains(lower, []byte("fenc"))
}
