package redact

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// SecretName reports whether a variable, header, flag or parameter is likely to hold a secret.
// It is for values that their owner has kept apart, so it asks for less than [FromEnv] does.
func SecretName(name string) bool {
	words := strings.FieldsFunc(strings.ToUpper(name), notAlphanumeric)
	if len(words) == 0 || slices.Contains([]string{"FILE", "PATH", "DIR", "URL", "NAME"}, words[len(words)-1]) {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool {
		return word == "PASS" || word == "PAT" || word == "SIG" || slices.ContainsFunc([]string{
			"KEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "PWD", "AUTH", "AUTHORIZATION",
			"CREDENTIAL", "CREDENTIALS", "COOKIE", "SIGNATURE", "DSN",
		}, func(end string) bool { return strings.HasSuffix(word, end) })
	})
}

// SecretShape reports whether such a value holds a well-known credential, or is a word with a long run of letters and digits.
func SecretShape(value string) bool {
	if New().Text(value) != value {
		return true
	}
	return !isPath(value) && !strings.ContainsAny(value, " \n") && slices.ContainsFunc(strings.FieldsFunc(value, notAlphanumeric), func(run string) bool {
		return len(run) >= minPart && strings.ContainsAny(run, "0123456789")
	})
}

func notAlphanumeric(r rune) bool {
	return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", r)
}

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
