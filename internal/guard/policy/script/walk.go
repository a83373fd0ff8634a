package script

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Work is counted in bytes handled. These costs keep any script to some tens of milliseconds.
const (
	maxWork     = 2 << 20
	costWord    = 32
	costEntry   = 32  // A glob pays this for each entry of a folder that it lists.
	costPath    = 256 // The caller has to resolve each path.
	costCommand = 512

	maxDepth = 200
	maxDirs  = 4
	maxShown = 1200 // This bounds a command's text, in bytes.
)

// walker follows a script as a shell would, but down every branch.
type walker struct {
	Setting
	commands []Command
	budget   int
	depth    int

	source string // This is the text of the script being walked, which may lie inside another.
	input  input
	dirs   dirs // The shell may be in these folders if the last command succeeded.
	moves  int  // This counts the shell's changes of folder.
	stuck  bool // The last command was a cd that may fail.

	substituting int // This counts the command substitutions that the walker is inside.

	functions map[string]*function
	assigned  []string          // These variables bear on expansion and have been set.
	held      map[string][]word // This has every value that each variable is given.
	made      []string          // The script creates these folders.
	removes   bool              // The script removes or moves something.
}

type function struct {
	body    *syntax.Stmt
	source  string
	running bool
}

// dirs is a set of folders, in which "" stands for a folder that is not known.
type dirs []string

func (d dirs) with(more dirs) dirs {
	for _, dir := range more {
		if len(d) >= maxDirs && !slices.Contains(d, dir) {
			dir = ""
		}
		if !slices.Contains(d, dir) {
			d = append(slices.Clip(d), dir)
		}
	}
	return d
}

func (w *walker) spend(cost int) bool {
	w.budget -= cost
	return w.budget >= 0
}

// enter goes one level deeper, if it may. The caller must leave either way.
func (w *walker) enter() bool {
	w.depth++
	if w.depth > maxDepth {
		w.budget = -1
	}
	return w.spend(costWord)
}

func (w *walker) leave() { w.depth-- }

// note lists something that is not a simple command.
func (w *walker) note(kind Kind, text, why string) {
	if w.budget >= 0 {
		w.commands = append(w.commands, Command{Text: clip(text, 80), Kind: kind, Why: why})
	}
	w.spend(costCommand)
}

func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "..."
}

func (w *walker) text(n syntax.Node) string {
	end := min(int(n.End().Offset()), len(w.source))
	return w.source[min(int(n.Pos().Offset()), end):end]
}

// script walks text that the current shell runs.
func (w *walker) script(text string) {
	if !w.spend(len(text)) {
		return
	}
	file, err := parse(text)
	if err != nil {
		w.note(Opaque, text, "cannot be parsed: "+clip(err.Error(), 200))
		return
	}
	outer := w.source
	w.source = text
	failed := w.list(file.Stmts)
	w.source = outer
	w.dirs = w.dirs.with(failed)
}

// subshell walks something whose changes of folder do not last.
func (w *walker) subshell(walk func()) {
	dirs, moves := w.dirs, w.moves
	walk()
	w.dirs, w.moves, w.stuck = dirs, moves, false
}

// list walks statements. Like stmt and command, it returns the folders that the shell may be in after a failure.
func (w *walker) list(stmts []*syntax.Stmt) dirs {
	failed := w.dirs
	for _, stmt := range stmts {
		w.dirs = w.dirs.with(failed)
		failed = w.stmt(stmt)
	}
	return failed
}

func (w *walker) stmt(s *syntax.Stmt) dirs {
	defer w.leave()
	if !w.enter() || s == nil {
		return w.dirs
	}
	start, input := w.dirs, w.input
	var outputs []string
	for _, r := range s.Redirs {
		outputs = append(outputs, w.redirect(r)...)
	}
	listed := len(w.commands)
	failed := w.command(s.Cmd)
	if _, simple := s.Cmd.(*syntax.CallExpr); simple && len(w.commands) > listed {
		w.commands[len(w.commands)-1].Outputs = outputs
	}
	w.input = input
	if len(s.Redirs) > 0 {
		failed = failed.with(start) // A redirect that fails skips its command.
	}
	if s.Negated {
		w.dirs, failed = failed, w.dirs
	}
	if s.Background {
		w.dirs, failed = start, start
	}
	return failed
}

