package toolconf

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/guard/redact"
)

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
