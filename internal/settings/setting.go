// Package settings holds the table of belay's settings, and the layers in which
// files, variables, flags and requests give values to them. The flags, the keys
// of config.toml, the API's schema and docs/settings.md all follow from [Table].
// The package reads no file and no variable: package config does that, and
// package resolve merges the layers into the settings of a turn.
//
// To add a setting, add a row to [Table] and a field for its value: in
// [session.Settings] if a session can choose it, or else in [Local]. Then run
// "make generate".
package settings

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/session"
)

// Setting is a row of [Table]. A source that has no name for a setting cannot set it.
type Setting struct {
	Key      string // Key is the name in the log, and in a request if Request is set.
	File     string // File is the key in config.toml.
	Flag     string
	Variable string
	Request  bool
	Commands Commands

	Help    string // Help is the flag's line, with the name of its value in backquotes.
	Doc     string // Doc describes the setting in the reference and the API, where Help is not enough.
	Default string // Default says in words what holds if no source sets a value.
	Initial string // Initial is a default that is not zero, written as in config.toml.

	Lifetime Lifetime
	Stricter Order // A request to a server gets the stricter of its own value and the server's.
	Project  Trust
	WhyNot   string // WhyNot tells why a project's value is ignored, in place of "a project can only tighten the policy".

	Imported   bool // An imported session keeps the value that it had on the other machine.
	ParentOnly bool // A subagent does not inherit the value.

	Choices []string // Choices lists the values that are allowed, unless check says otherwise.
	JSON    bool     // The text is a JSON value, which a request writes without quotes.

	field    func(*Layer) any   // The function returns a pointer to the value. It is nil for a TOML table, such as [hooks].
	check    func(string) error // The function checks a text, or each item of a list.
	unit     unit
	tie      tie
	negated  bool // The key in config.toml says the opposite of the field.
	addsUp   bool // A list is added to that of the layer below.
	nonEmpty bool // An empty text sets nothing. For other settings it clears the value of the layer below.
}

// Commands says which commands have a setting's flag.
type Commands int

// Each group of commands includes the group before it.
const (
	RunCommand   Commands = iota - 1 // Only "belay run" has the flag.
	TurnCommands                     // Every command that runs turns has the flag.
	AllCommands                      // The commands doctor and import have the flag too.
)

// Lifetime says how long a value holds once it has been asked for.
type Lifetime int

// A run is what one "belay run" or one call of Runtime.Run does. A server has no runs, so it keeps such values for the session.
const (
	Run     Lifetime = iota // The value holds for a prompt, the turns queued behind it and their resumption.
	Turn                    // The value holds for the turn of the prompt that it came with.
	Session                 // The session keeps the value until another is asked for.
)

// Order says which of two values is the stricter.
type Order int

// The zero Order ranks no value above another.
const (
	Later Order = iota + 1 // A later one of the Choices is stricter.
	Limit                  // A lower number is stricter, but zero is no limit.
	Lower                  // A lower number is stricter.
	More                   // A longer list is stricter, and nothing is ever taken from the list.
)

// Trust says whether a project's config.toml may set a setting.
type Trust int

// The user's own config.toml may set every setting that has a key for files.
const (
	Never      Trust = iota // Only the user may set it.
	IfStricter              // A project may set a value that is no looser than the user's.
	IfTrusted               // A project may set it after "belay trust".
	IfLocal                 // A project needs trust only to name a model file, or a provider that is not the user's.
	Always                  // Any project may set it.
)

// unit says how an int64 is written in a flag or a file.
type unit int

const (
	milliseconds unit = iota + 1
	bytes
)

// tie says what a value is meant for. The value is dropped when that thing changes.
type tie int

const (
	toLoop tie = 1 << iota // The value is for belay's own loop, and not for an external agent.
	toModel
	toProvider
)

// Get returns the setting's value in a layer, or nil if the setting is a TOML table.
func (s *Setting) Get(l *Layer) any {
	if s.field == nil {
		return nil
	}
	return s.value(l).Interface()
}

func (s *Setting) value(l *Layer) reflect.Value { return reflect.ValueOf(s.field(l)).Elem() }

func (s *Setting) isZero(l *Layer) bool {
	v := s.value(l)
	return v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0
}

// Description is the setting's text for the reference and the API.
func (s *Setting) Description() string {
	help, _, _ := strings.Cut(strings.ReplaceAll(s.Help, "`", ""), " (default: ")
	text := cmp.Or(s.Doc, help)
	return strings.ToUpper(text[:1]) + text[1:]
}

