package mcp

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// unmatched reports the entries that choose no tool, such as a misspelt one that was to keep a tool from the model.
func (s *server) unmatched(tools []listedTool) (problems []string) {
	if len(tools) == 0 {
		return nil
	}
	check := func(key string, patterns []string) {
		for _, pattern := range patterns {
			if !slices.ContainsFunc(tools, func(t listedTool) bool { return matches([]string{pattern}, t.Name) }) {
				problems = append(problems, fmt.Sprintf("has no tool that matches %.100q in its %s, which goes by the server's own names, such as %.100q",
					pattern, key, tools[0].Name))
			}
		}
	}
	check("includeTools", s.def.Include)
	check("excludeTools", s.def.Exclude)
	return problems
}

// mistakes reports what a server's config asks for, and does not get.
func (s *server) mistakes() (problems []string) {
	for _, key := range s.def.Ignored {
		problems = append(problems, fmt.Sprintf("has the key %q, which belay ignores", key))
	}
	if s.def.HeadersHelper != "" && !s.def.Personal {
		problems = append(problems, "has a headersHelper, which is ignored: one runs only from mcp.json or a trusted .mcp.json")
	}
	// As in "docker run -e NAME", or "$NAME" in a script.
	for _, name := range s.withheldIn(strings.Join(append(slices.Clone(s.def.Command), s.def.HeadersHelper), " ")) {
		problems = append(problems, "names a variable that it does not get: "+withheldAdvice(name))
	}
	return problems
}

// withheldIn gives the variables with credentials that a text names without setting, and that the server lacks.
func (s *server) withheldIn(text string) (names []string) {
	if !s.def.Personal {
		return nil
	}
	words := strings.FieldsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	for _, name := range s.opts.Withheld {
		isNamed := slices.Contains(words, name) || strings.Contains(text+" ", " -e"+name+" ")
		isGiven := slices.ContainsFunc(s.def.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if isNamed && !isGiven && !strings.Contains(text, name+"=") {
			names = append(names, name)
		}
	}
	return names
}

func withheldAdvice(name string) string {
	return fmt.Sprintf(`%[1]s is withheld as a credential; to pass it on, add "env": {"%[1]s": "${%[1]s}"}`, name)
}
