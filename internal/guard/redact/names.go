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
		return !isSetting(value) // Bundler names a login after its host.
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

// isKeyFile reports whether a value names a file of keys, wherever the file lies.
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
		return "" // The text may be prose, a list of folders, or a host and port.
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

// naming is what the name of a variable or a setting says of its value.
type naming int

const (
	ordinary naming = iota
	doubtful        // The value is a secret unless it looks like a setting.
	someKey         // The value is a secret unless it is a file's name.
	sure
)

// nameWords splits a name such as DB_PASSWORD, proxyPassword or x-api-key into words, in capitals.
func nameWords(name string) []string {
	return strings.FieldsFunc(strings.ToUpper(spaced(name)), func(r rune) bool { return r < 'A' || r > 'Z' })
}

// spaced puts a space before each capital that follows a small letter.
func spaced(name string) string {
	var out []byte
	for i := range len(name) {
		if i > 0 && isLower(name[i-1]) && isUpper(name[i]) {
			out = append(out, ' ')
		}
		out = append(out, name[i])
	}
	return string(out)
}

// namesSecret reports whether a name, with this value, is that of a secret.
func namesSecret(words []string, value string) bool {
	switch namingOf(words) {
	case doubtful:
		return !isSetting(value)
	case someKey:
		return !isFileName(value)
	case sure:
		return true
	}
	return false
}

// namingOf judges a name by its last telling word: GH_TOKEN is a secret, TOKEN_URL is not, and GH_TOKEN_WORK may be.
func namingOf(words []string) naming {
	name := "_" + strings.Join(words, "_") + "_"
	if hasAny(name, "_PUBLIC_", "_PUBLISHABLE_", "_GIT_CONFIG_KEY_") && !hasAny(name, "SECRET", "PASSWORD", "PRIVATE") {
		return ordinary
	}
	if hasAny(name, "_ACCESS_KEY_ID_", "_BW_SESSION_", "_OP_SESSION_", "_DOCKER_AUTH_CONFIG_", "_VAULT_SECRET_ID_", "_TF_TOKEN_") {
		return sure
	}
	for i, word := range slices.Backward(words) {
		before, isLast := words[max(0, i-1)], i == len(words)-1
		switch {
		case isListed(word, describingWords):
			return ordinary
		case word == "KEY":
			return namingOfKey(before, i == 0, isLast)
		case word == "TOKEN" && isListed(before, ordinaryTokens):
			return ordinary
		case strings.HasSuffix(word, "TOKEN") && !isLast, word == "COOKIE" && before == "TOKEN":
			return doubtful
		case word == "PWD" && i == 0: // This is the shell's folder.
			return ordinary
		case isListed(word, " PWD PASS PAT PW "):
			return sureIf((i > 0 || isLast) && !isListed(before, ordinaryPasses))
		case isLast && isListed(word, " AUTH AUTHORIZATION COOKIE JWT BEARER SALT PEPPER MNEMONIC KEYS SECRETS PASSKEY OTP "):
			return sureIf(word != "KEYS" || before == "API" || before == "APP")
		case isLast && hasAnySuffix(word, "PASS", "PWD"):
			return sureIf(!hasAnySuffix(word, strings.Fields(otherPasses)...))
		case hasAnySuffix(word, "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "PASSCODE", "CREDENTIAL", "CREDENTIALS", "CREDS",
			"APIKEY", "AUTHKEY", "SECRETKEY", "ACCESSKEY", "PRIVATEKEY", "SSHPASS", "DBPASS"):
			return sure
		}
	}
	return ordinary
}

// namingOfKey judges the word KEY, which tables, caches and buckets use too.
func namingOfKey(before string, isFirst, isLast bool) naming {
	switch {
	case isFirst && !isLast, isListed(before, ordinaryKeys):
		return ordinary
	case isListed(before, " API SECRET ACCESS PRIVATE "):
		return sure
	case !isLast, isListed(before, doubtfulKeys):
		return doubtful
	}
	return someKey
}

func sureIf(condition bool) naming {
	if condition {
		return sure
	}
	return ordinary
}

// Each of these lists has a space on both sides of every word.
const (
	// describingWords follow a secret's name in that of a variable which only says something about it.
	describingWords = " FILE FILES PATH DIR FOLDER SOCK SOCKET URL URI ENDPOINT ROUTE HOST PORT DOMAIN ADDRESS NAME ID IDS ARN REF USER USERNAME EMAIL " +
		"TTL TIME TIMEOUT EXPIRY EXPIRES EXPIRE EXPIRATION LIFETIME LIFESPAN VALIDITY DURATION INTERVAL PERIOD AGE SECONDS MINUTES HOURS DAYS MS " +
		"LIMIT BUDGET COUNT LENGTH LEN SIZE BITS MIN MAX ROUNDS ITERATIONS COST ATTEMPTS STRENGTH DECIMALS SYMBOL MODEL LABEL PATTERN REGEX " +
		"TYPE FORMAT ALGORITHM ALG HASHER HASHERS ENCODER ENCODING METHOD MODE SCHEME POLICY VERSION REGION HEADER PREFIX FIELD COLUMN TABLE " +
		"ISSUER AUDIENCE SCOPE SCOPES ALIAS HELPER COMMAND CMD PROGRAM PROMPT STORE STORAGE BACKEND DRIVER PROVIDER PROVIDERS SOURCE MANAGER " +
		"CACHE ENABLED DISABLED REQUIRED BINDINGS OPTS OPTIONS "

	ordinaryKeys   = " CACHE SORT PARTITION FOREIGN IDEMPOTENCY ROUTING PROJECT HOT SHORTCUT META PREFIX LEADER GPG SITE OBJECT "
	doubtfulKeys   = " PRIMARY SECONDARY UNIQUE INDEX RANGE ROW GROUP SHARD LOOKUP JOIN ID STORAGE STATE QUEUE TOKEN "
	ordinaryTokens = " PER MAX MIN EOS BOS PAD UNK SEP CLS MASK STOP PAGE STARTUP ACTIVATION "
	ordinaryPasses = " PROXY FIRST SECOND SINGLE MULTI RENDER OLD INIT ORIGINAL "

	// otherPasses end as PGPASS and DBPWD do.
	otherPasses = " ASKPASS BYPASS COMPASS OVERPASS SURPASS LOWPASS HIGHPASS BANDPASS MULTIPASS ONEPASS TWOPASS RENDERPASS OLDPWD "
)
