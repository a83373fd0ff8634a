package script

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// word is an argument as a program would get it.
type word struct {
	text    string
	shown   string // This is the word as written, with uniform quoting. It is "" for a glob's later matches.
	unknown bool   // The text holds the source of an expansion, which may become any words.
	globbed bool
	fed     bool // A program fills the word in, as xargs does.
	pipe    bool // The word is a process substitution.
}

func plain(text string) word { return word{text: text, shown: quote(text)} }

// part returns the word with only some of its text.
func (w word) part(text string) word {
	w.text = text
	return w
}

// maySplit reports whether the word can become several.
func (w word) maySplit() bool {
	quoted := strings.Count(w.shown, `"`) == 2 && w.shown[0] == '"' && strings.HasSuffix(w.shown, `"`) && !strings.Contains(w.shown, "@")
	return w.globbed || w.unknown && !quoted
}

func anyUnknown(words []word) bool {
	return slices.ContainsFunc(words, func(w word) bool { return w.unknown })
}

// expand gives the words that a word in the source becomes.
func (w *walker) expand(source *syntax.Word, dir string) []word {
	if _, ok := source.Parts[0].(*syntax.ProcSubst); ok && len(source.Parts) == 1 {
		return []word{{text: "/dev/fd/63", shown: clip(w.text(source), 80), pipe: true}}
	}
	whole, known := w.pattern(source.Parts, false, dir)
	var words []word
	for _, pattern := range w.braces(whole, nil) {
		if pattern == "" && whole != "" {
			continue // An example is the first item of {,rm}.
		}
		pattern, found := w.tilde(pattern)
		arg := plain(unescape(pattern))
		arg.unknown = !known || !found
		if arg.unknown {
			arg.shown = clip(w.text(source), 80)
		}
		arg.globbed = isGlob(pattern)
		if !arg.globbed || arg.unknown {
			words = append(words, arg)
			continue
		}
		arg.shown = showGlob(pattern)
		matches := w.glob(pattern, dir)
		if len(matches) == 0 {
			words = append(words, arg)
		}
		for _, match := range matches {
			words = append(words, arg.part(match))
			arg.shown = ""
		}
	}
	return words
}

// pattern joins parts, and reports whether all their values are known.
// Where a part's value is not known, its source stands in.
func (w *walker) pattern(parts []syntax.WordPart, quoted bool, dir string) (string, bool) {
	var b strings.Builder
	known := true
	for i, part := range parts {
		text, ok := literal(parts[i:i+1], quoted)
		if inner, isQuoted := part.(*syntax.DblQuoted); isQuoted && !ok {
			text, ok = w.pattern(inner.Parts, true, dir)
		} else if !ok {
			text, ok = w.value(part, dir)
			staysWhole := quoted || !strings.ContainsAny(text, " \t\n*?[") && !w.isSet("IFS")
			ok = ok && text != "" && staysWhole
			if !ok {
				text = strings.ReplaceAll(clip(w.text(part), 40), "/", " ")
			}
			text = escape(text)
		}
		known = known && ok
		b.WriteString(text)
	}
	w.spend(b.Len())
	return b.String(), known
}

// value gives the few expansions that can be known beforehand.
func (w *walker) value(part syntax.WordPart, dir string) (string, bool) {
	switch part := part.(type) {
	case *syntax.ParamExp:
		switch name := strings.Trim(clip(w.text(part), 12), "${}"); {
		case part.Param == nil, name != part.Param.Value, w.isSet(name):
		case name == "HOME":
			return w.Home, true
		case name == "TMPDIR":
			return w.Temp, true
		case name == "PWD":
			return dir, true
		}
	case *syntax.CmdSubst:
		if s := soleCall(part, "pwd"); s != nil && len(s.Redirs) == 0 && w.functions["pwd"] == nil {
			return dir, true
		}
		return w.quotedText(part)
	}
	return "", false
}

// tilde expands a leading "~", and reports false if it stands for a folder that
// is not known, which is then taken to lie in /home.
func (w *walker) tilde(pattern string) (string, bool) {
	if !strings.HasPrefix(pattern, "~") {
		return pattern, true
	}
	if pattern != "~" && pattern[1] != '/' || w.Home == "" {
		return "/home/" + pattern[1:], false
	}
	return escape(w.Home) + pattern[1:], !w.isSet("HOME")
}

// braces appends the expansions of {a,b} and {1..3} in a pattern.
func (w *walker) braces(pattern string, out []string) []string {
	defer w.leave()
	if !w.enter() || !w.spend(len(pattern)) {
		return out
	}
	for from := 0; ; {
		open := indexBare(pattern[from:], "{")
		if open < 0 || !w.spend(len(pattern)-from) {
			return append(out, pattern)
		}
		open += from
		if items, rest := w.braceItems(pattern[open+1:]); items != nil {
			for _, item := range items {
				out = w.braces(pattern[:open]+item+rest, out)
			}
			return out
		}
		from = open + 1
	}
}

// braceItems reads what follows a "{", and gives no items if it does not expand.
func (w *walker) braceItems(text string) (items []string, rest string) {
	depth, start := 0, 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == ',' && depth == 0:
			items, start = append(items, text[start:i]), i+1
		case c == '}' && items != nil:
			return append(items, text[start:i]), text[i+1:]
		case c == '}':
			// Failing a sequence, bash reads on for a comma, as in {a}b,c}.
			items = w.sequence(text[:i])
			if items != nil || i == 0 && indexBare(text, ",") < 0 {
				return items, text[i+1:]
			}
		}
	}
	return nil, ""
}

// sequence expands "1..3", "01..10..2" or "a..e".
func (w *walker) sequence(text string) (items []string) {
	if len(text) > 64 {
		return nil
	}
	ends := strings.Split(text, "..")
	if len(ends) != 2 && len(ends) != 3 {
		return nil
	}
	step := int64(1)
	if len(ends) == 3 {
		n, err := strconv.ParseInt(ends[2], 10, 32)
		if err != nil {
			return nil
		}
		step = max(n, -n, 1)
	}
	first, err1 := strconv.ParseInt(ends[0], 10, 32)
	last, err2 := strconv.ParseInt(ends[1], 10, 32)
	letters := err1 != nil && err2 != nil && len(ends[0]) == 1 && len(ends[1]) == 1
	if letters {
		first, last = int64(ends[0][0]), int64(ends[1][0])
		if first <= 'Z' != (last <= 'Z') {
			w.note(Opaque, "{"+text+"}", "expands to quotes") // The backquote lies between Z and a.
		}
	} else if err1 != nil || err2 != nil {
		return nil
	}
	width := 0
	if len(ends[0]) > 1 && ends[0][0] == '0' || len(ends[1]) > 1 && ends[1][0] == '0' {
		width = max(len(ends[0]), len(ends[1]))
	}
	if last < first {
		step = -step
	}
	for n := first; min(first, last) <= n && n <= max(first, last) && w.spend(costWord); n += step {
		item := strconv.FormatInt(n, 10)
		if letters {
			item = escape(string(rune(n)))
		}
		items = append(items, strings.Repeat("0", max(0, width-len(item)))+item)
	}
	return items
}
