package toolconf

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/belay/belay/internal/guard/redact"
)

type format int

const (
	plain       format = iota // Each line has a key and a value.
	pythonINI                 // A value goes on in the lines that are indented further.
	properties                // A value goes on after a backslash.
	gitFormat                 // A value goes on after a backslash, and the file can include others.
	tomlFormat                // The file is decoded and written anew.
	yamlFormat                // The file is decoded and written anew.
	xmlFormat                 // This is Maven's settings.xml.
	curlFormat                // Each line has an option of curl's.
	shellFormat               // This is a shell's start-up file.
	onlySecrets               // Nothing in the file is of use without its secrets.
)

func (c *cleaner) clean(f format, text string) string {
	switch f {
	case tomlFormat:
		return c.cleanDocument(text, toml.Unmarshal, toml.Marshal)
	case yamlFormat:
		return c.cleanDocument(text, yaml.Unmarshal, yaml.Marshal)
	case xmlFormat:
		return c.cleanXML(text)
	case shellFormat:
		return c.cleanShell(text)
	case onlySecrets:
		c.found = strings.TrimSpace(text) != ""
		return ""
	}
	return c.cleanLines(f, text)
}

// cleanLines leaves out comments too, since an old token is often kept in one.
func (c *cleaner) cleanLines(f format, text string) string {
	if f == properties || f == gitFormat {
		text = strings.ReplaceAll(text, "\\\n", joint)
	}
	var kept strings.Builder
	droppedAt := -1 // droppedAt is the indent of the last key, if that key was left out.
	inSection := ""
	for line := range strings.Lines(c.withoutLogins(text)) {
		entry := strings.TrimSpace(line)
		indent := strings.Index(line, entry)
		continuesDropped := f == pythonINI && droppedAt >= 0 && (entry == "" || indent > droppedAt)
		if continuesDropped {
			continue
		}
		droppedAt = -1
		if f == curlFormat && curlLogin().MatchString(entry) {
			c.found = true
			continue
		}
		if c.isComment(entry) {
			continue
		}
		section, setting := cutSection(entry)
		key, value := cutSetting(setting)
		if section != "" {
			inSection = strings.Trim(section, "[] \t")
		}
		if f == gitFormat && listsNames(inSection) {
			key = ""
		}
		if mayFollow := f == pythonINI && value == ""; mayFollow {
			value = unknownValue
		}
		if !c.drops(key, value) {
			kept.WriteString(line)
			continue
		}
		droppedAt = indent
		if section != "" {
			kept.WriteString(section + "\n")
		}
	}
	return strings.ReplaceAll(kept.String(), joint, "\\\n")
}

// unknownValue stands for a value on the next line. It looks like no setting, so its key alone decides.
const unknownValue = "?"

// joint stands for a backslash and a line end. No file that is cleaned holds this byte.
const joint = "\x00"

// isComment also notes whether the comment holds a setting with a secret.
func (c *cleaner) isComment(line string) bool {
	text := strings.TrimLeft(line, "#;! \t")
	if text == strings.TrimLeft(line, " \t") {
		return false
	}
	if strings.ContainsAny(text, `=:"`) {
		c.drops(cutSetting(c.withoutLogins(text)))
	}
	return true
}

// cutSection allows for git, where a setting may follow a section's name on its line.
func cutSection(line string) (section, rest string) {
	if end := strings.Index(line, "]"); strings.HasPrefix(line, "[") && end > 0 {
		return line[:end+1], strings.TrimSpace(line[end+1:])
	}
	return "", line
}

// cutSetting splits key=value, key: value, and Yarn's "key" "value".
func cutSetting(line string) (key, value string) {
	separators := "=: \t"
	if hasColonInKey := strings.IndexAny(line, `/@"'`) == 0; hasColonInKey || strings.Contains(line, ":_") {
		separators = "= \t"
	}
	end := strings.IndexAny(line, separators)
	if end < 0 {
		return line, ""
	}
	return strings.TrimSuffix(line[:end], ":"), strings.TrimLeft(line[end:], "=: \t")
}

