package files

import (
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Unicode has two forms of an accented letter or a Korean syllable: composed, and decomposed as macOS often
// saves it. They look the same and a model types the first, so the tools take either and keep the file's.

// fileForms gives, for the composed form of each line that a file has in another, the file's own.
type fileForms map[string]string

func formsIn(text string) fileForms {
	if norm.NFC.IsNormalString(text) {
		return nil
	}
	forms := fileForms{}
	for line := range strings.SplitSeq(unix(text), "\n") {
		// A line that the file also has composed is left as the model gives it.
		if composed := norm.NFC.String(line); forms[composed] != composed {
			forms[composed] = line
		}
	}
	return forms
}

// line gives a line in the file's form, if the file has it.
func (f fileForms) line(line string) string {
	if own, ok := f[line]; ok {
		return own
	}
	return line
}

// lines is [fileForms.line] for several.
func (f fileForms) lines(lines []string) []string {
	own := make([]string, len(lines))
	for i, line := range lines {
		own[i] = f.line(line)
	}
	return own
}

// text is [fileForms.line] for each line of a text.
func (f fileForms) text(text string) string {
	if f == nil {
		return text
	}
	return strings.Join(f.lines(strings.Split(text, "\n")), "\n")
}

// inFormOf gives an edit in the form in which a text has its old text, if that is not as it was typed.
func (in editInput) inFormOf(text string) editInput {
	if norm.NFC.String(in.Old) == norm.NFD.String(in.Old) || strings.Contains(text, in.Old) {
		return in
	}
	for _, form := range []norm.Form{norm.NFD, norm.NFC} {
		if old := form.String(in.Old); strings.Contains(text, old) {
			in.Old, in.New = old, form.String(in.New)
			break
		}
	}
	return in
}

// otherFormNote tells of the places that an edit of every place has missed.
func (in editInput) otherFormNote(edited string) string {
	for _, form := range []norm.Form{norm.NFD, norm.NFC} {
		other := form.String(in.Old)
		if other != in.Old && !strings.Contains(in.New, other) && strings.Contains(unix(edited), other) {
			return " The text is also there with its accents stored in another form, and was left; repeat this edit to change that too."
		}
	}
	return ""
}

// takeEitherForm has each literal of a pattern match in both forms, and reports whether any has two.
func takeEitherForm(re *syntax.Regexp) (changed bool) {
	for _, sub := range re.Sub {
		changed = takeEitherForm(sub) || changed
	}
	if re.Op != syntax.OpLiteral {
		return changed
	}
	typed := string(re.Rune)
	forms := slices.Compact([]string{norm.NFC.String(typed), typed, norm.NFD.String(typed)})
	if len(forms) == 1 {
		return false
	}
	either := syntax.Regexp{Op: syntax.OpAlternate}
	for _, form := range forms {
		either.Sub = append(either.Sub, &syntax.Regexp{Op: syntax.OpLiteral, Flags: re.Flags, Rune: []rune(form)})
	}
	*re = either
	return true
}
