package script

import (
	"slices"
	"strings"
)

// options is a program's arguments as getopt_long would read them. Lists of
// options are names with spaces between, in which one letter is a short option.
type options struct {
	given    []option
	operands []word
	unclear  bool // An abbreviation may have taken a value.
	doubtful bool // An option that is not listed may have taken the next option for its value.
}

type option struct {
	name   string
	long   bool
	listed bool // The option is listed as taking a value.
	late   bool // The option follows an operand, so BSD programs take it for another operand.
	value  word
}

func isOption(text string) bool { return len(text) > 1 && text[0] == '-' }

func listed(list, name string) bool {
	for item := range strings.FieldsSeq(list) {
		if item == name {
			return true
		}
	}
	return false
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// readOptions reads options wherever they are. Those in valued take a value.
func readOptions(args []word, valued string) options { return parseOptions(args, valued, false) }

// leadingOptions stops at the first operand, as a program that runs another does.
func leadingOptions(args []word, valued string) options { return parseOptions(args, valued, true) }

func parseOptions(args []word, valued string, leading bool) (o options) {
	for len(args) > 0 {
		arg := args[0]
		if leading && !isOption(arg.text) {
			break
		}
		args = args[1:]
		if arg.text == "--" {
			break
		}
		add := func(opt option, attached bool) {
			if opt.listed && !attached && len(args) > 0 {
				opt.value, args = args[0], args[1:]
				last := len(o.given) - 1
				o.doubtful = o.doubtful || last >= 0 && o.given[last].long && !o.given[last].listed
			}
			opt.late = len(o.operands) > 0
			o.given = append(o.given, opt)
		}
		switch {
		case !isOption(arg.text):
			o.operands = append(o.operands, arg)
		case arg.text[1] == '-':
			name, value, attached := strings.Cut(arg.text[2:], "=")
			opt := option{name: name, long: true, listed: len(name) > 1 && listed(valued, name), value: arg.part(value)}
			o.unclear = o.unclear || !opt.listed && opt.among(valued)
			add(opt, attached)
		default:
			for i := 1; i < len(arg.text); i++ {
				name := arg.text[i : i+1]
				if listed(valued, name) {
					add(option{name: name, listed: true, value: arg.part(arg.text[i+1:])}, i+1 < len(arg.text))
					break
				}
				if strings.IndexByte(arg.text[1:], name[0]) == i-1 { // A repeated letter adds nothing.
					add(option{name: name}, true)
				}
			}
		}
	}
	o.operands = append(o.operands, args...)
	return o
}

// among reports whether the option is in a list, abbreviated or not.
func (opt option) among(list string) bool {
	for item := range strings.FieldsSeq(list) {
		isAbbreviation := opt.long && !opt.listed && len(item) > 1 && strings.HasPrefix(item, opt.name)
		if isAbbreviation || item == opt.name && opt.long == (len(item) > 1) {
			return true
		}
	}
	return false
}

func (o options) has(list string) bool {
	return slices.ContainsFunc(o.given, func(opt option) bool { return opt.among(list) })
}

// anywhere tests for options in each argument alone, so that no mistake about
// which are values can hide one.
func anywhere(args []word, valued, list string) bool {
	for i := range args {
		if isOption(args[i].text) && readOptions(args[i:i+1], valued).has(list) {
			return true
		}
	}
	return false
}

// only reports whether every option is in a list, by its full name.
func (o options) only(list string) bool {
	return !slices.ContainsFunc(o.given, func(opt option) bool { return !listed(list, opt.name) || opt.long != (len(opt.name) > 1) })
}

func (o options) values(list string) (values []word) {
	for _, opt := range o.given {
		if opt.among(list) {
			values = append(values, opt.value)
		}
	}
	return values
}

// strays gives the values of options that may be paths, although nothing says so.
func (o options) strays() (values []word) {
	for _, opt := range o.given {
		if !opt.listed || opt.late && strings.Trim(opt.value.text, "/") != "" && !opt.long {
			values = append(values, opt.value)
		}
	}
	return values
}

// shift takes the first operand.
func (o *options) shift() (first word) {
	if len(o.operands) > 0 {
		first, o.operands = o.operands[0], o.operands[1:]
	}
	return first
}

func hasWord(args []word, list string) bool { return indexWord(args, list) >= 0 }

func indexWord(args []word, list string) int {
	return slices.IndexFunc(args, func(w word) bool { return listed(list, w.text) })
}