func (c *cleaner) cleanDocument(text string, decode func([]byte, any) error, encode func(any) ([]byte, error)) string {
	var document map[string]any
	if decode([]byte(text), &document) != nil {
		c.found = true // Nothing tells where its secrets are, so all of it is withheld.
		return ""
	}
	for line := range strings.Lines(text) {
		if start := strings.Index(line, "#"); start >= 0 {
			c.isComment(strings.TrimSpace(line[start:]))
		}
	}
	cleaned, _ := c.cleanValue("", document)
	data, err := encode(cleaned)
	if err != nil {
		return ""
	}
	return string(data)
}

// cleanValue reports false for a value that is to be left out.
func (c *cleaner) cleanValue(key string, value any) (cleaned any, keep bool) {
	switch value := value.(type) {
	case map[string]any:
		table := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			innerKey := name
			if _, isTable := value[name].(map[string]any); !isTable && listsNames(key) {
				innerKey = ""
			}
			if inner, keep := c.cleanValue(innerKey, value[name]); keep {
				table[c.withoutLogins(name)] = inner
			}
		}
		return table, true
	case map[any]any: // YAML gives this for keys that are not text, which no tool here reads.
		c.found = true
		return nil, false
	case []any:
		list := []any{}
		for _, item := range value {
			if inner, keep := c.cleanValue(key, item); keep {
				list = append(list, inner)
			}
		}
		return list, true
	case string:
		value = c.withoutLogins(value)
		return value, !c.drops(key, value)
	case bool, nil:
		return value, true
	}
	return value, !c.drops(key, fmt.Sprint(value))
}

// cleanXML leaves out Maven's servers whole, as a user name or a header there can be a token too.
func (c *cleaner) cleanXML(text string) string {
	element := regexp.MustCompile(`(?s)<([\w.-]+)(?:\s[^<>]*)?>(\s*<!\[CDATA\[.*?\]\]>\s*|[^<]*)</[\w.-]+\s*>`)
	cleanElements := func(text string) string {
		return element.ReplaceAllStringFunc(c.withoutLogins(text), func(whole string) string {
			if match := element.FindStringSubmatch(whole); c.drops(match[1], match[2]) {
				return ""
			}
			return whole
		})
	}
	text = regexp.MustCompile(`(?s)<!--.*?-->`).ReplaceAllStringFunc(text, func(comment string) string {
		cleanElements(comment)
		return ""
	})
	text = regexp.MustCompile(`(?s)<servers\s*>.*?</servers\s*>`).ReplaceAllStringFunc(text, func(servers string) string {
		hasHeaders := strings.Contains(servers, "<httpHeaders")
		if !hasHeaders && cleanElements(servers) == servers {
			return servers
		}
		c.found = true
		return ""
	})
	return cleanElements(text)
}

// cleaner takes the secrets out of one file.
type cleaner struct {
	get   Getenv
	found bool // found says that the cleaner has taken something out.
}

// patterns are compiled on first use, to keep them out of start-up.
var patterns = sync.OnceValue(func() (p struct{ login, condaToken, embedded, reference *regexp.Regexp }) {
	const (
		scheme   = `(?i)\b[a-z][a-z0-9+]*\\?://`
		user     = `(?:[^\s"'<>/:]|'\w)*`
		password = `(?:[^\s<]|<[^\s/])*` // A password can hold any punctuation, but ends with its XML element.
		unquoted = `[^\s"'<>]*`
	)
	p.login = regexp.MustCompile(scheme + `(?:` + user + `:` + password + `|` + unquoted + `)@`)
	p.condaToken = regexp.MustCompile(`(://[^\s/]+)/t/[\w-]{16,}`)
	p.embedded = regexp.MustCompile(`(?i)(authorization|cookie|token|passw(or)?d|secret|api[-_]?key)["']?\s*[:=]\s*["']?[^\s$"']|\bbearer\s+[\w.~+/-]{8}`)
	p.reference = regexp.MustCompile(`^\$(?:\{(?:env\.)?(\w+)\??\}|(\w+))$`)
	return p
})

