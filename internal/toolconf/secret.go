package toolconf

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// cleaner takes the secrets out of one file.
type cleaner struct {
	get   Getenv
	found bool // It has taken something out.
}

// patterns are compiled on first use, to keep them out of start-up.
var patterns = sync.OnceValue(func() (p struct{ login, condaToken, embedded, reference *regexp.Regexp }) {
	p.login = regexp.MustCompile(`(?i)\b([a-z][a-z0-9+]*\\?://)([^\s/"'<>]*)@`)
	p.condaToken = regexp.MustCompile(`(://[^\s/]+)/t/[\w-]{16,}`)
	p.embedded = regexp.MustCompile(`(?i)(authorization|cookie|token|passw(or)?d|secret|api[-_]?key)["']?\s*[:=]\s*["']?[^\s$"']|\bbearer\s+[\w.~+/-]{8}`)
	p.reference = regexp.MustCompile(`^\$(?:\{(?:env\.)?(\w+)\??\}|(\w+))$`)
	return p
})

// drops reports whether a setting is to be left out. Its URLs have lost their logins already.
func (c *cleaner) drops(key, value string) bool {
	value = unquote(value)
	isSwitch := slices.Contains([]string{"", "true", "false"}, strings.ToLower(value))
	isSecret := namesSecret(key) && !isSwitch && !c.isPassedOn(value)
	holdsSecret := strings.ContainsAny(value, ":= ") && patterns().embedded.MatchString(value)
	if isSecret || holdsSecret {
		c.found = true
		return true
	}
	return false
}

// isPassedOn reports whether a value only names a variable that commands have.
// One that they lack has to go, since Yarn refuses to start with it.
func (c *cleaner) isPassedOn(value string) bool {
	if !strings.HasPrefix(value, "$") {
		return false
	}
	match := patterns().reference.FindStringSubmatch(value)
	return match != nil && c.get(match[1]+match[2]) != ""
}

// withoutLogins takes passwords and tokens out of the URLs in a text. A short name alone, as in ssh://git@host, stays.
func (c *cleaner) withoutLogins(text string) string {
	const longestName = 19
	if !strings.Contains(text, "://") || !strings.Contains(text, "@") && !strings.Contains(text, "/t/") {
		return text
	}
	cleaned := patterns().login.ReplaceAllStringFunc(text, func(start string) string {
		scheme, login, _ := strings.Cut(strings.TrimSuffix(start, "@"), "://")
		name, password, hasPassword := strings.Cut(login, ":")
		isOnlyName := !hasPassword && len(name) <= longestName
		if isOnlyName || c.isPassedOn(password) {
			return start
		}
		return scheme + "://"
	})
	cleaned = patterns().condaToken.ReplaceAllString(cleaned, "$1")
	c.found = c.found || cleaned != text
	return cleaned
}

// namesSecret judges a key such as _authToken, signing.password or npmAuthIdent.
func namesSecret(key string) bool {
	key = unquote(key)
	if isBundlerHost(key) {
		return true
	}
	if strings.HasSuffix(key, ":registry") { // The rest is the name of an npm scope.
		return false
	}
	all := words(key[strings.LastIndex(key, ":")+1:]) // npm puts a registry's address before the colon.
	if len(all) == 0 {
		return false
	}
	last := all[len(all)-1]
	switch last {
	case "file", "path", "dir", "url", "helper", "provider", "providers", "type", "version":
		return false
	case "signingkey": // git's names a key, while Gradle's signingKey is one.
		return false
	case "auth", "key", "apikey", "accesskey", "privatekey", "pass", "pwd", "pw", "pat", "otp", "ident", "credential", "credentials":
		return true
	}
	return slices.ContainsFunc([]string{"token", "password", "passwd", "passphrase", "secret"}, func(word string) bool {
		return strings.HasSuffix(last, word) || slices.Contains(all, word)
	})
}

// isBundlerHost recognizes keys such as BUNDLE_GEMS__EXAMPLE__COM, whose value is that host's login.
func isBundlerHost(key string) bool {
	name, ok := strings.CutPrefix(key, "BUNDLE_")
	group, _, isDotted := strings.Cut(name, "__")
	return ok && isDotted && !slices.Contains([]string{"BUILD", "LOCAL", "MIRROR", "GEM"}, group)
}

// words splits a key at punctuation and where a capital follows a small letter.
func words(key string) []string {
	var spaced strings.Builder
	var previous rune
	for _, r := range key {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
		previous = r
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

func unquote(text string) string { return strings.Trim(text, " \t\n\"'") }
