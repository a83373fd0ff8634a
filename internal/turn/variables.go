package turn

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/guard/redact"
	"github.com/belay/belay/session"
)

// Variables finds the secrets that come and go during a session, as those in .env files do.
type Variables interface {
	// Variables gives all the variables that have held a secret so far. The list only ever grows at its end.
	// The texts are about to be masked, and may name files to search.
	Variables(texts ...string) []redact.Variable

	// Nearby is like Variables, but for a prompt. It may leave distant folders for later, so that a turn starts at once.
	Nearby(texts ...string) []redact.Variable

	// IsOrdinary reports whether a secret is also used as an ordinary word.
	IsOrdinary(secret string) bool
}

// learned is what a log has taken from its [Variables].
type learned struct {
	source Variables        // The source may be nil.
	count  int              // This many of the source's variables have been taken.
	alone  *redact.Redactor // This masks the variables and nothing else. It is nil until there are any.
}

// Follow has the secrets of a source masked from now on. An earlier source's secrets stay masked, but that source is no longer read.
func (l *Log) Follow(source Variables, texts ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learned.source, l.learned.count = source, 0
	l.learnLocked(Variables.Nearby, texts...)
}

// learn catches up with the source, before some texts are masked.
func (l *Log) learn(texts ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.learnLocked(Variables.Variables, texts...)
}

func (l *Log) learnLocked(search func(Variables, ...string) []redact.Variable, texts ...string) {
	source := l.learned.source
	if source == nil {
		return
	}
	fresh := search(source, texts...)[l.learned.count:]
	if len(fresh) == 0 {
		return
	}
	if l.learned.alone == nil {
		l.learned.alone = redact.New()
	}
	l.learned.count += len(fresh)
	l.learned.alone = l.learned.alone.WithVariables(fresh, source.IsOrdinary)
	l.base.Store(l.base.Load().WithVariables(fresh, source.IsOrdinary))
	l.redactor.Store(l.redactor.Load().WithVariables(fresh, source.IsOrdinary))
}

// hidesVariable reports whether a mask would keep a person from seeing what a call does. The model sees
// the secrets of a .env file only as masks, so a secret that it spells out may be one that it has put there.
// In a command, such a mask could hide anything. Elsewhere it matters only if the secret could be code.
func (l *Log) hidesVariable(j job, request session.ApprovalRequested) bool {
	l.mu.Lock()
	alone := l.learned.alone
	l.mu.Unlock()
	if alone == nil {
		return false
	}
	text, isCommand := string(j.request.Input), j.action.Command != ""
	if isCommand { // A command's preview also shows the access that it asks for.
		text = request.Preview
	}
	text += "\n" + request.Reason
	byShape := redact.New().Hidden(text)
	return slices.ContainsFunc(alone.Hidden(text), func(secret string) bool {
		couldBeCode := isCommand || strings.ContainsAny(secret, " \t\n;|&$<>(){}`'\"\\/")
		return couldBeCode && !slices.Contains(byShape, secret)
	})
}
