package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// input is what a command would read on stdin.
type input struct {
	before, after string // This text is written around the command to give it its input.
	vague         bool   // That text does not say what the input is.

	stream bool   // The input comes from a pipe, or from text that is not known.
	file   bool   // The input comes from a file.
	text   string // This is the input's content, as far as it is known.
}

func (in input) pipedFrom(source string) input {
	if in.after != "" || len(in.before)+len(source) > maxShown || strings.ContainsAny(source, "$`\n") || strings.Contains(source, "<<") {
		return input{vague: true, stream: true}
	}
	// A statement's source ends with the pipe when that is "|&".
	return input{before: in.before + strings.TrimRight(source, "|& ") + " | ", vague: in.vague, stream: true}
}

// redirect lists what a redirect touches, and gives the files that it writes.
func (w *walker) redirect(r *syntax.Redirect) (outputs []string) {
	if r.N != nil && strings.HasPrefix(r.N.Value, "{") {
		w.set(strings.Trim(r.N.Value, "{}"))
	}
	stdin := r.N == nil || r.N.Value == "0"
	if r.Op == syntax.Hdoc || r.Op == syntax.DashHdoc {
		w.walkMaybeQuoted(r.Hdoc)
		if text, known := w.heredoc(r); stdin {
			w.input = input{vague: true, stream: !known, text: text}
		}
		return nil
	}
	w.walkWord(r.Word)
	for _, dir := range w.dirs {
		if r.Op == syntax.WordHdoc {
			if pattern, known := w.pattern(r.Word.Parts, false, dir); stdin {
				text := unescape(pattern)
				w.input = input{after: " <<< " + quote(clip(text, maxShown)), vague: !known, stream: !known, text: text}
			}
			continue
		}
		c := call{Command: Command{Text: clip(w.text(r), 80), Dir: dir}}
		for _, target := range w.expand(r.Word, dir) {
			descriptor := !target.unknown && strings.Trim(target.text, "0123456789-") == ""
			reads := r.Op == syntax.RdrIn || r.Op == syntax.DplIn
			if stdin && (reads || r.Op == syntax.RdrInOut) {
				stream := descriptor || target.unknown || target.pipe || strings.HasPrefix(target.text, "/dev/")
				w.input = input{after: " < " + target.shown, vague: stream, stream: stream, file: !stream}
			}
			switch {
			case descriptor && (r.Op == syntax.DplIn || r.Op == syntax.DplOut):
			case r.Op == syntax.DplOut && (target.unknown || strings.ContainsAny(target.text, "$`~*?[{(\\'\"")):
				w.note(Opaque, c.Text, "expands its target twice")
			case reads:
				c.touch(Read, target)
			default:
				c.touch(Write, target)
				if !strings.HasPrefix(target.text, "/dev/") && !slices.Contains(outputs, target.shown) && len(outputs) < maxDirs {
					outputs = append(outputs, target.shown)
				}
			}
		}
		w.emit(&c)
	}
	return outputs
}

// heredoc gives the text of a here-document, and whether all of it is known.
func (w *walker) heredoc(r *syntax.Redirect) (string, bool) {
	pattern, ok := literal(r.Word.Parts, false)
	delimiter := unescape(pattern)
	quoted := strings.ContainsAny(w.text(r.Word), `'"\`)
	if r.Hdoc == nil {
		return "", true
	}
	var b strings.Builder
	known := true
	for _, part := range r.Hdoc.Parts {
		if lit, isText := part.(*syntax.Lit); !isText {
			known, ok = false, ok && !strings.Contains(w.text(part), "\n")
			b.WriteString("${_}")
		} else if quoted {
			b.WriteString(lit.Value)
		} else {
			b.WriteString(dropBackslashes(strings.ReplaceAll(lit.Value, "\\\n", ""), "$`\\"))
		}
	}
	w.spend(b.Len())
	var text strings.Builder
	for line := range strings.Lines(b.String()) {
		if r.Op == syntax.DashHdoc {
			line = strings.TrimLeft(line, "\t")
		}
		// Bash would end the document here and run the rest, though the parser did not.
		if rest, found := strings.CutPrefix(line, delimiter); found && (rest == "\n" || w.substituting > 0 && strings.Contains(rest, ")")) {
			ok = false
		}
		text.WriteString(line)
	}
	if !ok {
		w.note(Opaque, "<<"+w.text(r.Word), "may end earlier than it seems to")
	}
	return text.String(), known
}

// quotedText gives the value of $(cat <<'EOF' ...), the usual way to pass several lines as one argument.
func (w *walker) quotedText(subst *syntax.CmdSubst) (string, bool) {
	s := soleCall(subst, "cat")
	if s == nil || len(s.Redirs) != 1 || w.functions["cat"] != nil {
		return "", false
	}
	r := s.Redirs[0]
	if r.N != nil || r.Op != syntax.Hdoc && r.Op != syntax.DashHdoc {
		return "", false
	}
	w.substituting++
	text, known := w.heredoc(r)
	w.substituting--
	return strings.TrimRight(text, "\n"), known
}

// soleCall returns the statement of a substitution that only runs one program, with no arguments.
func soleCall(subst *syntax.CmdSubst, name string) *syntax.Stmt {
	if len(subst.Stmts) != 1 || subst.Backquotes {
		return nil
	}
	s := subst.Stmts[0]
	call, ok := s.Cmd.(*syntax.CallExpr)
	if !ok || s.Background || len(call.Assigns) > 0 || len(call.Args) != 1 || call.Args[0].Lit() != name {
		return nil
	}
	return s
}
