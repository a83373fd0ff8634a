package redact

import (
	"slices"
	"strings"
)

// IsCredential reports whether a variable holds a credential, going by its name and by its value.
func IsCredential(name, value string) bool {
	return IsNamedCredential(name, value) || len(embedded(value)) > 0 || hasPassword(value) || New().Text(value) != value
}

// IsNamedCredential reports whether the name of a variable or a setting makes the whole of its value a secret.
func IsNamedCredential(name, value string) bool {
	words := nameWords(name)
	switch {
	case value == "" || len(words) == 0 || isSwitch(value) || isPath(value):
		return false
	case isKeyFile(value) && !hasAnySuffix(words[len(words)-1], "PASSWORD", "PASSPHRASE"):
		return false
	case words[len(words)-1] == "HEADERS" && strings.Contains(value, "=") && SecretShape(value): // OpenTelemetry's keys have any name.
		return true
	case words[0] == "BUNDLE" && strings.Contains(name, "__") && !slices.Contains([]string{"BUILD", "LOCAL", "MIRROR"}, words[min(1, len(words)-1)]):
		return !isSetting(value) // Bundler names a login after its host
	case strings.Contains(value, urlMark) && (slices.Contains(words, "WEBHOOK") || slices.Contains(words, "DSN")):
		return SecretShape(value)
	}
	return namesSecret(words, value)
}

func isListed(word, list string) bool { return strings.Contains(list, " "+word+" ") }

func hasAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func hasAnySuffix(s string, ends ...string) bool {
	return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(s, end) })
}

func isSwitch(value string) bool {
	return isListed(strings.ToLower(value), " 0 1 true false yes no on off none null ")
}

// isKeyFile knows the name of a file of keys, wherever that lies.
func isKeyFile(value string) bool {
	return !strings.Contains(value, urlMark) && hasAnySuffix(value, ".json", ".pem", ".key", ".p8", ".p12", ".pfx", ".jks", ".txt", ".yaml", ".yml")
}

// embedded finds the secrets inside a longer value: in the userinfo of its URLs, and in pairs such as "Password=…;".
func embedded(value string) (secrets []string) {
	for _, info := range logins(value) {
		user, password, _ := strings.Cut(info, ":")
		if SecretShape(user) {
			secrets = append(secrets, user)
		}
		if password != "" && !isCommon(password) {
			secrets = append(secrets, password)
		}
	}
	for i := range len(value) {
		if value[i] == '=' || value[i] == ':' {
			if secret := pairSecret(value[max(0, i-2*maxField):i], value[i], value[i+1:min(len(value), i+maxToken)]); secret != "" {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}

// pairSecret gives the value that follows a separator, if the name before it is a secret's.
func pairSecret(before string, separator byte, after string) string {
	before, quoted := strings.CutSuffix(before, `"`)
	name := before[strings.LastIndexFunc(before, func(r rune) bool { return r > 'z' || !dashed.has(byte(r)) })+1:]
	isHeader := strings.HasPrefix(after, " ") && (strings.Contains(name, "-") || strings.EqualFold(name, "Authorization"))
	if separator == ':' && !quoted && !isHeader {
		return "" // it may be prose, a list of folders, or a host and port
	}
	words := nameWords(name)
	isKey := slices.Equal(words, []string{"KEY"})
	isSecretInPairs := isListed(strings.ToUpper(name), " PWD SIG SIGNATURE ")
	if namingOf(words) == ordinary && !isSecretInPairs {
		return ""
	}
	after = strings.TrimLeft(after, ` "'`)
	if scheme, rest, ok := strings.Cut(after, " "); ok && isListed(strings.ToUpper(scheme), " BEARER BASIC TOKEN ") {
		after = rest
	}
	if end := strings.IndexAny(after, " \t\r\n\"';&,"); end >= 0 {
		after = after[:end]
	}
	if len(after) < minLiteral || isCommon(after) || isPath(after) || isKey && !SecretShape(after) {
		return ""
	}
	if !isSecretInPairs && !namesSecret(words, after) {
		return ""
	}
	return after
}