// drops reports whether a setting is to be left out. Its URLs have lost their logins already.
func (c *cleaner) drops(key, value string) bool {
	value = unquote(value)
	isSwitch := slices.Contains([]string{"", "true", "false"}, strings.ToLower(value))
	isSecret := isSecretSetting(key, value) && !isSwitch && !c.isPassedOn(value)
	holdsSecret := strings.ContainsAny(value, ":= ") && patterns().embedded.MatchString(value)
	isWrittenOut := !strings.Contains(value, "$") && !strings.Contains(value, "://")
	if isSecret || holdsSecret || isWrittenOut && redact.IsCredential("", value) {
		c.found = true
		return true
	}
	return false
}

// isPassedOn reports whether a value only names a variable that commands have.
// A variable that they lack has to go, since Yarn refuses to start with it.
func (c *cleaner) isPassedOn(value string) bool {
	if !strings.HasPrefix(value, "$") {
		return false
	}
	match := patterns().reference.FindStringSubmatch(value)
	return match != nil && c.get(match[1]+match[2]) != ""
}

// withoutLogins takes passwords and tokens out of the URLs in a text. An account's name alone, as in ssh://git@host, stays.
func (c *cleaner) withoutLogins(text string) string {
	if !strings.Contains(text, "://") || !strings.Contains(text, "@") && !strings.Contains(text, "/t/") {
		return text
	}
	cleaned := patterns().login.ReplaceAllStringFunc(text, func(start string) string {
		for _, login := range redact.Userinfos(start) {
			name, password, hasPassword := strings.Cut(login, ":")
			isOnlyName := !hasPassword && (strings.Contains(start, "ssh://") || isAccount(name))
			if !isOnlyName && !c.isPassedOn(unquote(password)) {
				start = strings.Replace(start, "://"+login+"@", "://", 1)
			}
		}
		return start
	})
	cleaned = patterns().condaToken.ReplaceAllString(cleaned, "$1")
	c.found = c.found || cleaned != text
	return cleaned
}

// isAccount tells the name in a URL from a token in its place. It is short, or words and a number, or a mail address.
func isAccount(name string) bool {
	const longestShort, longest, mostDigits = 8, 19, 4
	words := strings.TrimRight(name, "0123456789")
	isWords := len(name) <= longest && len(name)-len(words) <= mostDigits && redact.IsPlain(words)
	isMail := strings.Contains(name, "@") || strings.Contains(name, "%40")
	return len(name) <= longestShort || isWords || isMail || name == "oauth2accesstoken" || name == "VssSessionToken" // Keyrings go by these two.
}

// isSecretSetting judges a key such as _authToken, signing.password or npmAuthIdent, as a variable's name is judged.
func isSecretSetting(key, value string) bool {
	key = unquote(key)
	name := key[strings.LastIndex(key, ":")+1:] // npm puts a registry's address, or a scope, before the colon.
	return slices.Contains([]string{"npmAuthIdent", "pwd"}, name) || redact.IsNamedCredential(name, value)
}

// listsNames knows the tables whose keys are the names of tools or commands, and so say nothing of their values.
func listsNames(table string) bool {
	return slices.Contains([]string{"alias", "pager", "pretty", "tools", "tool_alias", "shell_alias", "plugins", "tasks"}, strings.ToLower(table))
}

// curlLogin matches the options that give curl a password after a name or a file's, in a comment too.
var curlLogin = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[#\s]*(-[uUE]|-*(proxy-)?(user|cert)[\s=:])[\s=:]*[^:\s][^:]*:|^[#\s]*(-[uU]\s*"?:|-*proxy-pass\b|-b\s.*=)`)
})

func unquote(text string) string { return strings.Trim(text, " \t\n\"'") }
