package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// FromEnv returns the values of those KEY=value entries that are unmistakably
// named like secrets. A path to a secret is not one.
func FromEnv(env []string) (values []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if value != "" && isSecretVariable(name) && !isPath(value) {
			values = append(values, value)
		}
	}
	return values
}

// UnlikeCode is [FromEnv] less the values that would alter code if they were masked
// everywhere. Those are for [Redactor.WithVariables], which masks them after their names.
func UnlikeCode(env []string) (values []string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if isSecretVariable(name) && !readsAsCode(name, value) {
			values = append(values, value)
		}
	}
	return values
}

// readsAsCode reports whether a variable's value is text that code is likely to hold:
// a word or two, a placeholder, a path or a term. A passphrase of three words or more is not.
func readsAsCode(name, value string) bool {
	isShort := len(nameWords(value)) <= 2
	isName := Variable{Name: name, Value: value}.isCodeName(value)
	isPathOrAddress := isName && strings.ContainsAny(value, "/.")
	isWordOrTwo := isShort && (isName || IsPlain(value))
	return !IsNamedCredential(name, value) || isCommon(value) || isPathOrAddress || isWordOrTwo
}

// FromHeader returns the secret in an HTTP header that is named like one, less any "Bearer".
func FromHeader(name, value string) []string {
	words := strings.Fields(value)
	if len(words) == 0 || !isSecretField([]byte(name)) && !isSecretVariable(strings.ReplaceAll(name, "-", "_")) {
		return nil
	}
	return words[len(words)-1:]
}

func isSecretVariable(name string) bool {
	return hasAnySuffix("_"+strings.ToUpper(name),
		"_API_KEY", "_APIKEY", "_SECRET_KEY", "_ACCESS_KEY", "_PRIVATE_KEY", "_ENCRYPTION_KEY", "_MASTER_KEY",
		"_TOKEN", "_AUTHTOKEN", "_SECRET", "PASSWORD", "PASSWD", "PASSPHRASE",
		"_MYSQL_PWD", "_SECRET_KEY_BASE", "_BEARER_TOKEN_BEDROCK")
}

// isPath reports whether a value is a path. A leading slash is not enough, since one base64 key in 64 has that.
func isPath(value string) bool {
	first, rest, ok := strings.Cut(value, "/")
	if !ok || first != "" {
		return ok && (first == "~" || first == "." || first == "..")
	}
	top, _, nested := strings.Cut(rest, "/")
	return nested && (top == "Users" || len(top) >= 3 && strings.Trim(top, "abcdefghijklmnopqrstuvwxyz") == "")
}

// maxField is longer than the name of any secret field.
const maxField = 32

// isSecretField reports whether a field is named like a secret. It goes by the whole name, so "page_token" is no secret.
func isSecretField(name []byte) bool {
	if len(name) >= maxField {
		return false
	}
	folded := make([]byte, 0, maxField)
	for _, c := range name {
		if isUpper(c) {
			c += 'a' - 'A'
		}
		if c != '_' && c != '-' {
			folded = append(folded, c)
		}
	}
	switch string(folded) {
	case "password", "passwd", "passphrase", "token", "secret", "credential", "credentials",
		"authorization", "proxyauthorization", "cookie", "setcookie",
		"apikey", "xapikey", "secretkey", "privatekey", "accesskey", "secretaccesskey", "clientsecret",
		"accesstoken", "refreshtoken", "authtoken", "idtoken", "apitoken":
		return true
	}
	return false
}

// SecretName reports whether a variable, header, flag or parameter is likely to hold a secret.
// It is for values that their owner has kept apart, so it asks for less than [FromEnv] does.
func SecretName(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), notAlphanumeric)
	if len(words) == 0 || isListed(words[len(words)-1], " FILE PATH DIR URL NAME ") {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return isListed(word, " PASS PAT SIG ") || hasAnySuffix(word, "KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE",
			"PWD", "AUTH", "AUTHORIZATION", "CREDENTIAL", "CREDENTIALS", "COOKIE", "SIGNATURE", "DSN")
	})
}

// SecretShape reports whether a value holds a well-known credential, or is a word with a long run of letters and digits.
func SecretShape(value string) bool {
	isLongRun := func(run string) bool { return len(run) >= minPart && strings.ContainsAny(run, "0123456789") }
	isWord := !isPath(value) && !strings.ContainsAny(value, " \n")
	return New().Text(value) != value || isWord && slices.ContainsFunc(strings.FieldsFunc(value, notAlphanumeric), isLongRun)
}

func notAlphanumeric(r rune) bool { return r >= utf8.RuneSelf || !isAlnum(byte(r)) }

// Own masks, in a program's output, the values of 8 characters or more that it was given.
func (r *Redactor) Own(output string, values []string) string {
	const shortest = 8
	output = r.Only(values...).Text(output)
	for _, value := range values {
		if n := utf8.RuneCountInString(value); shortest <= n && n < minValue {
			for _, form := range forms(value) {
				output = strings.ReplaceAll(output, form, ShortMask)
			}
		}
	}
	return output
}