// Texts returns the setting's text in a layer, or the items of its list.
func (s *Setting) Texts(l *Layer) []string {
	if text, _ := s.Get(l).(string); text != "" {
		return []string{text}
	}
	list, _ := s.Get(l).([]string)
	return list
}

// Same reports whether two layers have the same value for the setting.
func (s *Setting) Same(a, b *Layer) bool {
	return s.isZero(a) && s.isZero(b) || reflect.DeepEqual(s.field(a), s.field(b))
}

// Looser reports whether the value in a is looser than the value in b.
func (s *Setting) Looser(a, b *Layer) bool {
	switch s.Stricter {
	case Later:
		return slices.Index(s.Choices, s.value(a).String()) < slices.Index(s.Choices, s.value(b).String())
	case Limit:
		return cmp.Or(s.number(a), math.Inf(1)) > cmp.Or(s.number(b), math.Inf(1))
	case Lower:
		return s.number(a) > s.number(b)
	}
	return false
}

// number returns zero for a setting that is not a number.
func (s *Setting) number(l *Layer) float64 {
	switch v := s.value(l); {
	case v.CanInt():
		return float64(v.Int())
	case v.CanFloat():
		return v.Float()
	}
	return 0
}

// SetFlag stores the argument of a flag. [Layer.Check] is left to the caller.
// A list takes one item at a time, and an empty first item stands for an empty list, unless it is a list of rules.
func (s *Setting) SetFlag(l *Layer, text string) (err error) {
	switch to := s.field(l).(type) {
	case *string:
		*to = text
	case *[]string:
		if isRule := s.addsUp && s.check != nil; text != "" || len(*to) > 0 || isRule {
			*to = append(*to, text)
		}
	case *bool:
		*to, err = strconv.ParseBool(text)
	case *float64:
		*to, err = strconv.ParseFloat(text, 64)
	default:
		var n int64
		if s.unit == milliseconds {
			var d time.Duration
			d, err = time.ParseDuration(text)
			n = Milliseconds(d)
		} else {
			n, err = strconv.ParseInt(text, 0, 64)
		}
		s.value(l).SetInt(n)
	}
	l.mark(s)
	return err
}

// SetFile checks and stores a value that was decoded from config.toml.
func (s *Setting) SetFile(l *Layer, value any) error {
	items, isList := value.([]any)
	list, takesList := s.field(l).(*[]string)
	if !isList || !takesList {
		items = []any{value}
	}
	for _, item := range items {
		kind := reflect.ValueOf(item).Kind()
		switch isNested := kind == reflect.Slice || kind == reflect.Map; {
		case isNested && takesList:
			return fmt.Errorf(`%[1]s takes a plain list, as in %[1]s = ["one", "two"]`, s.File)
		case isNested:
			return fmt.Errorf("%s takes a single value, not a list or a table", s.File)
		case takesList:
			*list = append(*list, fmt.Sprint(item))
		default:
			if err := s.parse(l, fmt.Sprint(item)); err != nil {
				return err
			}
		}
	}
	l.mark(s)
	return s.checkIn(l)
}

// parse stores a single value as config.toml writes it.
func (s *Setting) parse(l *Layer, text string) (err error) {
	switch to := s.field(l).(type) {
	case *string:
		*to = text
		if text == "" {
			return errEmpty
		}
	case *bool:
		*to = (text == "true") != s.negated
		if text != "true" && text != "false" {
			return fmt.Errorf("%q is neither true nor false", text)
		}
	case *float64:
		return s.SetFlag(l, text)
	case *time.Duration:
		*to, err = ParseDuration(text)
	default:
		var n int64
		n, err = s.unit.parse(text)
		s.value(l).SetInt(n)
	}
	return err
}

// checkIn refuses a value that can never work.
func (s *Setting) checkIn(l *Layer) error {
	if n := s.number(l); n < 0 || math.IsNaN(n) || math.IsInf(n, 0) {
		return errOutOfRange
	}
	check := s.check
	if check == nil {
		check = func(text string) error { return OneOf(cmp.Or(s.Key, s.File), text, s.Choices) }
	}
	for _, text := range s.Texts(l) {
		if err := check(text); err != nil {
			return err
		}
	}
	return nil
}

// Check refuses a layer with a value that can never work. The error names the layer's source.
func (l Layer) Check(source string) error {
	agentNamesModel := l.Agent != "" && l.Agent != Native // An agent may have names of its own, such as "sonnet".
	for s := range l.All() {
		if s.Key == "model" && agentNamesModel {
			continue
		}
		if err := s.checkIn(&l); err != nil {
			return fmt.Errorf("%w %s: %w", session.ErrInvalid, source, err)
		}
	}
	return nil
}
