package paint

import (
	"html"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

type style uint8

const (
	strong style = 1 << iota
	slanted
	struck
	linked
	literal
	faint
)

// A span is a run of text in one style.
type span struct {
	text  string
	style style
}

// inliner parses one line, by CommonMark's method: marks that may open
// something stay as text until a closing mark matches them.
type inliner struct {
	spans   []span
	openers []int // They are indexes of spans.
	ticks   bool  // Code keeps its backticks, since there is no colour.
}

// inline draws the emphasis, code and links of a line of safe text.
func (t Theme) inline(text string, base Pen) string {
	in := inliner{ticks: t.code == ""}
	for at := 0; at < len(text); {
		at += in.step(text[:at], text[at:])
	}
	var out, run strings.Builder
	spans := slices.DeleteFunc(in.spans, func(s span) bool { return s.text == "" })
	for i, s := range spans {
		run.WriteString(s.text)
		if i+1 < len(spans) && spans[i+1].style == s.style {
			continue
		}
		ink := base
		for bit, q := range [...]Pen{t.Bold, t.Italic, t.strike, t.underline.And(t.tint), t.code, t.Dim} {
			if s.style&(1<<bit) != 0 {
				ink = ink.And(q)
			}
		}
		out.WriteString(ink.Draw(run.String()))
		run.Reset()
	}
	return out.String()
}

// step parses the start of text, and returns how many bytes it took.
func (in *inliner) step(before, text string) int {
	switch text[0] {
	case '\\':
		if len(text) > 1 && text[1] < utf8.RuneSelf && isPunct(rune(text[1])) {
			in.add(text[1:2], 0)
			return 2
		}
	case '`':
		return in.code(text)
	case '*', '_', '~':
		return in.emphasis(before, text)
	case '[', '!':
		if strings.HasPrefix(strings.TrimPrefix(text, "!"), "[") {
			in.openers = append(in.openers, len(in.spans))
			return in.add(text[:strings.IndexByte(text, '[')+1], 0)
		}
	case ']':
		return in.link(text)
	case '<':
		tag, _, closed := strings.Cut(text[1:], ">")
		if closed && strings.TrimRight(tag, " /") == "br" {
			in.add("\n", 0)
			return len(tag) + 2
		}
		if closed && strings.Contains(tag, "://") && !strings.ContainsAny(tag, " <") {
			return in.add(tag, linked) + 2
		}
	case '&':
		end := strings.IndexByte(text[:min(len(text), 12)], ';') + 1
		if char := html.UnescapeString(text[:end]); utf8.RuneCountInString(char) == 1 {
			in.add(Safe(char), 0)
			return end
		}
	}
	if next := strings.IndexAny(text[1:], "\\`*_~[!]<&"); next >= 0 {
		text = text[:next+1]
	}
	return in.add(text, 0)
}

func (in *inliner) add(text string, s style) int {
	in.spans = append(in.spans, span{text, s})
	return len(text)
}

// run is how many times the first byte of text repeats.
func run(text string) int { return len(text) - len(strings.TrimLeft(text, text[:1])) }

func (in *inliner) code(text string) int {
	n := run(text)
	for at := n; at < len(text); at++ {
		if text[at] != '`' {
			continue
		}
		if m := run(text[at:]); m != n {
			at += m
			continue
		}
		code := text[n:at]
		if in.ticks {
			code = text[:at+n]
		} else if len(code) > 2 && code[0] == ' ' && code[len(code)-1] == ' ' {
			code = code[1 : len(code)-1]
		}
		in.add(code, literal)
		return at + n
	}
	return in.add(text[:n], 0)
}

func (in *inliner) emphasis(before, text string) int {
	n := run(text)
	marks := text[:n]
	opens, closes := flanks(before, marks, text[n:])
	for closes && marks != "" {
		k := in.opener(marks[:1])
		if k < 0 {
			break
		}
		open := &in.spans[in.openers[k]]
		used, s := min(2, len(marks), len(open.text)), slanted
		if marks[0] == '~' {
			s = struck
		} else if used == 2 {
			s = strong
		}
		in.restyle(in.openers[k]+1, s)
		open.text, marks = open.text[used:], marks[used:]
		if open.text != "" {
			k++
		}
		in.openers = in.openers[:k]
	}
	if opens && marks != "" {
		in.openers = append(in.openers, len(in.spans))
	}
	in.add(marks, 0)
	return n
}

// flanks tells whether a run of marks can open and close emphasis. It is
// stricter than CommonMark about a lone star inside a word, as in a*b*c, and
// laxer about CJK, which puts no spaces around its punctuation.
func flanks(before, marks, after string) (opens, closes bool) {
	left, right := ' ', ' '
	if before != "" {
		left, _ = utf8.DecodeLastRuneInString(before)
	}
	if after != "" {
		right, _ = utf8.DecodeRuneInString(after)
	}
	leans := func(inner, outer rune) bool {
		return !unicode.IsSpace(inner) && (!isPunct(inner) || !isLatin(outer))
	}
	opens, closes = leans(right, left), leans(left, right)
	switch {
	case marks[0] == '~' && len(marks) != 2, marks == "*" && left == '/':
		return false, false
	case marks[0] == '_':
		return opens && (!closes || isPunct(left)), closes && (!opens || isPunct(right))
	case marks == "*":
		return opens && !isLatin(left), closes && !isLatin(right)
	}
	return opens, closes
}

func isPunct(r rune) bool { return unicode.IsPunct(r) || unicode.IsSymbol(r) }

func isLatin(r rune) bool { return unicode.Is(unicode.Latin, r) || unicode.IsDigit(r) }

// opener finds the last opener that ends in mark, or gives -1.
func (in *inliner) opener(mark string) int {
	for k, i := range slices.Backward(in.openers) {
		if strings.HasSuffix(in.spans[i].text, mark) {
			return k
		}
	}
	return -1
}

func (in *inliner) restyle(from int, s style) {
	for i := from; i < len(in.spans); i++ {
		in.spans[i].style |= s
	}
}

// link shows the address beside the label, so that a label cannot hide where the link leads.
func (in *inliner) link(text string) int {
	k := in.opener("[")
	if k < 0 {
		return in.add("]", 0)
	}
	start := in.openers[k]
	end := closingParen(text[1:]) + 1
	if end == 0 {
		in.openers = slices.Delete(in.openers, k, k+1)
		return in.add("]", 0)
	}
	in.openers = in.openers[:k]
	in.spans[start] = span{strings.Replace(strings.TrimSuffix(in.spans[start].text, "["), "!", "image: ", 1), faint}
	in.restyle(start+1, linked)
	address, _, _ := strings.Cut(text[2:end], ` "`)
	address = strings.Trim(address, "<> ")
	var label strings.Builder
	for _, s := range in.spans[start+1:] {
		label.WriteString(s.text)
	}
	if address != "" && address != strings.Trim(label.String(), "`") {
		in.add(" ("+address+")", faint)
	}
	return end + 1
}

// closingParen finds the match of the parenthesis that text starts with, or gives -1.
func closingParen(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '(':
			depth++
		case ')':
			depth--
			if depth == 0 {
				return i
			}
		}
		if depth <= 0 {
			break
		}
	}
	return -1
}