func (w *walker) command(cmd syntax.Command) dirs {
	switch cmd := cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		return w.simple(cmd)
	case *syntax.BinaryCmd:
		return w.binary(cmd)
	case *syntax.Block:
		return w.list(cmd.Stmts)
	case *syntax.Subshell:
		w.subshell(func() { w.list(cmd.Stmts) })
	case *syntax.IfClause:
		w.branches(cmd)
	case *syntax.CaseClause:
		w.cases(cmd)
	case *syntax.WhileClause:
		w.loop(slices.Concat(cmd.Cond, cmd.Do))
	case *syntax.ForClause:
		w.loopHead(cmd.Loop)
		w.loop(cmd.Do)
	case *syntax.TimeClause:
		return w.stmt(cmd.Stmt)
	case *syntax.CoprocClause:
		w.note(Program, "coproc", "starts a coprocess")
		w.walkWord(cmd.Name)
		w.subshell(func() { w.stmt(cmd.Stmt) })
	case *syntax.FuncDecl:
		w.define(cmd)
	case *syntax.DeclClause:
		w.declare(cmd)
	case *syntax.TestClause:
		w.test(cmd.X)
	case *syntax.ArithmCmd:
		w.arithmetic(cmd.X)
	case *syntax.LetClause:
		w.arithmetic(cmd.Exprs...)
	default:
		w.note(Opaque, w.text(cmd), "is not understood")
	}
	return w.dirs
}

func (w *walker) binary(cmd *syntax.BinaryCmd) dirs {
	switch cmd.Op {
	case syntax.AndStmt:
		failed := w.stmt(cmd.X)
		return failed.with(w.stmt(cmd.Y))
	case syntax.OrStmt:
		failed := w.stmt(cmd.X)
		succeeded := w.dirs
		w.dirs = failed
		failed = w.stmt(cmd.Y)
		w.dirs = succeeded.with(w.dirs)
		return failed
	}
	w.subshell(func() { w.stmt(cmd.X) })
	outer := w.input
	w.input = outer.pipedFrom(w.text(cmd.X))
	if text, known := w.quotedText(&syntax.CmdSubst{Stmts: []*syntax.Stmt{cmd.X}}); known {
		w.input = input{vague: true, text: text + "\n"} // Here cat only hands on a here-document.
	}
	w.subshell(func() { w.stmt(cmd.Y) })
	w.input = outer
	return w.dirs
}

func (w *walker) branches(clause *syntax.IfClause) {
	var ends dirs
	for ; clause != nil; clause = clause.Else {
		otherwise := w.list(clause.Cond)
		failed := w.list(clause.Then)
		ends = ends.with(w.dirs).with(failed)
		w.dirs = otherwise
		if len(clause.Cond) == 0 {
			w.dirs = nil // After "else", some branch must have run.
		}
	}
	w.dirs = ends.with(w.dirs)
}

func (w *walker) cases(clause *syntax.CaseClause) {
	w.walkWord(clause.Word)
	for _, item := range clause.Items {
		for _, pattern := range item.Patterns {
			w.walkWord(pattern)
		}
		start := w.dirs
		failed := w.list(item.Stmts)
		w.dirs = start.with(w.dirs).with(failed)
	}
}

// loop walks a body, and walks it again if it changes folder, since each round may then start somewhere new.
func (w *walker) loop(body []*syntax.Stmt) {
	start, moves := w.dirs, w.moves
	w.list(body)
	if w.moves != moves {
		w.dirs = dirs{""}
		w.list(body)
		start = start.with(dirs{""})
	}
	w.dirs = start
}

func (w *walker) loopHead(loop syntax.Loop) {
	switch loop := loop.(type) {
	case *syntax.CStyleLoop:
		w.arithmetic(loop.Init, loop.Cond, loop.Post)
	case *syntax.WordIter:
		w.changed(loop.Name.Value)
		w.hold(loop.Name.Value, w.values(loop.Items...)...)
		if len(loop.Items) == 0 {
			w.forget(loop.Name.Value)
		}
	}
}

// define always lists a function, because it can take the name of a command
// that would otherwise be trusted.
func (w *walker) define(decl *syntax.FuncDecl) {
	if decl.Name == nil {
		w.note(Opaque, w.text(decl), "is not understood")
		return
	}
	w.note(Program, decl.Name.Value+"()", "defines a function")
	f := &function{body: decl.Body, source: w.source}
	w.functions[decl.Name.Value] = f
	w.subshell(func() { w.invoke(decl.Name.Value, f) })
}

func (w *walker) invoke(name string, f *function) {
	if f.running {
		w.note(Dangerous, name+"()", "calls itself, as a fork bomb does")
		return
	}
	outer := w.source
	f.running, w.source = true, f.source
	failed := w.stmt(f.body)
	f.running, w.source = false, outer
	w.dirs = w.dirs.with(failed)
}
