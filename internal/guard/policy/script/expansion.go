package script

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// walkWord walks the commands that expanding a word would run.
func (w *walker) walkWord(word *syntax.Word) {
	if word != nil {
		w.walkParts(word.Parts, false)
	}
}

// walkMaybeQuoted is walkWord for a place where single quotes may not quote.
func (w *walker) walkMaybeQuoted(word *syntax.Word) {
	if word != nil {
		w.walkParts(word.Parts, true)
	}
}

func (w *walker) walkParts(parts []syntax.WordPart, hidden bool) {
	defer w.leave()
	if !w.enter() {
		return
	}
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
		case *syntax.SglQuoted:
			mayExpand := part.Dollar && strings.Contains(part.Value, `\`) || substitutes(part.Value) || strings.ContainsAny(part.Value, `}"`)
			if hidden && mayExpand {
				w.note(Opaque, w.text(part), "may run a command in spite of its quotes")
			}
		case *syntax.DblQuoted:
			w.walkParts(part.Parts, hidden)
		case *syntax.CmdSubst:
			w.substitution(part)
		case *syntax.ProcSubst:
			outer := w.input
			if part.Op == syntax.CmdOut {
				w.input = input{vague: true, stream: true}
			}
			w.substitute(part.Stmts)
			w.input = outer
		case *syntax.ParamExp:
			w.parameter(part)
		case *syntax.ArithmExp:
			w.arithmetic(part.X)
		default:
			w.note(Opaque, w.text(part), "is not understood")
		}
	}
}

func substitutes(text string) bool { return containsAny(text, "$(", "`") }

// hidesCommand reports whether text would run a command if bash took it for a
// variable's name or for arithmetic, as it would "a[$(rm x)]".
func hidesCommand(text string) bool {
	_, subscript, _ := strings.Cut(text, "[")
	return substitutes(subscript)
}

func (w *walker) substitution(subst *syntax.CmdSubst) {
	if _, plain := w.quotedText(subst); plain {
		return
	}
	// Bash finds the end of backquotes first and parses them afterwards.
	source := w.text(subst)
	mayEndElsewhere := subst.Backquotes && (strings.ContainsAny(source, `\#`) || strings.Count(source, "`") != 2)
	if subst.TempFile || subst.ReplyVar || mayEndElsewhere {
		w.note(Opaque, source, "is not understood")
	}
	w.substitute(subst.Stmts)
}

func (w *walker) substitute(stmts []*syntax.Stmt) {
	w.substituting++
	w.subshell(func() { w.list(stmts) })
	w.substituting--
}

func (w *walker) parameter(p *syntax.ParamExp) {
	if p.Param == nil {
		w.note(Opaque, w.text(p), "is not understood")
		return
	}
	if p.Excl {
		w.note(Program, w.text(p), "takes a variable's value for a name")
	}
	w.arithmetic(p.Index)
	if p.Slice != nil {
		w.arithmetic(p.Slice.Offset, p.Slice.Length)
	}
	operand := func(word *syntax.Word) {
		if word == nil {
			return
		}
		w.walkMaybeQuoted(word)
		for _, part := range word.Parts {
			if lit, ok := part.(*syntax.Lit); ok && containsAny(lit.Value, "<(", ">(") {
				w.note(Opaque, w.text(p), "may run a command")
			}
		}
	}
	if p.Repl != nil {
		operand(p.Repl.Orig)
		operand(p.Repl.With)
	}
	if p.Exp == nil {
		return
	}
	operand(p.Exp.Word)
	switch p.Exp.Op {
	case syntax.AssignUnset, syntax.AssignUnsetOrNull:
		w.set(p.Param.Value)
	case syntax.OtherParamOps:
		if p.Exp.Word == nil || p.Exp.Word.Lit() == "P" {
			w.note(Opaque, w.text(p), "runs the commands in a variable")
		}
	}
}

// arithmetic lists any use of more than numbers: bash evaluates a variable's
// value in turn, and that can assign to others and run commands.
func (w *walker) arithmetic(exprs ...syntax.ArithmExpr) {
	defer w.leave()
	if !w.enter() {
		return
	}
	for _, expr := range exprs {
		switch expr := expr.(type) {
		case *syntax.BinaryArithm:
			w.arithmetic(expr.X, expr.Y)
		case *syntax.UnaryArithm:
			w.arithmetic(expr.X)
		case *syntax.ParenArithm:
			w.arithmetic(expr.X)
		case *syntax.Word:
			w.walkMaybeQuoted(expr)
			text := w.text(expr)
			if strings.Trim(text, "0123456789") != "" && !listed("@ * $? $#", text) {
				w.note(Program, text, "is evaluated as arithmetic")
			}
		}
	}
}

// test walks the inside of [[ ]].
func (w *walker) test(expr syntax.TestExpr) {
	defer w.leave()
	if !w.enter() {
		return
	}
	evaluated := func(expr syntax.TestExpr) {
		if word, ok := expr.(*syntax.Word); ok {
			w.arithmetic(word)
		} else {
			w.test(expr)
		}
	}
	switch expr := expr.(type) {
	case *syntax.Word:
		w.walkWord(expr)
	case *syntax.ParenTest:
		w.test(expr.X)
	case *syntax.UnaryTest:
		if expr.Op == syntax.TsVarSet || expr.Op == syntax.TsRefVar {
			evaluated(expr.X)
		} else {
			w.test(expr.X)
		}
	case *syntax.BinaryTest:
		switch expr.Op {
		case syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr:
			evaluated(expr.X)
			evaluated(expr.Y)
		default:
			w.test(expr.X)
			w.test(expr.Y)
		}
	}
}
