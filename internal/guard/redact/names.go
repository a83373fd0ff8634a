package redact

import "strings"

// FromEnv returns the values of those KEY=value entries that are unmistakably
// named like secrets. A path to a secret is not one.
func FromEnv(env []string) []string {
	var values []string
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
	name = "_" + strings.ToUpper(name)
	for _, suffix := range [...]string{
		"_API_KEY", "_APIKEY", "_SECRET_KEY", "_ACCESS_KEY", "_PRIVATE_KEY", "_ENCRYPTION_KEY", "_MASTER_KEY",
		"_TOKEN", "_AUTHTOKEN", "_SECRET", "PASSWORD", "PASSWD", "PASSPHRASE",
		"_MYSQL_PWD", "_SECRET_KEY_BASE", "_BEARER_TOKEN_BEDROCK",
	} {
		if strings.HasSuffix(name, suffix) {
			return true
		}
	}
	return false
}

// isPath wants more than a leading slash, which one base64 key in 64 has.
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

// isSecretField goes by the whole name, so "page_token" is no secret.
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
