package script

import (
	"cmp"
	"path"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	everyVariable = "*"
	maxCandidates = 1024
	maxFollowed   = 8 // expansions in one path, with those in their values
)

// hold adds to the values that a variable can have.
func (w *walker) hold(name string, values ...word) {
	if w.held == nil {
		w.held = map[string][]word{}
	}
	w.held[name] = append(w.held[name], values...)
}

// forget notes that a variable can have any value.
func (w *walker) forget(name string) { w.hold(name, word{unknown: true, fed: true}) }

// followVariables gives written paths their Candidates. It comes last, since in
// a loop or a function a later value can reach an earlier use.
func (w *walker) followVariables() {
	if w.held[everyVariable] != nil {
		return
	}
	left := maxWork / costPath
	for _, c := range w.commands {
		for i := range c.Paths {
			p := &c.Paths[i]
			if p.Use < Write || !p.word.unknown || p.dir == "" {
				continue
			}
			texts, ok := w.candidates(p.word, maxFollowed, &left)
			if !ok {
				continue
			}
			for _, text := range texts {
				p.Candidates = append(p.Candidates, join(p.dir, text))
				if fields := strings.Fields(text); len(fields) > 1 { // it may be unquoted
					for _, field := range fields {
						p.Candidates = append(p.Candidates, join(p.dir, field))
					}
				}
			}
		}
	}
}

// candidates lists the texts that a word can have, or reports that it cannot.
func (w *walker) candidates(arg word, depth int, left *int) (texts []string, ok bool) {
	if *left--; !arg.unknown {
		return []string{arg.text}, *left >= 0
	}
	before, rest, found := strings.Cut(arg.text, "$")
	if !found || arg.fed || arg.globbed || depth == 0 || *left < 0 || strings.Contains(arg.text, "`") {
		return nil, false
	}
	values, after := w.expansion(rest)
	for _, value := range values {
		value.text, value.globbed = before+value.text+after, value.globbed && value.unknown
		value.unknown = value.unknown || strings.Contains(after, "$")
		more, ok := w.candidates(value, depth-1, left)
		if texts = append(texts, more...); !ok || len(texts) > maxCandidates {
			return nil, false
		}
	}
	return texts, len(texts) > 0
}

// expansion gives the values of what follows a "$", and the text after it.
func (w *walker) expansion(text string) (values []word, after string) {
	for _, source := range []string{"(mktemp)", "(mktemp -d)"} {
		if after, ok := strings.CutPrefix(text, source); ok && w.functions["mktemp"] == nil && !w.isSet("TMPDIR") {
			return []word{plain(cmp.Or(w.Temp, "/tmp") + "/tmp.XXXXXXXXXX")}, after
		}
	}
	after = strings.TrimLeft(text, alphanumerics+"_")
	name := text[:len(text)-len(after)]
	if braced, ok := strings.CutPrefix(text, "{"); ok {
		name, after, _ = strings.Cut(braced, "}")
	}
	if !syntax.ValidName(name) {
		return nil, ""
	}
	return w.held[name], after
}

const alphanumerics = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// Ending gives as much as is known of the end of an Unknown path's last name,
// and whether that is all of the name.
func (p Path) Ending() (end string, whole bool) {
	name := path.Base(p.word.text)
	switch ext := path.Ext(name); {
	case p.word.fed, p.word.globbed, strings.HasSuffix(name, "."):
	case !strings.ContainsAny(name, "$`"):
		return name, true
	case ext != "" && strings.Trim(ext[1:], alphanumerics) == "":
		return ext, false
	}
	return "", false
}
